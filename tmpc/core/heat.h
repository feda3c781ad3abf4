/* A temperature limit as a cap on mean power, as a share of the power at the top.
 *
 * dT/dt is linear in power: heating x (power - the power that would hold the temperature). The cap
 * is the power that would just use up the headroom within the look-ahead. */
#ifndef TMPC_HEAT_H
#define TMPC_HEAT_H

#include "design.h"

#define HEAT_HISTORY 3

typedef struct {
    double cap;   /* infinite until a temperature is read */
    bool binding; /* set by the law that applies the cap */

    /* Private */
    double trailing_c, sustained_power, heating_c_per_s;
    double window_s, window_energy, window_sum_c, unread_idle_s;
    int window_readings, windows;
    double past_c[HEAT_HISTORY], past_s[HEAT_HISTORY];
} heat;

void tmpc_heat_init(heat *h, const design *d);

static inline void heat_run(heat *h, double duration_s, double power)
{
    h->window_s += duration_s;
    h->window_energy += duration_s * power;
    if (power == 0.0) h->unread_idle_s += duration_s;
}

/* Returns whether the cap moved. */
bool tmpc_heat_read(heat *h, const design *d, double now_s, double temperature_c);

/* Work starts after idle time. Returns whether the cap moved. */
bool tmpc_heat_wake(heat *h, const design *d);

#endif
