/* A plan: all that the C side needs for one run, as rows of tab-separated text written by Python.
 * A row's first field is its key. `runtime_bridge/plan.py` writes it. */
#ifndef TMPC_PLAN_H
#define TMPC_PLAN_H

#include <stdbool.h>

#include "device.h"

typedef struct {
    const char *key;
    const char *const *fields; /* those after the key, unescaped */
    size_t count;
} tmpc_row;

typedef struct tmpc_plan tmpc_plan;

/* NULL, with the cause in `error`, if it cannot be read or is not a plan. */
tmpc_plan *tmpc_plan_read(const char *path, char error[TMPC_MESSAGE_BYTES]);
tmpc_plan *tmpc_plan_parse(const char *text, size_t size, char error[TMPC_MESSAGE_BYTES]);
void tmpc_plan_free(tmpc_plan *plan);

/* The next row with this key after `row`, or the first if `row` is NULL. NULL at the end. */
const tmpc_row *tmpc_plan_next(const tmpc_plan *plan, const char *key, const tmpc_row *row);

/* The first field of the last row with this key, so that a later row overrides an earlier. */
const char *tmpc_plan_text(const tmpc_plan *plan, const char *key, const char *fallback);
double tmpc_plan_number(const tmpc_plan *plan, const char *key, double fallback);

/* A plan of the rows with this key, each keyed by its first field. It points into `plan`. */
tmpc_plan *tmpc_plan_nested(const tmpc_plan *plan, const char *key);

/* The rows of one clock: the plan's own for the first, and its `further.N` rows for the others.
 * NULL if it has no such clock. The result belongs to `plan`. */
const tmpc_plan *tmpc_plan_clock(const tmpc_plan *plan, int index);

/* The plan that a nested one comes from, or else itself. */
const tmpc_plan *tmpc_plan_whole(const tmpc_plan *plan);

/* Makes it as if no row had this key. */
void tmpc_plan_drop(tmpc_plan *plan, const char *key);

/* NaN if the field is missing or is not a number. */
double tmpc_row_number(const tmpc_row *row, size_t index);
double tmpc_row_number_or(const tmpc_row *row, size_t index, double if_missing);

/* In shadow mode a clock is only read: it gets no `set`, no `restore` and no lock. */
bool tmpc_plan_is_shadow(const tmpc_plan *plan);

/* Without a `hooks` row: kernels for a recording or one fast clock, and otherwise tokens. */
tmpc_hooks tmpc_plan_hooks(const tmpc_plan *plan);

/* The design in a plan. It points into itself, so it must not be moved. */
typedef struct {
    tmpc_config config;
    tmpc_scalar_law law;
    tmpc_piece pieces[TMPC_MAX_PIECES];
    tmpc_further_clock clocks[TMPC_MAX_CLOCKS]; /* the first too */
    const char *names[TMPC_MAX_CLOCKS];         /* these point into the plan */
    double frequencies_hz[TMPC_MAX_CLOCKS][TMPC_MAX_LEVELS],
        powers[TMPC_MAX_CLOCKS][TMPC_MAX_LEVELS];
} tmpc_plan_design;

/* NULL if the plan has no design. Otherwise its config, which `tmpc_controller_size` checks. */
const tmpc_config *tmpc_plan_config(const tmpc_plan *plan, tmpc_plan_design *design);

/* A session that follows the plan, and frees it. Hardware in `options` takes the place of the
 * plan's. If `plan` is NULL, the session fails with `error`. */
tmpc_session *tmpc_session_adopt_plan(tmpc_plan *plan, const char *error,
                                      const tmpc_session_options *options);

/* Opens the hardware that the plan names, but no clock beyond its design's, and changes nothing on
 * it. Returns 0 on success. The plan must outlive the device. Closing a struct of zeros does
 * nothing. These are in hardware/. */
int tmpc_device_open(const tmpc_plan *plan, tmpc_device *device, char error[TMPC_MESSAGE_BYTES]);
void tmpc_device_close(tmpc_device *device);

/* Closes all else. To shut KGSL's counter gate would power-cycle a GPU at work. */
void tmpc_device_keep_counter(tmpc_device *device);

#endif
