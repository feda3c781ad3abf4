/* The step law's parts behind plain arrays, for ctypes. The time model's source is included, to
 * reach its gradient. */
#include "time_model.c"

#include "allocation.h"

/* Three clocks, gpu, cpu and memory, of this many rungs each, evenly spaced up to the top. */
static void make_design(design *d, int rungs)
{
    memset(d, 0, sizeof *d);
    tmpc_tuning_defaults(&d->tuning);
    d->clock_count = 3;
    d->memory_clock = 2;
    for (int clock = 0; clock < 3; clock++) {
        ladder *l = &d->ladders[clock];
        l->count = rungs;
        l->first_lower = d->lower_rungs;
        d->lower_rungs += rungs - 1;
        for (int rung = 0; rung < rungs; rung++) l->speed[rung] = (rung + 2.0) / (rungs + 1.0);
    }
}

static kalman filter;

void filter_set(int count, const double *mean, const double *covariance)
{
    tmpc_kalman_init(&filter, count);
    memcpy(filter.mean, mean, (size_t)count * sizeof(double));
    memcpy(filter.covariance, covariance, (size_t)(count * count) * sizeof(double));
}

void filter_get(double *mean, double *covariance)
{
    memcpy(mean, filter.mean, (size_t)filter.count * sizeof(double));
    memcpy(covariance, filter.covariance, (size_t)(filter.count * filter.count) * sizeof(double));
}

void filter_measure(const double *gradient, double error, double noise_variance)
{
    projection p;
    tmpc_kalman_project(&filter, gradient, &p);
    tmpc_kalman_update(&filter, &p, error, noise_variance);
}

void filter_fade(int state, double kept, double added_variance)
{
    tmpc_kalman_fade(&filter, state, kept, added_variance);
}

void filter_draw(int first, double spread, int draws, double *out)
{
    uint64_t seed = 1;
    for (double states[MAX_STATES]; draws-- > 0; out += filter.count) {
        tmpc_kalman_draw(&filter, first, spread, &seed, states);
        memcpy(out, states, (size_t)filter.count * sizeof(double));
    }
}

/* `overlap` is by the gpu's rung and the memory's; `own`, `power` and `work` by clock and rung.
 * Writes the faster setting's rungs, the slower's, and the mixture's time. */
void allocate(int rungs, const double *overlap, const double *own, const double *power,
              const double *work, double base_power, int by_power, double bound, double *out)
{
    static design d;
    time_curves t = {0};
    power_curves p = {.base_power = base_power};
    make_design(&d, rungs);
    for (int i = 0; i < rungs * rungs; i++) t.overlap[i / rungs][i % rungs] = overlap[i];
    for (int i = 0; i < 3 * rungs; i++) {
        t.own[i / rungs][i % rungs] = own[i];
        t.factor[i / rungs][i % rungs] = 1.0;
        p.power[i / rungs][i % rungs] = power[i];
        p.work[i / rungs][i % rungs] = work[i];
    }
    choices c = {&d, &t, &p, {{0}}, {{rungs - 1, rungs - 1, rungs - 1}}};
    mixture m = by_power ? tmpc_allocate_power(&c, bound) : tmpc_allocate_time(&c, bound);
    for (int clock = 0; clock < 3; clock++) {
        out[clock] = m.faster.setting.rung[clock];
        out[3 + clock] = m.slower.setting.rung[clock];
    }
    out[6] = m.time;
}

/* For the prior's states moved by `offsets`, writes the predicted log time, the stretch, and the
 * stretch that the allocation's curves give. Returns the number of states. */
int predict(int rungs, const double *ran, double tokens, double context, const double *offsets,
            double *gradient, double *out)
{
    static design d;
    static time_model m;
    make_design(&d, rungs);
    tmpc_time_model_init(&m, &d, TMPC_DECODE);
    for (int i = 0; i < m.filter.count; i++) m.filter.mean[i] += offsets[i];
    timed_step step = {.size = {tokens, context}, .duration_s = 1.0};
    setting s = {{0}};
    for (int clock = 0; clock < 3; clock++) {
        step.clocks[clock].rung = step.clocks[clock].earlier = s.rung[clock] = (int)ran[clock];
        step.top.rung[clock] = rungs - 1;
    }
    linearised l;
    time_curves curves;
    linearise(&m, &d, &step, &l);
    tmpc_time_model_curves(&m, &d, step.size, 0.0, NULL, &curves);
    memcpy(gradient, l.gradient, (size_t)m.filter.count * sizeof(double));
    out[0] = -l.error;
    out[1] = l.stretch;
    out[2] = time_at(&d, &curves, &s);
    return m.filter.count;
}

/* The first clock's two highest rungs have one speed. Steps take 1 s at the top, and then `slow_s`
 * at the other. Writes the time that is then expected at the top. */
void surprise_at_a_repeated_top(double slow_s, double *out)
{
    static design d;
    static time_model m;
    make_design(&d, 4);
    d.ladders[0].speed[2] = 1.0;
    tmpc_time_model_init(&m, &d, TMPC_DECODE);
    timed_step step = {.size = {1.0, 0.0}, .top = {{3, 3, 3}}};
    for (int i = 0; i <= 50; i++) {
        for (int clock = 0; clock < 3; clock++) step.clocks[clock] = (exposure){3, 3, 0.0};
        if (i == 50) step.clocks[0] = (exposure){2, 2, 0.0};
        step.end_s += step.duration_s = i < 50 ? 1.0 : slow_s;
        tmpc_time_model_take(&m, &d, &step, true);
    }
    *out = tmpc_time_model_top_s(&m, step.size);
}
