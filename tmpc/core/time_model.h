/* The time of one phase's steps at each setting, with its uncertainty. An extended Kalman filter:
 *
 *     log time = size(tokens, context) + load + log stretch(setting)
 *     stretch  = (((C / x_compute)^p + (M / x_memory)^p)^(1/p) + sum of H / x + F) e^residuals
 *
 * Each x is a clock over its top, and the stretch is scaled to 1 at the top. So the physical form
 * learns only from differences between settings, and not from load that slows them all. The terms'
 * shares move with the step's size.
 * A residual for each rung takes up what real devices do beside that form. */
#ifndef TMPC_TIME_MODEL_H
#define TMPC_TIME_MODEL_H

#include "curves.h"
#include "kalman.h"
#include "timed_step.h"

typedef struct {
    kalman filter;
    noise_levels noise;
    double load_time_s; /* for which load lasts */
    tmpc_phase phase;
    double last_log_tokens, last_end_s, last_stretch, unforgotten_s;
    setting last_setting, deepest; /* that it has learned from */
    double trials[MAX_CLOCKS];     /* how often each clock has been lowered, and learned from */
    bool suspecting; /* the last switch brought a surprise that may have been its own doing */
} time_model;

/* What a step has shown. */
typedef struct {
    double top_s;      /* what it would have taken at the top */
    double revision_s; /* to the top-level time of earlier steps */
    double doubt;      /* the standard deviation of its log stretch */
} step_estimate;

void tmpc_time_model_init(time_model *m, const design *d, tmpc_phase phase);

/* `trusted` says whether the step may teach, beside being estimated. */
step_estimate tmpc_time_model_take(time_model *m, const design *d, const timed_step *step,
                                   bool trusted);

/* The standard deviation of all the top-level time that it has credited of late. */
double tmpc_time_model_credit_doubt_s(const time_model *m);

/* The lowest rung that may be tried yet: a knee can hide anywhere below those that have been. */
int tmpc_time_model_reach(const time_model *m, const design *d, int clock);

/* Forgets what belongs to one run: the load, and the credit. */
void tmpc_time_model_restart(time_model *m);

/* Under the usual load. Were probes timed by the present load, or steps trusted by it, its ebb
 * would be taken for the clocks' doing. */
double tmpc_time_model_top_s(const time_model *m, step_size size);

/* The best estimate; or with a `spread`, a guess that far from it in standard deviations. */
void tmpc_time_model_curves(const time_model *m, const design *d, step_size size, double spread,
                            uint64_t *seed, time_curves *out);

#endif
