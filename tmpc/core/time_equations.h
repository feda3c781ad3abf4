/* The time model's states, and its equations with their gradients. Private to the time model. */
#ifndef TMPC_TIME_EQUATIONS_H
#define TMPC_TIME_EQUATIONS_H

#include "time_model.h"

#define BUMPS 8 /* the curve of time against tokens: a line, and a bump at each power of 4 */

enum {
    /* The error in the top-level time credited so far. As a state, later steps correct it. */
    CREDIT,
    LOAD,
    SIZE, /* then its slopes against tokens, context and the square of that, and the bumps */
    SHAPE = SIZE + 4 + BUMPS,
    /* Logarithms of the stretch's terms, and their slopes against the step's size. */
    COMPUTE = SHAPE,
    MEMORY,
    FIXED,
    SHARPNESS, /* log(p - 1) */
    COMPUTE_PER_TOKENS,
    HOST_PER_TOKENS,
    MEMORY_PER_CONTEXT,
    HOST /* one for each clock, then the residuals */
};
typedef char time_states_fit[HOST + MAX_CLOCKS + MAX_LOWER_RUNGS <= MAX_STATES ? 1 : -1];

static inline int residual(const design *d, int clock, int rung)
{
    return HOST + d->clock_count + d->ladders[clock].first_lower + rung;
}

double tmpc_log_tokens(const time_model *m, step_size size);

/* Writes the gradient's entries for the size and the load, in which the model is linear. */
double tmpc_log_top_s(const time_model *m, step_size size, double *gradient);

/* A step's time over its time at `step->top`, and the gradient of that. A clock that changed
 * during the step counts at its mean. */
double tmpc_stretch_of(const time_model *m, const design *d, const timed_step *step,
                       double *gradient);

#endif
