/* The whole device's power at each setting: the design's curves, corrected by a sensor if there is
 * one. With g a clock's assumed power over its top's, x its speed, b its busy share at the top, and
 * s the step's stretch,
 *
 *     power = other + base + pace / s + (activity(model, phase) + fullness(tokens)) g / (x s)
 *             + sum of idle g + work b g / (x s) + bend (g - 1) (1 - x) + residual
 *
 * where the sum is over the clocks, and the term before it is the main processor's. So the phases
 * differ only in how hard they drive that, and what one learns serves the other.
 * That is linear in its unknowns, so a Kalman filter learns them from readings, once each term has
 * passed through the sensor's lag.
 *
 * Requests that are shorter than the lag show only as pulses. Two more states keep a pulse's size
 * from being misread: the error in the lag, and the power that lingers after each request. */
#ifndef TMPC_POWER_MODEL_H
#define TMPC_POWER_MODEL_H

#include "curves.h"
#include "kalman.h"
#include "sensor_lag.h"

typedef struct {
    kalman filter; /* in units of `unit_w` */
    noise_levels noise;
    sensor_lag lag;
    double unit_w; /* zero until it is known */

    double terms[MAX_STATES], lagged[MAX_STATES], guess, now_s; /* of what is running */
    double integrals_s[MAX_STATES]; /* of `lagged`, since the last reading */
    double asleep_s;                /* when the processors are taken to power down */
    bool sensed;
    double sensed_busy_s;

    /* Readings are learned from in batches, so that polling a slow sensor adds no certainty. */
    double batch_terms[MAX_STATES], batch_w, batch_doubt, batch_count, learned_s;

    double offsets[MAX_STATES], offsets_left_s; /* the present guess, less the mean */
    bool wants_top;                             /* in place of this guess */
    double top_due_samples;
} power_model;

/* Each phase of each model is a `work`, numbered from 0. */
void tmpc_power_model_init(power_model *m, const design *d);
void tmpc_power_model_run(power_model *m, const design *d, double now_s, int work, const setting *s,
                          const time_curves *t);
void tmpc_power_model_idle(power_model *m, const design *d, double now_s);
void tmpc_power_model_read(power_model *m, const design *d, double time_s, double watts);

/* Another model takes this one's place. */
void tmpc_power_model_forget_work(power_model *m, const design *d, int work);

/* The best estimate, or else a guess near it that is kept for long enough to show in the sensor. */
void tmpc_power_model_curves(const power_model *m, const design *d, int work, const time_curves *t,
                             bool guessing, power_curves *out);

/* Counts busy time against the present guess. Returns whether a new one was drawn. */
bool tmpc_power_model_explore(power_model *m, const design *d, double busy_s, uint64_t *seed);

#endif
