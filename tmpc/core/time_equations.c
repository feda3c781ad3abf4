#include "time_equations.h"

#include <string.h>

#define BUMP_SPACING 1.3862943611198906
#define TYPICAL_PROMPT 128.0
#define TYPICAL_CONTEXT 1000.0

static bool is_host(const design *d, int clock)
{
    return clock != d->compute_clock && clock != d->memory_clock;
}

double tmpc_log_tokens(const time_model *m, step_size size)
{
    if (isnan(size.tokens)) return 0.0;
    return log(m->phase == TMPC_PREFILL ? size.tokens / TYPICAL_PROMPT : size.tokens);
}

static double log_context(step_size size)
{
    return isnan(size.context) ? 0.0 : log(1.0 + size.context / TYPICAL_CONTEXT);
}

double tmpc_log_top_s(const time_model *m, step_size size, double *gradient)
{
    double tokens = tmpc_log_tokens(m, size), context = log_context(size), sum = 0.0;
    gradient[LOAD] = gradient[SIZE] = 1.0;
    gradient[SIZE + 1] = tokens;
    gradient[SIZE + 2] = context;
    gradient[SIZE + 3] = 0.5 * square(context);
    double place = size.tokens > 1.0 ? log(size.tokens) / BUMP_SPACING : 0.0;
    for (int bump = 0; bump < BUMPS; bump++) {
        double near = greater(1.0 - square(place - bump) / 4.0, 0.0);
        gradient[SIZE + 4 + bump] = square(square(near));
    }
    for (int state = LOAD; state < SHAPE; state++) sum += gradient[state] * m->filter.mean[state];
    return sum;
}

double tmpc_time_model_top_s(const time_model *m, step_size size)
{
    double gradient[SHAPE];
    return exp(tmpc_log_top_s(m, size, gradient) - m->filter.mean[LOAD]);
}

/* The stretch's terms at the top, before they are scaled. */
typedef struct {
    double compute, memory, fixed, host[MAX_CLOCKS], p, tokens, context;
} terms;

static double bounded_exp(double x) { return exp(clip(x, -10.0, 10.0)); }

static terms terms_of(const time_model *m, const design *d, const double *x, step_size size)
{
    terms t = {.tokens = tmpc_log_tokens(m, size), .context = log_context(size)};
    t.compute = bounded_exp(x[COMPUTE] + x[COMPUTE_PER_TOKENS] * t.tokens);
    t.memory = bounded_exp(x[MEMORY] + x[MEMORY_PER_CONTEXT] * t.context);
    t.fixed = bounded_exp(x[FIXED]);
    t.p = 1.0 + exp(clip(x[SHARPNESS], -5.0, 3.0));
    for (int clock = 0; clock < d->clock_count; clock++)
        if (is_host(d, clock))
            t.host[clock] = bounded_exp(x[HOST + clock] + x[HOST_PER_TOKENS] * t.tokens);
    return t;
}

/* The physical form at these speeds. Adds `sign` times its logarithm's gradient. */
static double physical(const design *d, const terms *t, const double *speeds, double sign,
                       double *gradient)
{
    double compute = t->compute / (d->compute_clock == NONE ? 1.0 : speeds[d->compute_clock]);
    double memory = t->memory / (d->memory_clock == NONE ? 1.0 : speeds[d->memory_clock]);
    double gap = fabs(log(compute / memory)), odds = exp(-t->p * gap);
    double lift = log(1.0 + odds) / t->p, hidden = odds / (1.0 + odds);
    double overlap = greater(compute, memory) * exp(lift), total = overlap + t->fixed;
    for (int clock = 0; clock < d->clock_count; clock++) total += t->host[clock] / speeds[clock];

    double scale = sign / total, in_compute = compute > memory ? 1.0 - hidden : hidden;
    gradient[COMPUTE] += scale * overlap * in_compute;
    gradient[COMPUTE_PER_TOKENS] += scale * overlap * in_compute * t->tokens;
    gradient[MEMORY] += scale * overlap * (1.0 - in_compute);
    gradient[MEMORY_PER_CONTEXT] += scale * overlap * (1.0 - in_compute) * t->context;
    gradient[SHARPNESS] -= scale * overlap * (lift + hidden * gap) * (t->p - 1.0) / t->p;
    gradient[FIXED] += scale * t->fixed;
    for (int clock = 0; clock < d->clock_count; clock++) {
        gradient[HOST + clock] += scale * t->host[clock] / speeds[clock];
        gradient[HOST_PER_TOKENS] += scale * t->host[clock] / speeds[clock] * t->tokens;
    }
    return total;
}

