#include "proof_forecast.h"

#include "numeric.h"

#define PREFILL_TOKENS 32.0 /* these three make a unit of work */
#define BATCH_TOKENS 8.0
#define CONTEXT_TOKENS 4000.0
#define MOST_TOKENS 1e8

/* Variances are in units of a long trial's, which is about (5%)^2. So no scale is assumed. */
#define SCALE_VARIANCE 1e8 /* at first, of all of a model's prices together */
#define PRICE_VARIANCE 400.0
#define SCALE_DRIFT 0.005 /* in each trial */
#define PRICE_DRIFT 0.005
#define SHORT_TRIAL 20.0 /* this little work doubles the variance */
#define MOST_DOUBT 9.0

typedef struct {
    double size, mean, doubt;                     /* the latter two are for a unit of work */
    double covariances[PROOF_MODELS][WORK_KINDS]; /* of each price with the mean */
} outlook;

static double count_or(double count, double unknown)
{
    return count >= 0.0 ? lesser(count, MOST_TOKENS) : unknown;
}

void tmpc_work_add_step(double *amounts, tmpc_phase phase, double tokens, double context)
{
    tokens = greater(count_or(tokens, 1.0), 1.0);
    context = count_or(context, 0.0);
    if (phase == TMPC_PREFILL) {
        double units = tokens / PREFILL_TOKENS;
        amounts[WORK_PREFILL_STEPS] += 1.0;
        amounts[WORK_PREFILL_TOKENS] += units;
        amounts[WORK_PREFILL_CONTEXT] += units * (context + tokens / 2.0) / CONTEXT_TOKENS;
    } else {
        amounts[WORK_DECODE_STEPS] += 1.0;
        amounts[WORK_DECODE_TOKENS] += (tokens - 1.0) / BATCH_TOKENS;
        amounts[WORK_DECODE_CONTEXT] += context / CONTEXT_TOKENS;
    }
}

static void add_doubt(work_prices *p, double of_scale, double of_each)
{
    for (int i = 0; i < WORK_KINDS; i++)
        for (int j = 0; j < WORK_KINDS; j++) p->covariance[i][j] += of_scale + (i == j) * of_each;
}

void tmpc_prices_init(work_prices *prices)
{
    *prices = (work_prices){0};
    add_doubt(prices, SCALE_VARIANCE, PRICE_VARIANCE);
}

static outlook look(const work_prices *models, const trial_work *work)
{
    outlook o = {0};
    for (int m = 0; m < PROOF_MODELS; m++)
        for (int i = 0; i < WORK_KINDS; i++) o.size += work->amounts[m][i];
    for (int m = 0; m < PROOF_MODELS; m++) {
        const double *amounts = work->amounts[m];
        for (int i = 0; i < WORK_KINDS; i++) {
            for (int j = 0; j < WORK_KINDS; j++)
                o.covariances[m][i] += models[m].covariance[i][j] * amounts[j] / o.size;
            o.mean += models[m].prices[i] * amounts[i] / o.size;
            o.doubt += o.covariances[m][i] * amounts[i] / o.size;
        }
    }
    return o;
}

double tmpc_forecast(const work_prices *models, const trial_work *work)
{
    outlook o = look(models, work);
    return o.doubt < MOST_DOUBT && o.mean > 0.0 ? o.mean * o.size : NAN;
}

static bool took_part(const trial_work *work, int model)
{
    return work->amounts[model][WORK_PREFILL_STEPS] + work->amounts[model][WORK_DECODE_STEPS] > 0.0;
}

void tmpc_forecast_forget(work_prices *models, const trial_work *work)
{
    for (int m = 0; m < PROOF_MODELS; m++)
        if (took_part(work, m)) tmpc_prices_init(&models[m]);
}

/* Models that share a trial share its error, but their prices are taken to stay independent. */
void tmpc_forecast_learn(work_prices *models, const trial_work *work, double cost)
{
    outlook o = look(models, work);
    double variance = o.doubt + 1.0 + SHORT_TRIAL / o.size, error = cost / o.size - o.mean;
    if (!isfinite(error)) return;
    for (int m = 0; m < PROOF_MODELS; m++) {
        const double *c = o.covariances[m];
        if (!took_part(work, m)) continue;
        for (int i = 0; i < WORK_KINDS; i++) {
            models[m].prices[i] += c[i] * error / variance;
            for (int j = 0; j < WORK_KINDS; j++)
                models[m].covariance[i][j] -= c[i] * c[j] / variance;
        }
        add_doubt(&models[m], SCALE_DRIFT, PRICE_DRIFT);
    }
}
