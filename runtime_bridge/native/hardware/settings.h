/* A file clock's stock settings, saved as the plan's `clock.undo` rows say. */
#ifndef TMPC_SETTINGS_H
#define TMPC_SETTINGS_H

#include "guard.h"

#define TMPC_MAX_UNDO 32
#define TMPC_LIMIT_DELAY_US 2000 /* cpufreq applies a limit by deferred work */

typedef enum { TMPC_SAVED, TMPC_OPTIONAL, TMPC_FIXED, TMPC_LIMIT, TMPC_NO_MODE } tmpc_undo_mode;

typedef struct {
    const tmpc_row *row;
    tmpc_undo_mode mode;
    char text[TMPC_NODE_BYTES];      /* what to write back */
    char exact[TMPC_NODE_BYTES + 1]; /* the same, with the ending that it was read with */
    int watch;                       /* of inotify, while the clock is taken */
    bool was_written;                /* by another program */
} tmpc_setting;

/* Those of one device. The devices of a group are listed from `first`, and share one journal. */
typedef struct tmpc_settings {
    const tmpc_plan *plan;
    tmpc_guard *guard;
    struct tmpc_settings *first, *next;
    size_t count;
    tmpc_setting each[TMPC_MAX_UNDO];
    tmpc_setting *floor, *ceiling; /* those of `clock.floor` and `clock.ceiling`, or NULL */
} tmpc_settings;

/* Checks the rows, and that their nodes can be read and written. It writes nothing. */
const char *tmpc_settings_check(const tmpc_plan *plan, char *error);

/* Reads the whole group's, and arms the guard with them. */
const char *tmpc_settings_save(tmpc_settings *first, char *error);

/* Whether a node's reading is the kernel's own limit, and not a request from user space. If so,
 * the node is left with its widest request. */
bool tmpc_setting_is_kernels(const tmpc_setting *setting, const char *reading);

/* Makes `text` what one of them goes back to. */
const char *tmpc_settings_revise(tmpc_settings *stock, tmpc_setting *setting, const char *text,
                                 char *error);

#endif
