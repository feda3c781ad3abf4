/* The online half of tmpc: C99, with no allocation, I/O, globals or dependency beyond libm.
 *
 * Levels are indices into the ladder, slowest first. Times are monotonic seconds. A reading that
 * is missing is NaN. A controller is single-threaded.
 *
 * A struct that starts with `size` may gain fields at its end. Any size from version 1's upwards is
 * accepted: fields that the caller lacks count as zero, and are never written. */
#ifndef TMPC_H
#define TMPC_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TMPC_ABI_VERSION 1

typedef enum {
    TMPC_OK = 0,
    TMPC_INFEASIBLE = 1,  /* no plan keeps the constraints; a step gives the safe level */
    TMPC_BAD_READING = 2, /* an argument was ignored; a step still gives a usable level */
    TMPC_BAD_CONFIG = 3
} tmpc_status;

/* ---- The tube MPC with one state ---- */

/* From start up to the next piece's start, the optimal nominal input is slope * z + offset. */
typedef struct {
    double start, slope, offset;
} tmpc_piece;

/* The QP's explicit solution, made offline. All but the set points are deviations from them. */
typedef struct {
    uint32_t size; /* sizeof(tmpc_scalar_law) */
    uint32_t piece_count;
    const tmpc_piece *pieces;            /* ascending; the first also serves below its start */
    double gain;                         /* u = v - gain * (x - z) */
    double tube_lower, tube_upper;       /* the range of x - z */
    double nominal_lower, nominal_upper; /* the nominal states z from which a plan exists */
    double state_setpoint, input_setpoint;
} tmpc_scalar_law;

/* Writes the input to apply, unless the status is TMPC_INFEASIBLE or TMPC_BAD_READING. */
tmpc_status tmpc_scalar_control(const tmpc_scalar_law *law, double state, double *input);

/* ---- The governor ---- */

#define TMPC_MAX_LEVELS 256
#define TMPC_MAX_RUNGS 16 /* the most levels that TMPC_LAW_TMPC chooses among */
#define TMPC_MAX_CLOCKS 6
#define TMPC_MAX_MODELS 4 /* beyond these, the one unused for longest is forgotten */
#define TMPC_MAX_PIECES 8
#define TMPC_MAX_KERNELS (1u << 20)

typedef enum {
    TMPC_LAW_TMPC = 0,
    TMPC_LAW_TURBOINFER = 1,
    TMPC_LAW_TURBOINFER_PER_KERNEL = 2 /* the paper's law with a state for each kernel id */
} tmpc_law;

typedef enum {
    TMPC_KIND_GPU = 0,
    TMPC_KIND_NPU = 1,
    TMPC_KIND_CPU = 2,
    TMPC_KIND_MEMORY = 3
} tmpc_clock_kind;

/* A clock beyond a design's first. It is used in arrays, so it never grows. */
typedef struct {
    uint32_t kind; /* a tmpc_clock_kind */
    uint32_t level_count;
    const double *frequencies_hz, *powers; /* as in tmpc_config */
    double switch_latency_s;
} tmpc_further_clock;

/* A design. Powers are fractions of the first clock's, busy at its top level. NaN means unknown or
 * none. */
typedef struct {
    uint32_t size;        /* sizeof(tmpc_config) */
    uint32_t abi_version; /* TMPC_ABI_VERSION */
    uint32_t law;         /* a tmpc_law */
    uint32_t level_count;
    const double *frequencies_hz; /* ascending */
    const double *powers;         /* of the busy GPU at each level; ascending */
    const tmpc_scalar_law *mpc;
    double stall_power_ratio; /* power in a stall over busy power at the same level */
    double temperature_limit_c;
    double heating_c_per_s; /* what a power of 1 adds to dT/dt */

    /* TMPC_LAW_TURBOINFER */
    double sweet_spot; /* instructions per cycle */
    double jump_limit; /* in log frequency */

    /* TMPC_LAW_TMPC */
    double max_slowdown;
    double max_token_s; /* replaces max_slowdown once tokens are reported */
    double switch_latency_s;
    double hook_cost_s; /* what governing adds to each kernel */
    double base_power;  /* of the rest of the device */
    uint32_t kernel_capacity;

    /* Appended to version 1. A double comes first, to start beyond version 1's padding. */
    double max_prefill_slowdown; /* read only if `prefill_differs` */
    uint32_t prefill_differs;
    uint32_t kind; /* the first clock's tmpc_clock_kind */
    uint32_t further_clock_count;
    const tmpc_further_clock *further_clocks;
} tmpc_config;

typedef struct tmpc_controller tmpc_controller;

/* The bytes that a controller needs, or 0 if the design is not valid. */
size_t tmpc_controller_size(const tmpc_config *config);

/* `controller` is `size` bytes, aligned as malloc aligns. It keeps no pointer, to `config` or to
 * itself, so it may be moved or copied. There is nothing to release. */
tmpc_status tmpc_init(tmpc_controller *controller, size_t size, const tmpc_config *config);

typedef enum { TMPC_DECODE = 0, TMPC_PREFILL = 1 } tmpc_phase;

