/* Finds a power sensor's lag, and the size of its readings.
 *
 * A rough guess of the device's power passes through a bank of first-order lags. The one whose
 * changes best follow the readings' is the sensor's. Idle time between requests shows it best. */
#ifndef TMPC_SENSOR_LAG_H
#define TMPC_SENSOR_LAG_H

#include "numeric.h"

#define LAGS 14
/* Each lag as it is at a reading, then as its mean since the last, which an energy counter gives.
 */
#define SENSORS (2 * LAGS)

typedef struct {
    double lagged[LAGS], integrals_s[LAGS], span_s;            /* since the last reading */
    double mean[SENSORS], mean_w;                              /* of the last few seconds */
    double variance[SENSORS], covariance_w[SENSORS], weight_s; /* about those means */
    double last_s;
    int best;
} sensor_lag;

/* A first-order lag has `moved` this share of the way to its input. Returns its integral. */
static inline double lag_follow(double *lagged, double input, double moved, double duration_s,
                                double lag_s)
{
    double change = moved * (input - *lagged);
    *lagged += change;
    return input * duration_s - change * lag_s;
}

void tmpc_sensor_lag_init(sensor_lag *s, double guess);

/* The guess, which is 1 when busy at the top, has held for this long. */
void tmpc_sensor_lag_advance(sensor_lag *s, double guess, double duration_s);
void tmpc_sensor_lag_read(sensor_lag *s, double time_s, double watts);

double tmpc_sensor_lag_s(const sensor_lag *s);

static inline bool tmpc_sensor_averages(const sensor_lag *s) { return s->best >= LAGS; }

/* How much more the sensor would show of the guess now, were its lag one place longer. */
double tmpc_sensor_lag_slope(const sensor_lag *s);

/* The reading to be expected when busy at the top. */
double tmpc_sensor_lag_top_w(const sensor_lag *s);

#endif
