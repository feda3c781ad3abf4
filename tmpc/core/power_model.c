#include "power_model.h"

#include <string.h>

#define WORKS (TMPC_MAX_MODELS * PHASES)
#define IDLE_GUESS 0.35     /* of the power at the top */
#define LINGERING_GUESS 0.2 /* beyond that */
#define TYPICAL_BUSY 0.6    /* a clock's busy share, to scale the prior by */
#define BATCH_S 0.2
#define LATE_S 3.0 /* no reading is further behind the steps */
#define OTHER_TIME_S 3.0

enum {
    OTHER, /* other programs' power, which soon fades */
    LAG,   /* the sensor's, less the bank's best, in places of the bank */
    BASE,
    RESTING,
    LINGERING, /* the start of idle time, before the processors power down */
    PACE,
    FULLNESS,
    ACTIVITY,                 /* one for each work */
    CLOCKS = ACTIVITY + WORKS /* each clock's terms, then the residuals */
};
enum { IDLE, WORK, BEND, PER_CLOCK };
typedef char states_fit[CLOCKS + PER_CLOCK * MAX_CLOCKS + MAX_LOWER_RUNGS <= MAX_STATES ? 1 : -1];

static int coefficient(int clock, int which) { return CLOCKS + PER_CLOCK * clock + which; }

static int residual(const design *d, int clock, int rung)
{
    return coefficient(d->clock_count, 0) + d->ladders[clock].first_lower + rung;
}

static int main_clock(const design *d) { return d->compute_clock == NONE ? 0 : d->compute_clock; }

static double top_power(const ladder *l) { return l->power[l->count - 1]; }

/* The clock's part of the device's power, by the design, when it is busy throughout. */
static double prior_share(const design *d, int clock)
{
    double stalled = d->config.stall_power_ratio, total = d->config.base_power;
    for (int i = 0; i < d->clock_count; i++)
        total += top_power(&d->ladders[i]) * (stalled + (1.0 - stalled) * TYPICAL_BUSY);
    return top_power(&d->ladders[clock]) / total;
}

static void add_prior_covariance(kalman *k, const design *d, double share)
{
    const tuning *t = &d->tuning;
    COVARIANCE(k, LAG, LAG) += share * square(t->lag_spread);
    COVARIANCE(k, BASE, BASE) += share * square(t->base_spread);
    COVARIANCE(k, RESTING, RESTING) += share * square(t->resting_spread);
    COVARIANCE(k, LINGERING, LINGERING) += share * square(t->lingering_spread);
    COVARIANCE(k, PACE, PACE) += share * square(t->pace_spread);
    COVARIANCE(k, FULLNESS, FULLNESS) += share * square(t->fullness_spread);
    for (int state = ACTIVITY; state < CLOCKS; state++)
        COVARIANCE(k, state, state) += share * square(t->activity_spread);
    for (int clock = 0; clock < d->clock_count; clock++) {
        double deviation = t->power_spread * (prior_share(d, clock) + 0.2);
        for (int state = coefficient(clock, 0); state < coefficient(clock + 1, 0); state++)
            COVARIANCE(k, state, state) += share * square(deviation);
    }
    for (int state = residual(d, 0, 0); state < k->count; state++)
        COVARIANCE(k, state, state) += share * square(t->power_residual);
}

void tmpc_power_model_init(power_model *m, const design *d)
{
    memset(m, 0, sizeof *m);
    kalman *k = &m->filter;
    tmpc_kalman_init(k, coefficient(d->clock_count, 0) + d->lower_rungs);
    k->mean[BASE] = 1.0;
    k->mean[RESTING] = IDLE_GUESS - 1.0;
    k->mean[LINGERING] = LINGERING_GUESS;
    for (int clock = 0; clock < d->clock_count; clock++) {
        double share = prior_share(d, clock), stalled = d->config.stall_power_ratio;
        double idle = k->mean[coefficient(clock, IDLE)] = share * stalled;
        double work = k->mean[coefficient(clock, WORK)] = share * (1.0 - stalled);
        k->mean[BASE] -= idle + TYPICAL_BUSY * work;
        k->mean[RESTING] += TYPICAL_BUSY * work;
    }
    add_prior_covariance(k, d, 1.0);
    m->noise = (noise_levels){square(0.02), square(0.03), 0.0, 0.0};
    m->now_s = m->learned_s = -INFINITY;
    tmpc_power_model_idle(m, d, -INFINITY);
    tmpc_sensor_lag_init(&m->lag, m->guess);
}

