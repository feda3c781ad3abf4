#include "heat.h"

#define WINDOW_S 0.1                 /* readings are averaged over about one sensor period */
#define FASTEST_HEATING_C_PER_S 25.0 /* a steeper rise is a glitch */

void tmpc_heat_init(heat *h, const design *d)
{
    double known = d->config.heating_c_per_s;
    *h = (heat){.cap = INFINITY};
    h->heating_c_per_s = greater(d->tuning.least_heating_c_per_s, isnan(known) ? 0.0 : known);
}

/* With no model of the device, the steepest rise so far stands for the heating. */
static void learn_heating(heat *h, double now_s, double mean_c, double power)
{
    int oldest = h->windows % HEAT_HISTORY;
    if (h->windows >= HEAT_HISTORY) {
        double rate = (mean_c - h->past_c[oldest]) / (now_s - h->past_s[oldest]);
        double heating = lesser(rate / greater(power, 0.5), FASTEST_HEATING_C_PER_S);
        h->heating_c_per_s = greater(h->heating_c_per_s, heating);
    }
    h->past_c[oldest] = mean_c;
    h->past_s[oldest] = now_s;
}

bool tmpc_heat_read(heat *h, const design *d, double now_s, double temperature_c)
{
    const tuning *t = &d->tuning;
    if (isnan(d->config.temperature_limit_c) || !(temperature_c > -40.0 && temperature_c < 150.0))
        return false;
    h->window_sum_c += temperature_c;
    h->window_readings++;
    if (h->window_s < WINDOW_S && h->windows > 0) return false;

    double mean_c = h->window_sum_c / h->window_readings;
    double power = h->window_s > 0.0 ? h->window_energy / h->window_s : 0.0;
    if (isnan(d->config.heating_c_per_s)) learn_heating(h, now_s, mean_c, power);
    /* Following the cap itself while it binds integrates away any error in the power model. */
    if (h->binding && power > 0.0 && h->window_s < t->sustain_s) power = clip(h->cap, 0.0, 1.0);
    h->sustained_power += (power - h->sustained_power) * h->window_s / (h->window_s + t->sustain_s);

    /* The margin grows with the recent rise, which the sensor lags and a climb would carry on. */
    if (h->windows == 0) h->trailing_c = mean_c;
    h->trailing_c += (mean_c - h->trailing_c) * h->window_s / (h->window_s + 0.5 * t->sustain_s);
    double margin_c = t->heat_margin_c + t->rise_margin * greater(mean_c - h->trailing_c, 0.0);
    double headroom_c = d->config.temperature_limit_c - margin_c - mean_c;
    h->cap = h->sustained_power + headroom_c / (h->heating_c_per_s * t->look_ahead_s);

    h->window_s = h->window_energy = h->window_sum_c = h->unread_idle_s = 0.0;
    h->window_readings = 0;
    h->windows = h->windows == 2 * HEAT_HISTORY - 1 ? HEAT_HISTORY : h->windows + 1;
    return true;
}

/* Where nothing was read while idle, the die has cooled by an unknown amount. The old cap lapses
 * over about the time in which a die cools, and the next reading sets a new one. */
bool tmpc_heat_wake(heat *h, const design *d)
{
    if (h->cap >= 1.0) return false;
    double lapsed = greater(h->unread_idle_s - WINDOW_S, 0.0) / d->tuning.cooling_s;
    h->cap = lapsed >= 1.0 ? INFINITY : h->cap + lapsed * (1.0 - h->cap);
    h->window_sum_c = h->unread_idle_s = 0.0;
    h->window_readings = 0;
    return true;
}
