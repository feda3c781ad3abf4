/* The back ends. Each `open` sets its part's `context` first, so that a failure can be closed. */
#ifndef TMPC_PARTS_H
#define TMPC_PARTS_H

#include "nodes.h"

/* The first member of every context. */
typedef struct {
    void (*close)(void *context); /* lets go of all but the context's own memory */
    char message[TMPC_MESSAGE_BYTES];
} tmpc_part;

/* A zeroed context, or NULL. */
void *tmpc_part_new(size_t size, void (*close)(void *context));
void tmpc_part_close(tmpc_part *part); /* and frees it; NULL does nothing */

/* The plan's `clock.level` rows, slowest first. */
typedef struct {
    int32_t count;
    double hz[TMPC_MAX_LEVELS];
    double reads[TMPC_MAX_LEVELS]; /* what the read-back node shows at each level */
    double caps[TMPC_MAX_LEVELS];  /* what a cap's node shows when it stops there */
} tmpc_ladder;

const char *tmpc_ladder_read(const tmpc_plan *plan, tmpc_ladder *ladder, char *error);
const char *tmpc_ladder_check(const tmpc_ladder *ladder, int32_t level, char *error);

/* The index of the nearest of the ladder's `values`. -1 for NaN, or the 0 of a sleeping GPU. */
int32_t tmpc_ladder_nearest(const tmpc_ladder *ladder, const double *values, double value);

/* The fastest level that a cap allows. NaN allows all. */
int32_t tmpc_ladder_under(const tmpc_ladder *ladder, double cap);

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

#define TMPC_MAX_EVENTS 16

/* The plan's `counter.event` rows. */
typedef struct {
    uint32_t count;
    struct {
        uint32_t group;
        uint64_t number;
        double weight;
    } each[TMPC_MAX_EVENTS];
} tmpc_events;

const char *tmpc_events_read(const tmpc_plan *plan, tmpc_events *events, char *error);

/* The message for a row that is missing or malformed. */
const char *tmpc_bad_row(char *error, const char *key, const char *expected);

#endif