void tmpc_power_model_forget_work(power_model *m, const design *d, int work)
{
    tmpc_kalman_fade(&m->filter, ACTIVITY + work, 0.0, square(d->tuning.activity_spread));
}

/* ---- What is running, as the sensor would see it ---- */

static void end_terms(power_model *m)
{
    m->guess = 0.0;
    for (int i = BASE; i < m->filter.count; i++) m->guess += m->terms[i] * m->filter.mean[i];
}

static void pass_through_lag(power_model *m, double now_s)
{
    double duration_s = now_s - m->now_s;
    if (duration_s < -LATE_S) m->now_s = now_s; /* a reading's time was far ahead */
    if (!(duration_s > 0.0)) return;
    m->now_s = now_s;
    if (!m->sensed) return;
    tmpc_sensor_lag_advance(&m->lag, m->guess, duration_s);
    double lag_s = tmpc_sensor_lag_s(&m->lag), moved = 1.0 - exp(-duration_s / lag_s);
    for (int i = 0; i < m->filter.count; i++) {
        m->integrals_s[i] += lag_follow(&m->lagged[i], m->terms[i], moved, duration_s, lag_s);
        if (fabs(m->lagged[i]) < 1e-6)
            m->lagged[i] = m->terms[i]; /* zeros cost the filter nothing */
    }
}

static void advance(power_model *m, double now_s)
{
    if (m->terms[LINGERING] && now_s > m->asleep_s) {
        pass_through_lag(m, m->asleep_s);
        m->terms[LINGERING] = 0.0;
        end_terms(m);
    }
    pass_through_lag(m, now_s);
}

static void begin_terms(power_model *m, const design *d, double now_s)
{
    advance(m, now_s);
    memset(m->terms, 0, sizeof m->terms);
    m->terms[OTHER] = m->terms[BASE] = 1.0;
    for (int clock = 0; clock < d->clock_count; clock++) m->terms[coefficient(clock, IDLE)] = 1.0;
}

void tmpc_power_model_idle(power_model *m, const design *d, double now_s)
{
    if (m->terms[RESTING]) return;
    begin_terms(m, d, now_s);
    m->terms[RESTING] = m->terms[LINGERING] = 1.0;
    m->asleep_s = now_s + d->tuning.lingering_s;
    end_terms(m);
}

/* The energy of a clock's work at this rung, over that at the top. */
static double work_cost(const ladder *l, int rung)
{
    return l->power[rung] / top_power(l) / l->speed[rung];
}

void tmpc_power_model_run(power_model *m, const design *d, double now_s, int work, const setting *s,
                          const time_curves *t)
{
    begin_terms(m, d, now_s);
    double pace = m->terms[PACE] = 1.0 / greater(time_at(d, t, s), 1.0);
    for (int clock = 0; clock < d->clock_count; clock++) {
        const ladder *l = &d->ladders[clock];
        int rung = s->rung[clock];
        double power = l->power[rung] / top_power(l), *terms = &m->terms[coefficient(clock, 0)];
        terms[IDLE] = power;
        terms[WORK] = TYPICAL_BUSY + t->busy[clock] * (work_cost(l, rung) * pace - 1.0);
        terms[BEND] = (power - 1.0) * (1.0 - l->speed[rung]);
        if (rung < l->count - 1) m->terms[residual(d, clock, rung)] = 1.0;
    }
    int main = main_clock(d);
    m->terms[ACTIVITY + work] = work_cost(&d->ladders[main], s->rung[main]) * pace;
    m->terms[FULLNESS] = m->terms[ACTIVITY + work] * t->fullness;
    end_terms(m);
}

/* ---- Learning ---- */

static void learn_batch(power_model *m, const design *d, double time_s)
{
    kalman *k = &m->filter;
    double elapsed_s = fabs(time_s - m->learned_s), kept = exp(-elapsed_s / OTHER_TIME_S);
    tmpc_kalman_fade(k, OTHER, kept, (1.0 - square(kept)) * m->noise.slow_variance);
    m->learned_s = time_s;

    double error = m->batch_w / m->batch_count / m->unit_w;
    for (int i = 0; i < k->count; i++) error -= (m->batch_terms[i] /= m->batch_count) * k->mean[i];
    /* No real sensor is a first-order lag, so readings count for less while they are settling. */
    double settling = d->tuning.lag_doubt * m->batch_doubt / m->batch_count;
    double noise = m->noise.white_variance + square(settling);
    projection p;
    tmpc_kalman_project(k, m->batch_terms, &p);
    double score = error / sqrt(p.variance + noise);
    if (fabs(score) > d->tuning.surprise) { /* another program, or a glitch */
        COVARIANCE(k, OTHER, OTHER) += square(error);
        noise += square(error);
        tmpc_kalman_project(k, m->batch_terms, &p);
    }
    tmpc_kalman_update(k, &p, error, noise);
    if (!m->terms[RESTING]) tmpc_noise_learn(&m->noise, score, d->tuning.noise_rate);
}

