#include "budget.h"

#define MEAN_WEIGHT 0.3
#define MOST_TOKEN_DEBT_S 4.0 /* a floor that is out of reach must not pile up debt for ever */

void tmpc_budget_init(budget *b, double slowdown)
{
    *b = (budget){.slowdown = slowdown, .repaying = true};
}

void tmpc_budget_token(budget *b, const design *d, double token_s, bool capped)
{
    double max_token_s = d->config.max_token_s, top_s = b->total_top_s - b->token_top_s;
    b->token_top_s = b->total_top_s;
    if (!(max_token_s > 0.0 && token_s > 0.0 && top_s > 0.0)) return;
    if (!b->by_token) b->by_token = true, b->debt_s = 0.0, b->mean_token_top_s = top_s;
    b->mean_token_top_s += MEAN_WEIGHT * (top_s - b->mean_token_top_s);
    b->slowdown = clip(max_token_s / b->mean_token_top_s - 1.0, 0.0, 10.0);
    if (!capped) b->debt_s = lesser(b->debt_s + token_s - max_token_s, MOST_TOKEN_DEBT_S);
}

void tmpc_budget_decide(budget *b, const design *d, double shortest_s, double overdraft,
                        double margin_s)
{
    const tuning *t = &d->tuning;
    if (b->total_top_s > b->decided_top_s) {
        double share = lesser(b->overhead_s / (b->total_top_s - b->decided_top_s), 1.0);
        b->overhead_share += MEAN_WEIGHT * (share - b->overhead_share);
    }
    b->overhead_s = 0.0;
    b->decided_top_s = b->total_top_s;

    /* Short at first, so that a short run keeps its budget too. Later it is long, so that the noise
     * of the estimates does not shake the allowance, which would cost energy. */
    double grown_s = b->by_token ? 0.0 : lesser(b->total_top_s / t->intervals, t->interval_s);
    double unit_s = b->slowdown * greater(shortest_s, grown_s), move = -1.0;
    b->bound_s = b->by_token ? 0.0 : overdraft * unit_s - margin_s;
    b->repaying = true;
    if (unit_s > 0.0) {
        /* Credit is capped, so that a long fast spell cannot buy a long slow one. */
        b->debt_s = greater(b->debt_s, b->bound_s - t->most_credit * unit_s);
        double richest = d->mpc.state_setpoint + d->mpc.nominal_lower;
        double state = greater((b->debt_s - b->bound_s) / unit_s, richest);
        b->repaying = tmpc_design_control(d, state, &move) != TMPC_OK;
    }
    b->allowance = b->slowdown * (1.0 + lesser(move, t->most_spending));
}
