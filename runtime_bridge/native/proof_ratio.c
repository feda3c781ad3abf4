#include "proof_ratio.h"

#include "numeric.h"

#define MEMORY_TRIALS 5000.0 /* older evidence fades, so that a change in the device shows */
#define LEAST_TRIALS 5.0     /* in each arm, counted as by `effective_trials` */
#define MIXTURE_TRIALS 5.0   /* the boundary is tightest at about seven times this */

static void fade(arm_sums *s)
{
    const double kept = 1.0 - 1.0 / MEMORY_TRIALS;
    s->cost *= kept;
    s->forecast *= kept;
    s->cost_cost *= kept * kept;
    s->cost_forecast *= kept * kept;
    s->forecast_forecast *= kept * kept;
}

void tmpc_ratio_add(cost_ratio *r, bool is_stock, double chance, double cost, double forecast)
{
    arm_sums *s = is_stock ? &r->stock : &r->governed;
    fade(&r->governed);
    fade(&r->stock);
    cost /= chance;
    forecast /= chance;
    s->cost += cost;
    s->forecast += forecast;
    s->cost_cost += cost * cost;
    s->cost_forecast += cost * forecast;
    s->forecast_forecast += forecast * forecast;
}

/* Kish's count: as many equal trials would tell as much. */
static double effective_trials(const arm_sums *s)
{
    return s->cost > 0.0 ? square(s->forecast) / s->forecast_forecast : 0.0;
}

/* Of the logarithm of the arm's cost, by the delta method. */
static double log_variance(const arm_sums *s)
{
    double ratio = s->cost / s->forecast, trials = effective_trials(s);
    double errors = s->cost_cost - ratio * (2.0 * s->cost_forecast - ratio * s->forecast_forecast);
    return greater(errors, 0.0) / square(s->cost) * trials / (trials - 1.0);
}

/* In standard errors: Robbins's normal mixture boundary, which holds at all times at once. It is
 * then widened as Student's t widens a normal quantile, since the variance is estimated. */
static double boundary(double trials, double risk)
{
    double spread = log1p(trials / MIXTURE_TRIALS) - 2.0 * log(risk);
    double z_squared = (1.0 + MIXTURE_TRIALS / trials) * spread;
    return sqrt((trials - 1.0) * expm1(z_squared / (trials - 1.5)));
}

ratio_interval tmpc_ratio_interval(const cost_ratio *r, double risk)
{
    const arm_sums *governed = &r->governed, *stock = &r->stock;
    double trials = lesser(effective_trials(governed), effective_trials(stock));
    if (!(trials >= LEAST_TRIALS)) return (ratio_interval){NAN, NAN, NAN};
    double value = governed->cost / governed->forecast / (stock->cost / stock->forecast);
    double reach = boundary(trials, risk) * sqrt(log_variance(governed) + log_variance(stock));
    return (ratio_interval){value, value * exp(-reach), value * exp(reach)};
}
