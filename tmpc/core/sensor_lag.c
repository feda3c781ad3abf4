#include "sensor_lag.h"

#define SHORTEST_LAG_S 0.02
#define LAG_RATIO 1.45 /* so the longest is 2.5 s */
#define MEAN_S 1.5     /* slower changes are taken for other programs' */
#define MEMORY_S 300.0

void tmpc_sensor_lag_init(sensor_lag *s, double guess)
{
    *s = (sensor_lag){.best = LAGS / 2, .last_s = -INFINITY};
    for (int i = 0; i < LAGS; i++) s->lagged[i] = guess;
}

void tmpc_sensor_lag_advance(sensor_lag *s, double guess, double duration_s)
{
    double lag_s = SHORTEST_LAG_S;
    for (int i = 0; i < LAGS; i++, lag_s *= LAG_RATIO) {
        double moved = 1.0 - exp(-lesser(duration_s / lag_s, 40.0));
        s->integrals_s[i] += lag_follow(&s->lagged[i], guess, moved, duration_s, lag_s);
    }
    s->span_s += duration_s;
}

static double shown(const sensor_lag *s, int sensor)
{
    bool averages = sensor >= LAGS && s->span_s > 0.0;
    return averages ? s->integrals_s[sensor - LAGS] / s->span_s : s->lagged[sensor % LAGS];
}

void tmpc_sensor_lag_read(sensor_lag *s, double time_s, double watts)
{
    bool first = s->last_s == -INFINITY;
    double weight_s = first ? 0.0 : clip(time_s - s->last_s, 0.0, 0.25), best_fit = 0.0;
    double pull = first ? 1.0 : weight_s / MEAN_S, kept = 1.0 - weight_s / MEMORY_S;
    s->last_s = time_s;
    s->weight_s = kept * s->weight_s + weight_s;
    s->mean_w += pull * (watts - s->mean_w);
    for (int i = 0; i < SENSORS; i++) {
        s->mean[i] += pull * (shown(s, i) - s->mean[i]);
        double change = shown(s, i) - s->mean[i];
        s->variance[i] = kept * s->variance[i] + weight_s * square(change);
        s->covariance_w[i] = kept * s->covariance_w[i] + weight_s * change * (watts - s->mean_w);
        double fit = s->covariance_w[i] / sqrt(s->variance[i] + 1e-9);
        if (fit > best_fit) best_fit = fit, s->best = i;
    }
    for (int i = 0; i < LAGS; i++) s->integrals_s[i] = 0.0;
    s->span_s = 0.0;
}

double tmpc_sensor_lag_s(const sensor_lag *s)
{
    return SHORTEST_LAG_S * pow(LAG_RATIO, s->best % LAGS);
}

double tmpc_sensor_lag_slope(const sensor_lag *s)
{
    int shorter = s->best - (s->best % LAGS > 0), longer = s->best + (s->best % LAGS < LAGS - 1);
    return (shown(s, longer) - shown(s, shorter)) / (longer - shorter);
}

double tmpc_sensor_lag_top_w(const sensor_lag *s)
{
    /* Until the guess has varied, readings are taken to be in proportion to it. */
    double mean = s->mean[s->best], hunch_s = 0.01;
    double slope_w =
        (s->covariance_w[s->best] + hunch_s * s->mean_w / mean) / (s->variance[s->best] + hunch_s);
    return s->mean_w + greater(slope_w, 0.0) * greater(1.0 - mean, 0.0);
}