static void add_residual(const design *d, int clock, int rung, double weight, double *gradient)
{
    if (rung < d->ladders[clock].count - 1) gradient[residual(d, clock, rung)] += weight;
}

double tmpc_stretch_of(const time_model *m, const design *d, const timed_step *step,
                       double *gradient)
{
    double speeds[MAX_CLOCKS], top_speeds[MAX_CLOCKS], most = 1.0;
    memset(gradient, 0, sizeof m->filter.mean);
    for (int clock = 0; clock < d->clock_count; clock++) {
        const exposure *e = &step->clocks[clock];
        const double *speed = d->ladders[clock].speed;
        int top = step->top.rung[clock];
        double earlier = e->unsettled_s / step->duration_s;
        speeds[clock] = speed[e->rung] + earlier * (speed[e->earlier] - speed[e->rung]);
        top_speeds[clock] = speed[top];
        most = greater(most, speed[top] / speeds[clock]);
        add_residual(d, clock, e->rung, 1.0 - earlier, gradient);
        add_residual(d, clock, e->earlier, earlier, gradient);
        add_residual(d, clock, top, -1.0, gradient);
    }
    if (most == 1.0) return 1.0;
    double residuals = 0.0;
    for (int state = residual(d, 0, 0); state < m->filter.count; state++)
        residuals += gradient[state] * m->filter.mean[state];
    terms t = terms_of(m, d, m->filter.mean, step->size);
    double ratio = physical(d, &t, speeds, 1.0, gradient);
    return ratio / physical(d, &t, top_speeds, -1.0, gradient) * bounded_exp(residuals);
}

void tmpc_time_model_curves(const time_model *m, const design *d, step_size size, double spread,
                            uint64_t *seed, time_curves *out)
{
    double x[MAX_STATES], compute[MAX_RUNGS] = {1.0}, memory[MAX_RUNGS] = {1.0};
    tmpc_kalman_draw(&m->filter, SHAPE, spread, seed, x);
    terms t = terms_of(m, d, x, size);
    double longer = greater(t.compute, t.memory);
    double compute_top = pow(t.compute / longer, t.p), memory_top = pow(t.memory / longer, t.p);
    double total = longer * pow(compute_top + memory_top, 1.0 / t.p) + t.fixed;
    for (int clock = 0; clock < d->clock_count; clock++) total += t.host[clock];

    out->fullness = isnan(size.tokens) ? 0.0 : size.tokens / (size.tokens + TYPICAL_PROMPT);
    int computes = 1, memories = 1;
    for (int clock = 0; clock < d->clock_count; clock++) {
        const ladder *l = &d->ladders[clock];
        double *powers = NULL, own = t.host[clock];
        if (clock == d->compute_clock) powers = compute, computes = l->count, own = t.compute;
        if (clock == d->memory_clock) powers = memory, memories = l->count, own = t.memory;
        out->busy[clock] = own / total;
        for (int rung = 0; rung < l->count; rung++) {
            out->own[clock][rung] = t.host[clock] / total / l->speed[rung];
            out->factor[clock][rung] =
                rung < l->count - 1 ? bounded_exp(x[residual(d, clock, rung)]) : 1.0;
            if (powers) powers[rung] = pow(l->speed[rung], -t.p);
        }
    }
    for (int i = 0; i < computes; i++)
        for (int j = 0; j < memories; j++) {
            double sum = compute_top * compute[i] + memory_top * memory[j];
            out->overlap[i][j] = (longer * pow(sum, 1.0 / t.p) + t.fixed) / total;
        }
}
