/* One phase's debt, and the tube MPC that turns it into an allowance of slowdown.
 *
 * The debt is the time spent beyond (1 + budget) times the top's. The MPC's interval is a span of
 * top-level time, so an allowance of budget x (1 + u) moves the debt by exactly u intervals'
 * budgets: x+ = x + u + w. docs/derivation.md has the rest. */
#ifndef TMPC_BUDGET_H
#define TMPC_BUDGET_H

#include "design.h"

typedef struct {
    double slowdown;       /* the budget itself */
    double debt_s;         /* negative is credit */
    double bound_s;        /* on the debt, in the MPC's problem */
    double allowance;      /* the MPC's input, as a slowdown */
    double overhead_share; /* of the time, that governing itself costs; the allowance includes it */
    bool repaying;         /* the QP is infeasible, and the top level is the backup */

    /* Private */
    double total_top_s, decided_top_s, overhead_s, token_top_s, mean_token_top_s;
    bool by_token;
} budget;

void tmpc_budget_init(budget *b, double slowdown);

/* Work took `spent_s`, and would have taken `top_s` at the top. While the temperature limit has it
 * `capped`, the debt stands still. */
static inline void budget_charge(budget *b, double spent_s, double top_s, bool capped)
{
    b->total_top_s += top_s;
    if (!b->by_token && !capped) b->debt_s += spent_s - (1.0 + b->slowdown) * top_s;
}

/* Earlier work would have taken this much longer at the top than it was credited with. */
static inline void budget_revise(budget *b, double top_s)
{
    if (!b->by_token) b->debt_s -= (1.0 + b->slowdown) * top_s;
}

/* Part of the time that is credited was the governor's own doing. */
static inline void budget_overhead(budget *b, double overhead_s, bool capped)
{
    b->overhead_s += overhead_s;
    budget_charge(b, 0.0, -overhead_s, capped);
}

/* Under a floor on tokens per second the debt is exact, and the budget is what the floor leaves. */
void tmpc_budget_token(budget *b, const design *d, double token_s, bool capped);

/* Sets the allowance. An interval is at least `shortest_s`. The debt's bound is `overdraft`
 * intervals' budgets, less `margin_s`. */
void tmpc_budget_decide(budget *b, const design *d, double shortest_s, double overdraft,
                        double margin_s);

#endif
