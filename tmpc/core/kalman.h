/* A Kalman filter that takes one number at a time. The time model and the power model each own one.
 * A gradient is an array of `count` numbers, most of them zero. */
#ifndef TMPC_KALMAN_H
#define TMPC_KALMAN_H

#include "numeric.h"

#define MAX_STATES 93 /* the power model's, on the most clocks and rungs */

typedef struct {
    int count;
    double mean[MAX_STATES];
    double covariance[MAX_STATES * MAX_STATES]; /* rows of `count` */
} kalman;

#define COVARIANCE(k, i, j) ((k)->covariance[(i) * (k)->count + (j)])

/* How the states vary with one linear function of them, and that function's own variance. */
typedef struct {
    double covariance[MAX_STATES], variance;
} projection;

void tmpc_kalman_init(kalman *k, int count);
void tmpc_kalman_project(const kalman *k, const double *gradient, projection *out);

/* Takes a measurement of the projected function. `error` is measured less predicted. */
void tmpc_kalman_update(kalman *k, const projection *p, double error, double noise_variance);

/* One state keeps this share of its value, and gains this variance. */
void tmpc_kalman_fade(kalman *k, int state, double kept, double added_variance);

/* The mean, with the states from `first` up moved at random by `spread` standard deviations. */
void tmpc_kalman_draw(const kalman *k, int first, double spread, uint64_t *seed, double *states);

/* The sizes of a filter's white noise and of its slower disturbance, learned from its errors. */
typedef struct {
    double white_variance, slow_variance, last_score, samples;
} noise_levels;

/* `score` is an error in its predicted standard deviations. */
void tmpc_noise_learn(noise_levels *n, double score, double least_rate);

#endif