/* A step is one pass over the model. It takes in `tokens` and attends to `context`; either may be
 * NaN. `levels` gets a valid level for each clock, whatever the status. */
tmpc_status tmpc_step_start(tmpc_controller *controller, double time_s, tmpc_phase phase,
                            double tokens, double context, uint64_t model, int32_t *levels);
tmpc_status tmpc_step_end(tmpc_controller *controller, double time_s, double temperature_c);

/* The level that is wanted now for each clock, as after a call that gives only the first's. */
void tmpc_levels(const tmpc_controller *controller, int32_t *levels);

/* Readings, at any time. Power is the whole device's, and may lag. */
tmpc_status tmpc_power(tmpc_controller *controller, double time_s, double watts);
tmpc_status tmpc_temperature(tmpc_controller *controller, double time_s, double temperature_c);

/* Each of these writes a valid level for the first clock, whatever its status. */
tmpc_status tmpc_kernel_start(tmpc_controller *controller, uint64_t kernel_id, double time_s,
                              int32_t *level);
tmpc_status tmpc_kernel_end(tmpc_controller *controller, double time_s, double instructions,
                            double temperature_c, int32_t *level);
tmpc_status tmpc_token_end(tmpc_controller *controller, double time_s, double temperature_c,
                           int32_t *level);
tmpc_status tmpc_request_end(tmpc_controller *controller, double time_s, int32_t *level);
tmpc_status tmpc_tick(tmpc_controller *controller, double time_s, int32_t *level);

/* When tmpc_tick is due, or NaN. */
double tmpc_next_deadline_s(const tmpc_controller *controller);

/* A kernel's true times on the device, which may come late and out of order. */
tmpc_status tmpc_observe(tmpc_controller *controller, uint64_t kernel_id, double start_s,
                         double end_s, double instructions);

/* What the hardware really did with the first clock, or with any. */
tmpc_status tmpc_level_applied(tmpc_controller *controller, double time_s, int32_t level);
tmpc_status tmpc_clock_applied(tmpc_controller *controller, double time_s, uint32_t clock,
                               int32_t level);

/* Time that governing itself has just cost, beyond `hook_cost_s`. It comes out of the budget. */
tmpc_status tmpc_charge(tmpc_controller *controller, double seconds);

/* ---- What a TMPC_LAW_TMPC controller knows ---- */

/* Returns the bytes that hold what has been learned, and writes them if `size` is enough. */
size_t tmpc_save_learned(const tmpc_controller *controller, void *bytes, size_t size);

/* For a controller that has just been set up. Returns NULL, or why the bytes were dropped. */
const char *tmpc_load_learned(tmpc_controller *controller, const void *bytes, size_t size);

/* Set `size` before each call that takes one of these structs. */

typedef enum {
    TMPC_LIMIT_LEARNING = 0, /* it is still timing the top level */
    TMPC_LIMIT_BUDGET = 1,
    TMPC_LIMIT_ENERGY = 2, /* running slower would cost more energy */
    TMPC_LIMIT_TEMPERATURE = 3,
    TMPC_LIMIT_CLAMP = 4 /* the hardware refuses the top level */
} tmpc_limit;

typedef struct {
    uint32_t size;
    uint32_t limit; /* a tmpc_limit */
    uint32_t kernel_count, rung_count, latency_measured;
    int32_t levels[TMPC_MAX_RUNGS]; /* those that it chooses among */
    double debt_s;
    double allowance; /* the slowdown that the MPC allows in this interval */
    double switch_latency_s, power_cap;

    /* Appended to version 1 */
    double sensor_lag_s; /* NaN until readings of power have been learned from */
    uint32_t by_kernels; /* whether decoding is governed kernel by kernel */
    uint32_t model_count;
} tmpc_summary;

/* One phase of one model, governed by steps. The figures are the models' estimates. */
typedef struct {
    uint32_t size;
    uint32_t limit; /* a tmpc_limit */
    uint64_t model, steps;
    int32_t faster_levels[TMPC_MAX_CLOCKS], slower_levels[TMPC_MAX_CLOCKS]; /* the two it mixes */
    double slower_share;                                                    /* of the steps */
    double budget, allowance, debt_s;
    double slowdown, slowdown_doubt, saving; /* of the mix; the doubt is a standard deviation */
    double probe_share;
} tmpc_phase_summary;

typedef struct {
    uint32_t size;
    int32_t level; /* of its latest launch */
    uint64_t kernel_id, launches;
    double gap_s;
    double time_s[TMPC_MAX_RUNGS], doubt_s[TMPC_MAX_RUNGS]; /* at tmpc_summary.levels */
} tmpc_kernel_summary;

tmpc_status tmpc_explain(const tmpc_controller *controller, tmpc_summary *summary);
tmpc_status tmpc_explain_phase(const tmpc_controller *controller, uint32_t model_index,
                               tmpc_phase phase, tmpc_phase_summary *summary);
tmpc_status tmpc_explain_kernel(const tmpc_controller *controller, uint32_t index,
                                tmpc_kernel_summary *summary);

#ifdef __cplusplus
}
#endif
#endif
