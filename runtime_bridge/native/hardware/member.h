/* One device of a file clock: a GPU, or one of the CPU policies that are set together. */
#ifndef TMPC_MEMBER_H
#define TMPC_MEMBER_H

#include "parts.h"
#include "routes.h"
#include "settings.h"

typedef struct tmpc_member {
    struct tmpc_member *next; /* of its group */
    tmpc_ladder ladder;
    tmpc_routes routes;
    tmpc_settings stock;
    tmpc_node_set readback, caps, ceiling;
    int32_t level;                    /* the last one written, or -1 while the clock is not taken */
    int32_t wanted;                   /* before others' limits */
    int32_t mode_level;               /* the fastest that the power mode allows */
    int32_t standing_floor;           /* the lowest that others have left */
    int32_t raised_floor;             /* theirs now, if it is higher than that, or else 0 */
    int32_t least_level;              /* that the driver accepts */
    bool may_linger[TMPC_MAX_LEVELS]; /* earlier levels that the ceiling's node may still show */
    double throttle;                  /* a reading of that node known to be the kernel's, or NaN */
} tmpc_member;

/* Checks its nodes, and writes nothing. */
const char *tmpc_member_open(tmpc_member *m, const tmpc_plan *plan, bool only_reads, char *error);
void tmpc_member_close(tmpc_member *m);

/* Its stock settings must have been saved. */
const char *tmpc_member_take(tmpc_member *m, char *error);
const char *tmpc_member_move(tmpc_member *m, int32_t level, char *error);

/* Before its settings are put back. */
void tmpc_member_let_go(tmpc_member *m);

/* The level that a limit's node shows, or -1 if it is off the table. */
int32_t tmpc_member_level_shown(const tmpc_member *m, double shown);

/* Whether the ceiling's node shows our pin, or an earlier one that the kernel has yet to drop. */
bool tmpc_member_owns_ceiling(tmpc_member *m, double shown);

/* After the stock floor has changed. The first that tmpc finds is a setting that it was asked to
 * replace, as after jetson_clocks. One that is raised later is another program's need. */
void tmpc_member_note_floor(tmpc_member *m);

/* The level in force, or -1. */
int32_t tmpc_member_level(const tmpc_member *m);

#endif
