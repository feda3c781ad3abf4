/* The law that runs everywhere: a setting of all the clocks for each step.
 *
 * The budget gives an allowance. The plan finds the two settings whose mixture saves the most with
 * it. Probes run at the top, and each finished step teaches the time model and pays its debt. */
#ifndef TMPC_STEP_LAW_H
#define TMPC_STEP_LAW_H

#include "heat.h"
#include "planner.h"
#include "probing.h"
#include "settling.h"

/* One phase of one model. */
typedef struct {
    time_model time;
    budget budget;
    probing probing;
    planner plan;
    uint64_t steps;
    int strays; /* steps in a row that were far from what was expected */
    double mean_top_s;
} phase_state;

typedef struct {
    uint64_t id, last_used;
    int unfinished_probes; /* replies in a row that ended during one */
    phase_state phases[PHASES];
} model_state;

typedef struct {
    power_model power;
    settling settling;
    uint64_t seed, selections;
    double heat_power; /* of the setting in force, in the heat cap's terms */

    /* The step under way */
    int model;
    tmpc_phase phase;
    step_size size;
    setting setting;
    double target_time;   /* that the mixture may take; NaN in a probe */
    bool begun, switched; /* this phase of this request; and to a second setting */
    bool probing;
    double hold_s, hold_until_s;

    int model_count;
    model_state models[TMPC_MAX_MODELS];
} step_law;

static inline phase_state *current_phase(step_law *law)
{
    return &law->models[law->model].phases[law->phase];
}

void tmpc_step_law_init(step_law *law, const design *d);

/* Sets up this many models afresh, for what was learned to be loaded into. */
void tmpc_step_law_make_room(step_law *law, const design *d, int models);

/* Makes this the model and phase under way. */
void tmpc_step_law_select(step_law *law, const design *d, uint64_t model, tmpc_phase phase);

/* Chooses `law->setting`. */
void tmpc_step_law_start(step_law *law, const design *d, const actuator *clocks, heat *h,
                         double now_s, step_size size);

/* Returns false if the span was so long that it must have held idle time. */
bool tmpc_step_law_end(step_law *law, const design *d, const actuator *clocks, const heat *h,
                       double start_s, double end_s);

void tmpc_step_law_idle(step_law *law, const design *d, double now_s);

/* Every phase plans afresh, as when the temperature's cap or the guess about power has moved. */
void tmpc_step_law_replan(step_law *law);

void tmpc_step_law_explain(const step_law *law, const design *d, int model, tmpc_phase phase,
                           tmpc_phase_summary *out);

#endif
