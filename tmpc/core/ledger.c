/* The debt, and the tube MPC that sets each interval's allowance. Twin: tmpc/twin/ledger.py. */
#include "budget.h"

#define CREDIT_INTERVALS 32.0
#define CREDIT_S 4.0
#define OVERDRAFT_BUDGETS 2.0
#define LIMIT_CYCLES 0.4
#define RESERVE_PER_UNREST 30.0
#define MAX_RESERVE 0.15
#define FULL_RESERVE_BUDGET 0.1
#define SMOOTHING 0.4

void tmpc_ledger_charge(ledger *l, double spent_s, double top_s, bool capped)
{
    l->elapsed_s += spent_s;
    l->token_top_s += top_s;
    if (!l->by_token && !capped) l->debt_s += spent_s - (1.0 + (l->budget - l->reserve)) * top_s;
}

void tmpc_ledger_token(ledger *l, const design *d, double token_s, bool capped)
{
    double top_s = l->token_top_s;
    l->token_top_s = 0.0;
    if (isnan(d->config.max_token_s) || !(token_s > 0.0)) return;
    l->mean_token_top_s += (l->by_token ? 0.2 : 1.0) * (top_s - l->mean_token_top_s);
    if (!(l->mean_token_top_s > 0.0)) return;
    if (!l->by_token) l->debt_s = 0.0;
    l->by_token = true;
    l->budget = clip(d->config.max_token_s / l->mean_token_top_s - 1.0, -0.5, 10.0);
    if (!capped) l->debt_s += token_s - d->config.max_token_s;
    if (l->repaying) l->debt_s = lesser(l->debt_s, CREDIT_S);
}

void tmpc_ledger_close(ledger *l, const design *d, double cycles, double unrest)
{
    if (l->elapsed_s > 0.0) {
        double weight = l->interval_s > 0.0 ? SMOOTHING : 1.0;
        l->interval_s += weight * (l->elapsed_s - l->interval_s);
        l->overhead_share += weight * (l->overhead_s / l->elapsed_s - l->overhead_share);
        l->cycle_s = l->elapsed_s / cycles;
    }
    l->elapsed_s = l->overhead_s = l->limit_s = 0.0;

    double doubt = l->by_token ? 0.0 : clip(RESERVE_PER_UNREST * unrest, 0.0, MAX_RESERVE);
    l->reserve = doubt * l->budget * lesser(l->budget / FULL_RESERVE_BUDGET, 1.0);

    double unit_s = l->budget * l->interval_s, move = -1.0;
    l->repaying = true;
    if (unit_s > 0.0) {
        double overdraft_s = l->by_token ? 0.0 : OVERDRAFT_BUDGETS * l->budget * l->cycle_s;
        double credit_s = l->budget * greater(CREDIT_INTERVALS * l->interval_s, CREDIT_S);
        double richest = d->mpc.state_setpoint + d->mpc.nominal_lower;
        l->limit_s = overdraft_s + LIMIT_CYCLES * l->cycle_s;
        l->debt_s = greater(l->debt_s, -credit_s);
        double state = greater((l->debt_s - overdraft_s) / unit_s, richest);
        l->repaying = design_control(d, state, &move) != TMPC_OK;
    }
    l->allowance = l->repaying ? 0.0 : (l->budget - l->reserve) * (1.0 + move);
}
