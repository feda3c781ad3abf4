/* What work costs when governed over what it costs under the stock governor, with an interval.
 *
 * Each arm's cost is the sum of its trials' costs over the sum of their forecasts. A trial weighs
 * the inverse of the chance that it had of its arm, so both arms stand for the same traffic however
 * the stock share, the load and the governor change. A poor forecast only widens the interval. */
#ifndef TMPC_PROOF_RATIO_H
#define TMPC_PROOF_RATIO_H

#include <stdbool.h>

/* Sums over trials of the weighted cost, the weighted forecast, and their products. */
typedef struct {
    double cost, forecast, cost_cost, cost_forecast, forecast_forecast;
} arm_sums;

typedef struct {
    arm_sums governed, stock;
} cost_ratio;

/* All NaN while it is not known. */
typedef struct {
    double value, low, high;
} ratio_interval;

void tmpc_ratio_add(cost_ratio *r, bool is_stock, double chance, double cost, double forecast);

/* `risk` is the chance that the interval ever misses, however often it is looked at. */
ratio_interval tmpc_ratio_interval(const cost_ratio *r, double risk);

#endif
