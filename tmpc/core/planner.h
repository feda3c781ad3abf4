/* The two settings that a phase alternates between, and whose turn it is.
 *
 * The allocation works on a guess drawn from the two models' doubts, so that what is doubtful gets
 * tried. The best estimate does the paying, so a guess that is too hopeful cannot overspend. */
#ifndef TMPC_PLANNER_H
#define TMPC_PLANNER_H

#include "allocation.h"
#include "budget.h"
#include "power_model.h"
#include "time_model.h"

typedef struct {
    time_curves curves; /* the best estimate */
    mixture mixture;
    tmpc_limit limit;
    step_size size;
    setting top;
    double energy;     /* of the dearer setting, over the top's */
    double steps_left; /* before it is made afresh */

    /* Private */
    double allowance, unspent_s;
} planner;

/* What a plan is made from. It lasts for one call. */
typedef struct {
    const design *design;
    const actuator *clocks;
    const time_model *time;
    const power_model *power;
    const budget *budget;
    int work;
    step_size size;
    double allowance, heat_cap;
    const planner *decode; /* that follows a prefill, or NULL */
    bool decode_repaying;
    double latencies_s[MAX_CLOCKS]; /* of the switch to it */
} plan_inputs;

/* After a restart, a phase that has learned has no plan yet. */
static inline bool plan_exists(const planner *p) { return p->mixture.time != 0.0; }

bool tmpc_planner_holds(const planner *p, const plan_inputs *in);
void tmpc_planner_plan(planner *p, const plan_inputs *in, uint64_t *seed);

/* The mean time that the plan may take, in the terms of its curves. */
double tmpc_planner_target(const planner *p, const plan_inputs *in);

/* The slowest of its two settings and the top that the unspent time pays for, over `hold_s`. */
setting tmpc_planner_next(const planner *p, const plan_inputs *in, double hold_s,
                          double usual_step_s);

/* A step left this much of its time unspent. Only enough for two turns of `turn_s` is kept. */
void tmpc_planner_settle(planner *p, const budget *b, double unspent_s, double turn_s);

/* A setting's power as the heat cap counts it: by the design's curves, and 1 at the top. */
double tmpc_heat_power_of(const design *d, const setting *s);

void tmpc_planner_explain(const planner *p, const design *d, const power_model *power, int work,
                          tmpc_phase_summary *out);

#endif
