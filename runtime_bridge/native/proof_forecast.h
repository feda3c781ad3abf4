/* Forecasts a trial's time or energy from the work in it, so that unlike requests can be compared.
 * Each model's cost is linear in its work, and recursive least squares learns the prices. */
#ifndef TMPC_PROOF_FORECAST_H
#define TMPC_PROOF_FORECAST_H

#include "tmpc.h"

#define PROOF_MODELS 8 /* beyond these, the one unused for longest is forgotten */

/* Each is in units that cost roughly as much as a decode step. */
enum {
    WORK_REQUESTS,
    WORK_PREFILL_STEPS,
    WORK_PREFILL_TOKENS,
    WORK_PREFILL_CONTEXT,
    WORK_DECODE_STEPS,
    WORK_DECODE_TOKENS,
    WORK_DECODE_CONTEXT,
    WORK_KINDS
};

typedef struct {
    double amounts[PROOF_MODELS][WORK_KINDS];
} trial_work;

typedef struct {
    double prices[WORK_KINDS], covariance[WORK_KINDS][WORK_KINDS];
} work_prices;

void tmpc_work_add_step(double *amounts, tmpc_phase phase, double tokens, double context);
void tmpc_prices_init(work_prices *prices);

/* These take the prices of all PROOF_MODELS. The forecast is NaN for work unlike any so far. */
double tmpc_forecast(const work_prices *models, const trial_work *work);
void tmpc_forecast_learn(work_prices *models, const trial_work *work, double cost);
void tmpc_forecast_forget(work_prices *models, const trial_work *work);

#endif
