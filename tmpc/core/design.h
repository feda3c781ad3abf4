/* A checked copy of the caller's design, which holds no pointer and never changes. */
#ifndef TMPC_DESIGN_H
#define TMPC_DESIGN_H

#include "numeric.h"
#include "tmpc.h"
#include "tuning.h"

#define MAX_CLOCKS TMPC_MAX_CLOCKS
#define MAX_RUNGS TMPC_MAX_RUNGS
#define MAX_LOWER_RUNGS 60 /* below the top, over all the clocks */
#define PHASES 2
#define LEAST_IDLE_S 0.05 /* no shorter gap between steps or kernels is idle time */

/* The levels of one clock that the default law chooses among, called rungs, slowest first. */
typedef struct {
    int count;
    int first_lower; /* rung 0's place among all the clocks' lower rungs */
    int level[MAX_RUNGS];
    double speed[MAX_RUNGS]; /* the clock over the top clock */
    double power[MAX_RUNGS];
    double top_hz, declared_latency_s;
    tmpc_clock_kind kind;
} ladder;

/* A rung for each clock. */
typedef struct {
    int rung[MAX_CLOCKS];
} setting;

typedef struct {
    tmpc_config config; /* its pointers are null */
    tuning tuning;
    int clock_count, lower_rungs;
    int compute_clock, memory_clock; /* the two whose work overlaps; either may be NONE */
    ladder ladders[MAX_CLOCKS];
    double frequencies_hz[TMPC_MAX_LEVELS], powers[TMPC_MAX_LEVELS]; /* the first clock's */
    tmpc_scalar_law mpc;
    tmpc_piece pieces[TMPC_MAX_PIECES];
} design;

/* The size that a public struct had when `last` ended it. */
typedef struct {
    char before;
    double aligned;
} padded;
#define ALIGNMENT offsetof(padded, aligned)
#define SIZE_UP_TO(type, last)                                                                     \
    ((offsetof(type, last) + sizeof((type *)0)->last + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT)

/* Copies the fields that two versions of a public struct share. */
void tmpc_copy_shared(void *to, size_t to_size, const void *from, size_t from_size);

/* Returns false if the design is not valid. */
bool tmpc_design_init(design *d, const tmpc_config *config);

tmpc_status tmpc_design_control(const design *d, double state, double *input);

/* Every ladder's own top, whatever ceiling is in force. */
static inline setting highest_setting(const design *d)
{
    setting s = {{0}};
    for (int clock = 0; clock < d->clock_count; clock++)
        s.rung[clock] = d->ladders[clock].count - 1;
    return s;
}

static inline bool same_setting(const design *d, const setting *a, const setting *b)
{
    for (int clock = 0; clock < d->clock_count; clock++)
        if (a->rung[clock] != b->rung[clock]) return false;
    return true;
}

#endif
