/* Turns finished kernels and gaps into learning and debt. Twin: tmpc/twin/accounts.py. */
#include "budget.h"

#define SETTLED_SHARE 0.15
#define MAX_FIRST_GAP_S 0.25
#define CLOCK_JUMP_S 5.0
#define LOST_SIGMAS 0.8
#define UNSETTLED_SIGMAS 0.4

void tmpc_accounts_unlearn(budget *b)
{
    for (int32_t slot = 0; slot < b->table.used; slot++) {
        kernel *k = table_at(&b->table, slot);
        k->samples = k->lease = 0;
    }
    b->market.filling = b->market.settled = (offers){0};
    b->block_left = 0;
}

void tmpc_accounts_audited(budget *b, double lost_s)
{
    if (!b->ledger.by_token) b->ledger.debt_s += lost_s;
    if (b->audit.trial.latency_s > b->actuator.latency_s) tmpc_accounts_unlearn(b);
    b->actuator.latency_s = b->audit.trial.latency_s;
}

static bool was_no_kernel(budget *b, kernel *k, double duration_s)
{
    if (!b->tokens_only)
        return duration_s > CLOCK_JUMP_S && duration_s > 100.0 * k->times_s[k->last_rung];
    if (k->jumped || duration_s <= 8.0 * k->times_s[k->last_rung]) return false;
    k->jumped = b->conditions.jumped = true;
    return true;
}

/* The top-level time to credit, or NaN if the launch is to be learned from as usual. */
static double audited_top_s(budget *b, kernel *k, exposure e, double duration_s, bool settled)
{
    const trial *t = &b->audit.trial;
    int top = b->actuator.ceiling;
    double expected_s = k->times_s[top];
    if (duration_s > 3.0 * k->times_s[0] || duration_s < 0.4 * expected_s) return NAN;
    if (t->arm == ARM_SOAK) return lesser(expected_s, 1.03 * duration_s);
    if (t->arm == ARM_DRAIN) return lesser(expected_s, duration_s);
    tmpc_audit_pulse(&b->audit, e.rung < top, duration_s, expected_s, settled);
    bool resting = t->arm == ARM_CONTROL && (t->pulses == 0 || !t->fine);
    return resting && e.rung == top ? NAN : duration_s;
}

static double learn(budget *b, kernel *k, int rung, double duration_s, bool paired)
{
    double expected_s = k->samples > 0 && rung == k->last_rung ? k->times_s[rung] : 0.0;
    double top_s = tmpc_response_learn(k, &b->ladder, &b->conditions, rung, b->actuator.ceiling,
                                       duration_s, b->block_weight);
    if (paired) tmpc_accounts_audited(b, tmpc_audit_carry(&b->audit, duration_s, expected_s));
    return top_s;
}

void tmpc_accounts_kernel(budget *b, const design *d, const thermal *t, kernel *k, double start_s,
                          double end_s)
{
    const ladder *l = &b->ladder;
    double duration_s = end_s - start_s, top_s = NAN, lost_s = 0.0;
    bool known = k && k->samples > 0, paired = b->audit.trial.paired && !b->actuator.measured;
    b->audit.trial.paired = false;
    if (!(duration_s > 1e-9) || (known && was_no_kernel(b, k, duration_s))) return;

    exposure e = tmpc_actuator_exposure(&b->actuator, start_s, end_s);
    bool settled = e.unsettled_s <= SETTLED_SHARE * duration_s;
    if (known && pulsing(b, t)) top_s = audited_top_s(b, k, e, duration_s, settled);
    if (isnan(top_s)) {
        if (e.slowest < e.rung) {
            const kernel *basis = e.unsettled_s < 0.002 * duration_s ? NULL : k;
            lost_s = e.unsettled_s *
                     (1.0 - tmpc_response_speed(basis, l, e.slowest, e.rung, LOST_SIGMAS));
        }
        if (k && settled) top_s = learn(b, k, e.rung, duration_s - lost_s, paired);
        else
            top_s = (duration_s - lost_s) *
                    tmpc_response_speed(k, l, e.rung, b->actuator.ceiling, UNSETTLED_SIGMAS);
    }
    double hook_s = lesser(d->config.hook_cost_s, duration_s);
    b->ledger.overhead_s += lost_s + hook_s;
    bool capped = t->binding || (!known && b->cap_rung < b->actuator.ceiling);
    tmpc_ledger_charge(&b->ledger, duration_s, top_s - hook_s, capped);
}

bool tmpc_accounts_gap(budget *b, const thermal *t, kernel *k, double gap_s)
{
    if (!(gap_s >= 0.0)) return false;
    double usual_s = k ? k->gap_s : 0.0, limit_s = greater(4.0 * usual_s, IDLE_S);
    double credited_s = gap_s > limit_s ? usual_s : gap_s;
    tmpc_ledger_charge(&b->ledger, credited_s, credited_s, t->binding);
    if (!k) return false;
    bool idle = gap_s > limit_s && usual_s > 0.0;
    gap_s = lesser(gap_s, usual_s > 0.0 ? limit_s : MAX_FIRST_GAP_S);
    if (k->gap_s == 0.0) k->gap_s = gap_s, k->gap_spread_s = 0.1 * gap_s;
    k->gap_spread_s += 0.2 * (fabs(gap_s - k->gap_s) - k->gap_spread_s);
    k->gap_s += 0.3 * (gap_s - k->gap_s);
    return idle;
}

void tmpc_accounts_frontier(budget *b, const thermal *t, double start_s, double end_s)
{
    if (end_s - start_s > CLOCK_JUMP_S) return;
    if (!(b->frontier_s < end_s + CLOCK_JUMP_S)) b->frontier_s = start_s;
    double gap_s = greater(0.0, end_s - b->frontier_s) - (end_s - start_s);
    b->frontier_s = greater(b->frontier_s, end_s);
    if (gap_s > greater(IDLE_S, 2.0 * b->ledger.interval_s)) gap_s = 0.0;
    tmpc_ledger_charge(&b->ledger, gap_s, gap_s, t->binding);
    b->mean_gap_s += (gap_s - b->mean_gap_s) / (4.0 * b->cycle + 64.0);
}
