/* A step's time and energy at every setting, as small tables. The time model and the power model
 * fill them in, and the allocation reads them. Both are 1 or so at the top. */
#ifndef TMPC_CURVES_H
#define TMPC_CURVES_H

#include "design.h"

typedef struct {
    double overlap[MAX_RUNGS][MAX_RUNGS]; /* by the compute clock's rung, then the memory's */
    double own[MAX_CLOCKS][MAX_RUNGS];    /* what each clock adds alone */
    double factor[MAX_CLOCKS][MAX_RUNGS]; /* on the whole, for each clock's residual */
    double busy[MAX_CLOCKS];              /* each clock's busy share, at the top */
    double fullness; /* how well the step's tokens fill the processor, from 0 to 1 */
} time_curves;

/* Power is drawn for as long as the step lasts. Work costs its energy however long that is. */
typedef struct {
    double base_power, power[MAX_CLOCKS][MAX_RUNGS];
    double base_work, work[MAX_CLOCKS][MAX_RUNGS];
} power_curves;

typedef struct {
    setting setting;
    double time, energy;
} operating_point;

static inline int rung_of(const setting *s, int clock)
{
    return clock == NONE ? 0 : s->rung[clock];
}

static inline double time_at(const design *d, const time_curves *t, const setting *s)
{
    double time = t->overlap[rung_of(s, d->compute_clock)][rung_of(s, d->memory_clock)];
    double factor = 1.0;
    for (int clock = 0; clock < d->clock_count; clock++) {
        time += t->own[clock][s->rung[clock]];
        factor *= t->factor[clock][s->rung[clock]];
    }
    return time * factor;
}

static inline operating_point point_at(const design *d, const time_curves *t, const power_curves *p,
                                       const setting *s)
{
    double time = time_at(d, t, s), power = p->base_power, work = p->base_work;
    for (int clock = 0; clock < d->clock_count; clock++) {
        power += p->power[clock][s->rung[clock]];
        work += p->work[clock][s->rung[clock]];
    }
    return (operating_point){*s, time, power * time + work};
}

#endif
