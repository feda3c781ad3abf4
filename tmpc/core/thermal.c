/* A temperature limit as a cap on mean power. Twin: tmpc/twin/thermal.py. */
#include "internal.h"

#define WINDOW_S 0.1
#define LOOKAHEAD_S 0.8
#define SUSTAIN_S 3.0
#define MARGIN_C 0.25
#define TRAIL_S 1.5
#define RISE_MARGIN 0.6
#define SLOWEST_HEATING_C_PER_S 3.5
#define FASTEST_HEATING_C_PER_S 25.0

void tmpc_thermal_init(thermal *t, const design *d)
{
    double known = d->config.heating_c_per_s;
    t->cap = INFINITY;
    t->heating_c_per_s = greater(SLOWEST_HEATING_C_PER_S, isnan(known) ? 0.0 : known);
}

static void learn_heating(thermal *t, double now_s, double mean_c, double power)
{
    int oldest = t->windows % THERMAL_HISTORY;
    if (t->windows >= THERMAL_HISTORY) {
        double rate = (mean_c - t->past_c[oldest]) / (now_s - t->past_s[oldest]);
        double heating = lesser(rate / greater(power, 0.5), FASTEST_HEATING_C_PER_S);
        t->heating_c_per_s = greater(t->heating_c_per_s, heating);
    }
    t->past_c[oldest] = mean_c;
    t->past_s[oldest] = now_s;
}

/* Returns whether the cap moved. */
bool tmpc_thermal_read(thermal *t, const design *d, double now_s, double temperature_c)
{
    if (isnan(d->config.temperature_limit_c) || !(temperature_c > -40.0 && temperature_c < 150.0))
        return false;
    t->window_sum_c += temperature_c;
    t->window_readings++;
    if (t->window_s < WINDOW_S && t->windows > 0) return false;

    double mean_c = t->window_sum_c / t->window_readings;
    double power = t->window_s > 0.0 ? t->window_energy / t->window_s : 0.0;
    if (isnan(d->config.heating_c_per_s)) learn_heating(t, now_s, mean_c, power);
    if (t->binding && t->window_s < SUSTAIN_S) power = clip(t->cap, 0.0, 1.0);
    t->sustained_power += (power - t->sustained_power) * t->window_s / (t->window_s + SUSTAIN_S);
    if (t->windows == 0) t->trailing_c = mean_c;
    t->trailing_c += (mean_c - t->trailing_c) * t->window_s / (t->window_s + TRAIL_S);
    double margin_c = MARGIN_C + RISE_MARGIN * greater(mean_c - t->trailing_c, 0.0);
    double headroom_c = d->config.temperature_limit_c - margin_c - mean_c;
    t->cap = t->sustained_power + headroom_c / (t->heating_c_per_s * LOOKAHEAD_S);

    t->window_s = t->window_energy = t->window_sum_c = 0.0;
    t->window_readings = 0;
    t->windows = t->windows == 2 * THERMAL_HISTORY - 1 ? THERMAL_HISTORY : t->windows + 1;
    return true;
}
