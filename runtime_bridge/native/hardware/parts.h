/* The back ends. Each `open` sets its part's `context` first, so that a failure can be closed. */
#ifndef TMPC_PARTS_H
#define TMPC_PARTS_H

#include "ladder.h"

/* The first member of every context. */
typedef struct {
    void (*close)(void *context); /* lets go of all but the context's own memory */
    char message[TMPC_MESSAGE_BYTES];
} tmpc_part;

/* A zeroed context, or NULL. */
void *tmpc_part_new(size_t size, void (*close)(void *context));
void tmpc_part_close(tmpc_part *part); /* and frees it; NULL does nothing */

typedef const char *tmpc_clock_opener(const tmpc_plan *plan, const tmpc_ladder *ladder,
                                      tmpc_clock *clock, char *error);
tmpc_clock_opener tmpc_module_clock_open, tmpc_nvml_clock_open;

/* Each device of a file clock has a ladder of its own. */
const char *tmpc_file_clock_open(const tmpc_plan *plan, tmpc_clock *clock, char *error);

typedef const char *tmpc_counter_opener(const tmpc_plan *plan, tmpc_counter *counter, char *error);
tmpc_counter_opener tmpc_kgsl_counter_open, tmpc_perf_counter_open;

typedef const char *tmpc_thermometer_opener(const tmpc_plan *plan, const tmpc_row *row,
                                            tmpc_thermometer *thermometer, char *error);
tmpc_thermometer_opener tmpc_zone_thermometer_open, tmpc_nvml_thermometer_open;

const char *tmpc_power_sensor_open(const tmpc_plan *plan, tmpc_power_sensor *sensor, char *error);

/* The message for a row that is missing or malformed. */
const char *tmpc_bad_row(char *error, const char *key, const char *expected);

#endif
