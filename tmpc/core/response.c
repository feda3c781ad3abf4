/* Each kernel's time at each rung, by a Kalman filter. Twin: tmpc/twin/response.py. */
#include "budget.h"

#define PRIOR_SLOPE 0.35
#define PRIOR_SPREAD 0.25
#define FIRST_NOISE 1e-3
#define MIN_NOISE 4e-6
#define NOISE_SHARE 0.55
#define DRIFT_WEIGHT 0.12
#define UNREST_WEIGHT 0.002
#define DRIFT_FLOOR 0.2
#define SCALE_DRIFT 2e-5
#define FIRST_SHAPE_DRIFT 0.0025
#define MIN_SHAPE_DRIFT 1e-4
#define MAX_SHAPE_DRIFT 0.03
#define SHAPE_PER_SCALE 0.3
#define ADAPTATION 0.25
#define USUAL_SURPRISE 1.5
#define BIAS_WEIGHT 0.18
#define ALARM 0.06
#define ALARM_SIGMAS 1.0
#define SHAPE_BLAME 0.5
#define MARGIN_SIGMAS 0.25
#define BACKDATED_FALL 0.55
#define BACKDATED_RISE 0.1
#define CARRY_MEMORY 0.99
#define ALONE_GOOD_NEWS 1.0
#define ALONE_BAD_NEWS 0.3
#define ALONE_SIGMAS 0.7
#define QUIET 5.0
#define SURPRISE 9.0
#define JUMP 2.5
#define MAX_SPEED 1.05

void tmpc_response_init(ladder *l, conditions *c, const design *d)
{
    c->noise = FIRST_NOISE;
    c->shape_drift = FIRST_SHAPE_DRIFT;
    int n = l->count = d->top < MAX_RUNGS ? d->top + 1 : MAX_RUNGS, spare = d->top + 1 - n;
    for (int i = 0; i < n; i++) {
        int down = n - 1 - i;
        l->level[i] = d->top - down - (spare ? spare * down * down / ((n - 1) * (n - 1)) : 0);
        l->clock[i] = d->frequencies_hz[l->level[i]] / d->frequencies_hz[d->top];
        l->power[i] = d->powers[l->level[i]];
        l->stretch[i] = 1.0 / l->clock[i] - 1.0;
        l->prior[i] = 1.0 + PRIOR_SLOPE * l->stretch[i];
    }
    for (int i = n - 2; i >= 0; i--)
        for (int j = n - 2; j >= 0; j--) {
            double *at = l->prior_covariance + i * n + j;
            double near = lesser(l->clock[i], l->clock[j]) / greater(l->clock[i], l->clock[j]);
            double step_i = PRIOR_SPREAD * (l->stretch[i] - l->stretch[i + 1]);
            double step_j = PRIOR_SPREAD * (l->stretch[j] - l->stretch[j + 1]);
            *at = step_i * step_j * near + (at[1] + at[n]) - at[n + 1];
        }
}

static double variance_given(const double *covariance, const double *times, int n, int i, int j)
{
    double ratio = times[i] / times[j];
    double shared = ratio * covariance[j * n + j] - 2.0 * covariance[i * n + j];
    return greater(0.0, covariance[i * n + i] + ratio * shared);
}

double tmpc_response_doubt(const kernel *k, const ladder *l, int rung, int given)
{
    return sqrt(variance_given(k->times_s + 2 * l->count, k->times_s, l->count, rung, given));
}

double tmpc_response_speed(const kernel *k, const ladder *l, int rung, int top, double sigmas)
{
    if (rung >= top) return 1.0;
    double least = l->clock[rung] / l->clock[top];
    if (!k || k->samples == 0) return least;
    double top_s = k->times_s[top] - sigmas * tmpc_response_doubt(k, l, top, rung);
    return clip(top_s / k->times_s[rung], least, MAX_SPEED);
}

static void begin(kernel *k, const ladder *l, const conditions *c, int rung, double duration_s)
{
    int n = l->count;
    double *times_s = k->times_s, *carry = times_s + n, *covariance = carry + n;
    double top_s = duration_s / l->prior[rung], scale = c->noise + (rung == n - 1 ? 0.0 : 0.25);
    for (int i = 0; i < n; i++) times_s[i] = top_s * l->prior[i], carry[i] = 0.0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            covariance[i * n + j] =
                scale * times_s[i] * times_s[j] + top_s * top_s * l->prior_covariance[i * n + j];
    k->samples = 1;
    k->alarms = c->alarms;
    k->lease = k->skipped = 0;
    k->unprobed = 0.0;
    k->since_probe = rung == n - 1 ? 0.0 : 1e3;
    k->speed = l->clock[rung];
    k->last_rung = rung;
    k->jumped = false;
}

static void track_conditions(conditions *c, double error)
{
    double step = error - c->last_error;
    if (c->samples < 200) c->samples++;
    c->noise +=
        (lesser(NOISE_SHARE * 0.5 * step * step, 6.0 * c->noise) - c->noise) / (c->samples + 2);
    c->noise = greater(c->noise, MIN_NOISE);
    c->drift += DRIFT_WEIGHT * (error * c->last_error - c->drift);
    c->unrest += UNREST_WEIGHT * (c->drift - c->unrest);
    c->last_error = error;
}

