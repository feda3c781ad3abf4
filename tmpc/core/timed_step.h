/* What every style of hook is turned into: a step of some size, its time, and its clocks. */
#ifndef TMPC_TIMED_STEP_H
#define TMPC_TIMED_STEP_H

#include "actuator.h"

typedef struct {
    double tokens, context; /* NaN if unknown */
} step_size;

typedef struct {
    step_size size;
    double end_s, duration_s;
    exposure clocks[MAX_CLOCKS];
    setting top;            /* the highest that the hardware allowed */
    double unsettled_share; /* the most of it that any clock may have spent at another rung */
} timed_step;

/* Ceilings come and go, so times are learned against the ladders' own tops. */
static inline timed_step without_ceilings(const design *d, const timed_step *step)
{
    timed_step uncapped = *step;
    uncapped.top = highest_setting(d);
    return uncapped;
}

/* The bound that needs no probe: no step stretches by more than its slowest clock does. */
static inline double most_stretch(const design *d, const timed_step *step)
{
    double most = 1.0;
    for (int clock = 0; clock < d->clock_count; clock++) {
        const exposure *e = &step->clocks[clock];
        const double *speed = d->ladders[clock].speed;
        double slowest = lesser(speed[e->rung], speed[e->earlier]);
        most = greater(most, speed[step->top.rung[clock]] / slowest);
    }
    return most;
}

#endif