void tmpc_power_model_read(power_model *m, const design *d, double time_s, double watts)
{
    advance(m, time_s);
    if (!m->sensed) memcpy(m->lagged, m->terms, sizeof m->terms);
    m->sensed = true;
    if (m->unit_w > 0.0) watts = lesser(watts, 10.0 * m->unit_w);
    double span_s = m->lag.span_s, lag_slope = tmpc_sensor_lag_slope(&m->lag), seen[MAX_STATES];
    bool averages = tmpc_sensor_averages(&m->lag) && span_s > 0.0;
    for (int i = 0; i < m->filter.count; i++)
        seen[i] = averages ? m->integrals_s[i] / span_s : m->lagged[i];
    memset(m->integrals_s, 0, sizeof m->integrals_s);
    seen[LAG] = lag_slope;
    int best = m->lag.best; /* which LAG is counted from */
    tmpc_sensor_lag_read(&m->lag, time_s, watts);
    if (best != m->lag.best) tmpc_kalman_fade(&m->filter, LAG, 0.0, square(d->tuning.lag_spread));
    if (m->unit_w == 0.0) {
        if (m->sensed_busy_s >= d->tuning.warm_up_s && m->lag.weight_s >= 1.0)
            m->unit_w = tmpc_sensor_lag_top_w(&m->lag);
        return;
    }

    m->batch_count++;
    for (int i = 0; i < m->filter.count; i++) m->batch_terms[i] += seen[i];
    m->batch_w += watts;
    m->batch_doubt += fabs(lag_slope);
    if (fabs(time_s - m->learned_s) < BATCH_S) return;
    learn_batch(m, d, time_s);
    memset(m->batch_terms, 0, sizeof m->batch_terms);
    m->batch_w = m->batch_doubt = m->batch_count = 0.0;
}

bool tmpc_power_model_explore(power_model *m, const design *d, double busy_s, uint64_t *seed)
{
    m->sensed_busy_s += m->sensed * busy_s;
    if (m->unit_w == 0.0 || (m->offsets_left_s -= busy_s) > 0.0) return false;
    kalman *k = &m->filter;
    m->offsets_left_s = d->tuning.power_guess_s + 2.0 * tmpc_sensor_lag_s(&m->lag);
    /* A sensor cannot see a short probe, so a steady mixture would never be compared with the top.
     */
    m->wants_top = d->tuning.top_spacing && m->noise.samples >= m->top_due_samples;
    if (m->wants_top) m->top_due_samples = d->tuning.top_spacing * (m->noise.samples + 5.0);
    double forgotten = m->offsets_left_s / d->tuning.power_memory_s;
    for (int i = 0; i < k->count * k->count; i++) k->covariance[i] *= 1.0 - forgotten;
    add_prior_covariance(k, d, forgotten);
    tmpc_kalman_draw(k, BASE, d->tuning.power_exploration, seed, m->offsets);
    for (int i = 0; i < k->count; i++) m->offsets[i] -= k->mean[i];
    return true;
}

void tmpc_power_model_curves(const power_model *m, const design *d, int work, const time_curves *t,
                             bool guessing, power_curves *out)
{
    double x[MAX_STATES] = {0.0};
    for (int i = 0; i < m->filter.count; i++) x[i] = m->filter.mean[i] + guessing * m->offsets[i];
    out->base_power = x[BASE];
    out->base_work = x[PACE];
    for (int clock = 0; clock < d->clock_count; clock++) {
        const ladder *l = &d->ladders[clock];
        const double *own = &x[coefficient(clock, 0)];
        double busy = own[WORK] * t->busy[clock];
        out->base_power += own[WORK] * TYPICAL_BUSY - busy;
        if (clock == main_clock(d)) busy += x[ACTIVITY + work] + x[FULLNESS] * t->fullness;
        for (int rung = 0; rung < l->count; rung++) {
            double power = l->power[rung] / top_power(l);
            out->power[clock][rung] =
                power * own[IDLE] + (power - 1.0) * own[BEND] * (1.0 - l->speed[rung]);
            if (rung < l->count - 1) out->power[clock][rung] += x[residual(d, clock, rung)];
            out->work[clock][rung] = busy * work_cost(l, rung);
        }
    }
}