static void add_carry(kernel *k, int n, const double *covariance, int rung, int top, double weight)
{
    double speed = k->times_s[top] / k->times_s[rung], *carry = k->times_s + n;
    for (int i = 0; i < n; i++)
        carry[i] += weight * (covariance[top * n + i] - speed * covariance[rung * n + i]);
}

static double update(kernel *k, const ladder *l, int rung, double duration_s, double noise,
                     double scale, double shape_s2)
{
    int n = l->count;
    double *times_s = k->times_s, *carry = times_s + n, *restrict covariance = carry + n;
    const double *prior = l->prior_covariance;
    double expected_s = times_s[rung], innovation_s = duration_s - expected_s;
    double column[MAX_RUNGS] = {0}, carried = carry[rung], old_s[MAX_RUNGS];
    for (int i = 0; i < n; i++) {
        old_s[i] = times_s[i];
        column[i] = covariance[rung * n + i] + scale * times_s[i] * expected_s +
                    shape_s2 * prior[rung * n + i];
    }
    double weight = 1.0 / (greater(column[rung], 0.0) + noise * expected_s * expected_s);
    for (int i = 0; i < n; i++) {
        double gain = column[i] * weight, scaled_s = scale * old_s[i];
        for (int j = 0; j < n; j++)
            covariance[i * n + j] +=
                scaled_s * old_s[j] + shape_s2 * prior[i * n + j] - gain * column[j];
        times_s[i] = greater(old_s[i] + gain * innovation_s, 0.25 * old_s[i]);
        carry[i] = CARRY_MEMORY * (carry[i] - carried * gain);
    }
    return carried * weight * innovation_s;
}

double tmpc_response_learn(kernel *k, const ladder *l, conditions *c, int rung, int top,
                           double duration_s, double weight)
{
    if (k->samples == 0) {
        begin(k, l, c, rung, duration_s);
        return duration_s * tmpc_response_speed(NULL, l, rung, top, 0.0);
    }
    int n = l->count, last = k->last_rung;
    const double *covariance = k->times_s + 2 * n;
    double expected_s = k->times_s[rung], error = (duration_s - expected_s) / expected_s;
    double square = error * error, own = covariance[rung * n + rung] / (expected_s * expected_s);
    if ((duration_s > JUMP * expected_s || expected_s > JUMP * duration_s) &&
        (rung == last || square > SURPRISE * own || k->jumped)) {
        if (k->jumped || c->jumped) begin(k, l, c, rung, duration_s);
        else k->jumped = true;
        c->jumped = true;
        return duration_s * tmpc_response_speed(NULL, l, rung, top, 0.0);
    }
    k->jumped = c->jumped = false;

    if (rung == last) {
        track_conditions(c, error);
        if (square > QUIET * c->noise || c->drift > c->noise || k->alarms != c->alarms)
            k->lease = 0;
        if (k->lease > 0) {
            k->skipped++;
            return duration_s * k->speed;
        }
    }
    if (k->skipped > 0 && last < top) {
        add_carry(k, n, covariance, last, top, k->skipped);
        k->unprobed += k->skipped;
    }

    double cycles = k->share * (1 + k->skipped);
    double drift = greater(0.0, c->drift - DRIFT_FLOOR * c->noise);
    double scale = SCALE_DRIFT * cycles + drift;
    double shape = c->shape_drift * cycles + SHAPE_PER_SCALE * drift;
    double surprise = square / (own + scale + c->noise), blame = SHAPE_PER_SCALE * square;
    if (surprise > SURPRISE) {
        if (rung != last) {
            double spread = variance_given(l->prior_covariance, l->prior, n, rung, last);
            blame = SHAPE_BLAME * square / (spread + SHAPE_BLAME * square);
        }
        scale += square;
        shape += blame;
    }
    if (c->alone)
        scale += ((rung - last) * error > 0.0 ? ALONE_GOOD_NEWS : ALONE_BAD_NEWS) * square;
    double shape_s2 = shape * k->times_s[n - 1] * k->times_s[n - 1];
    if (rung >= top && last < top) {
        c->shape_drift *= 1.0 + ADAPTATION * (lesser(surprise, 12.0) - USUAL_SURPRISE);
        if (weight < LIGHT && k->alarms == c->alarms)
            c->bias += BIAS_WEIGHT * (clip(error, -0.25, 0.25) - c->bias);
        if (c->bias < -ALARM - ALARM_SIGMAS * sqrt(c->noise)) c->alarms++, c->bias = 0.0;
        c->shape_drift = clip(c->shape_drift, MIN_SHAPE_DRIFT, MAX_SHAPE_DRIFT);
        double backdated = (error < 0.0 ? BACKDATED_FALL : BACKDATED_RISE) * k->unprobed;
        add_carry(k, n, l->prior_covariance, last, top, backdated * shape_s2);
    }

    double revision_s = update(k, l, rung, duration_s, c->noise, scale, shape_s2);
    k->samples++;
    k->skipped = 0;
    if (rung >= top) k->alarms = c->alarms;
    k->last_rung = rung;
    k->unprobed = rung < top ? k->unprobed + 1.0 : 0.0;
    k->speed =
        tmpc_response_speed(k, l, rung, top, c->alone ? ALONE_SIGMAS : MARGIN_SIGMAS * weight);
    if (rung < top) add_carry(k, n, covariance, rung, top, 1.0);
    return duration_s * k->speed + revision_s;
}
