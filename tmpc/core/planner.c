/* Chooses the rung for the next block of kernels, and whether to dip in a gap.
 * Twin: tmpc/twin/planner.py. */
#include "budget.h"

#define GRAIN 5.0
#define MAX_BLOCK 2048
#define MIN_INTERVAL_S 0.02
#define MAX_INTERVAL_S 2.0
#define DIP_WITH_TIMER 2.0
#define DIP_WITHOUT_TIMER 12.0
#define OPTIMISM 0.2
#define MIN_SLOPE 0.015
#define SENTINEL_SPACING 64
#define PROBE_SPACING 7.0
#define PROBE_FLOOR 0.01
#define PROBE_DUE 0.3
#define BLOCK_PATIENCE 2.0
#define EXPLORE_SPACING 40
#define ALONE_LATENCY_S 0.04
#define LEASE_AFTER 16
#define LEASE_S 6e-3
#define MAX_LEASE 8.0

bool tmpc_planner_dips(const budget *b, const thermal *t, const kernel *k)
{
    const ledger *l = &b->ledger;
    double latency_s = b->actuator.latency_s;
    if (b->queued) return false;
    if (!t->binding && (l->repaying || l->debt_s > l->limit_s) &&
        l->overhead_share > 0.5 * l->budget)
        return false;
    if (!k || (k->launches == 1 && k->gap_s == 0.0))
        return latency_s < MIN_TIMER_S && l->budget > 0.0 &&
               (b->actuator.measured || b->launches == 1);
    if (k->gap_s == 0.0 || pulsing(b, t)) return false;
    if (b->ticks && latency_s >= MIN_TIMER_S)
        return shortest_gap_s(k) >= DIP_WITH_TIMER * latency_s;
    return k->gap_s >= DIP_WITHOUT_TIMER * latency_s;
}

void tmpc_planner_price(budget *b, thermal *t)
{
    const ladder *l = &b->ladder;
    b->cap_rung = l->count - 1;
    while (b->cap_rung > 0 && l->power[b->cap_rung] > t->cap) b->cap_rung--;
    double threshold = t->cap < 1.0 ? tmpc_market_power_threshold(&b->market, t->cap) : SHELVES;
    t->binding = threshold < b->time_threshold || (b->market.settled.time_s == 0.0 && t->cap < 1.0);
    b->market.threshold = lesser(b->time_threshold, threshold);
}

static void close_interval_if_due(budget *b, const design *d, thermal *t, double now_s)
{
    int64_t launches = b->launches - b->interval_launch;
    double age_s = now_s - b->interval_start_s;
    if (launches < b->cycle ? age_s < MAX_INTERVAL_S
                            : launches < 32 && age_s < MIN_INTERVAL_S && b->ledger.interval_s > 0.0)
        return;
    if (b->longest_recurrence > 0 && launches >= b->cycle) b->cycle = b->longest_recurrence;
    b->longest_recurrence = 0;
    b->conditions.alone = b->cycle == 1 || b->actuator.latency_s >= ALONE_LATENCY_S;
    b->interval_launch = b->launches;
    b->interval_start_s = now_s;
    tmpc_market_settle(&b->market);
    double cycles = b->cycle > 0 ? greater(1.0, (double)launches / b->cycle) : 1.0;
    tmpc_ledger_close(&b->ledger, d, cycles, b->conditions.unrest);
    b->time_threshold =
        tmpc_market_time_threshold(&b->market, b->ledger.allowance - b->ledger.overhead_share);
    if (!b->actuator.measured) {
        if (tmpc_market_costless(&b->market, b->ledger.budget))
            tmpc_audit_recheck(&b->audit, b->ledger.cycle_s);
        if (launches >= b->cycle && age_s >= 0.5) tmpc_audit_reopen(&b->audit);
        tmpc_accounts_audited(b, 0.0);
    }
    tmpc_planner_price(b, t);
}

static void add_kernel(block *sum, const kernel *k, const ladder *l, int top)
{
    double time_s = k->times_s[top];
    for (int rung = top; rung >= 0; rung--) {
        double doubt_s = tmpc_response_doubt(k, l, rung, k->last_rung);
        time_s = greater(time_s, k->times_s[rung]);
        sum->times_s[rung] += time_s;
        sum->hoped_s[rung] += k->times_s[rung] - OPTIMISM * doubt_s;
        if (rung == top) sum->urgency_s += k->since_probe * (doubt_s + PROBE_FLOOR * time_s);
    }
    sum->since_probe_s += k->since_probe * k->times_s[top];
}

static void gather(block *sum, const budget *b, const thermal *t, int32_t slot, double delay_s,
                   double grain_s)
{
    const ladder *l = &b->ladder;
    int top = b->actuator.ceiling;
    for (const kernel *k = table_at(&b->table, slot); k && k->samples > 0;
         k = table_at(&b->table, k->next)) {
        bool dips = tmpc_planner_dips(b, t, k);
        double gap_s = b->queued ? greater(b->mean_gap_s, 0.0) : k->gap_s;
        if (sum->kernels++ == 0) sum->alarmed = k->alarms != b->conditions.alarms;
        if (sum->span_s < grain_s || dips || b->queued) sum->launches = sum->kernels;
        sum->span_s += k->times_s[k->last_rung] + gap_s;
        if (sum->span_s > delay_s || dips || sum->kernels > MAX_BLOCK / 2) {
            add_kernel(sum, k, l, top);
            *(dips ? &sum->dipped_s : &sum->stall_s) += gap_s;
        }
        bool enough = sum->span_s >= grain_s + delay_s && (!b->queued || sum->kernels >= b->cycle);
        if (dips || enough || sum->kernels == MAX_BLOCK) break;
    }
    sum->hoped_s[top] = greater(sum->hoped_s[top], 0.5 * sum->times_s[top]);
    for (int i = top - 1; i >= 0; i--) {
        double step_s = MIN_SLOPE * sum->times_s[top] * (l->stretch[i] - l->stretch[i + 1]);
        sum->hoped_s[i] = greater(sum->hoped_s[i], sum->hoped_s[i + 1] * (1.0 + 1e-9) + step_s);
    }
}

static bool probe_is_due(const budget *b, const block *sum, int rung)
{
    int top = b->actuator.ceiling;
    double top_s = sum->times_s[top], weight = b->block_weight;
    bool sentinel = sum->kernels == 1 && rung < top && weight < LIGHT;
    if (sum->alarmed || (sentinel && b->launches >= b->sentinel_launch))
        return sum->since_probe_s >= 2.0 * top_s;
    double due = PROBE_DUE * (1.0 + 0.5 * b->market.dither);
    if (sum->kernels > 1 && !b->conditions.alone) due *= BLOCK_PATIENCE;
    return sum->since_probe_s >= PROBE_SPACING * top_s && sum->urgency_s * weight >= due * top_s;
}

static int choose(budget *b, const design *d, const thermal *t, const block *sum, bool explore)
{
    int top = b->actuator.ceiling;
    int rung = tmpc_market_choose(&b->market, &b->ladder, sum, top, d->config.stall_power_ratio);
    bool probe = probe_is_due(b, sum, rung);
    if (probe) {
        double spacing = (0.5 + b->market.dither) * greater(b->cycle, SENTINEL_SPACING);
        b->sentinel_launch = b->launches + (int64_t)spacing;
    }
    if (explore && sum->kernels == 1 && rung > 0 && b->ledger.allowance > 0.0) rung--;
    if (!t->binding) return probe || b->conditions.jumped ? top : rung;
    if (b->market.settled.time_s == 0.0) return b->cap_rung < top ? b->cap_rung : top;
    return probe && !sum->alarmed && b->market.threshold > 0.0 && sum->span_s < MIN_INTERVAL_S
               ? top
               : rung;
}

void tmpc_planner_plan(budget *b, const design *d, thermal *t, int32_t slot, double now_s,
                       bool ahead)
{
    close_interval_if_due(b, d, t, now_s);
    kernel *first = table_at(&b->table, slot);
    bool steady = !(b->ledger.repaying || b->conditions.jumped || t->cap < 1.0 || pulsing(b, t));
    if (first && first->lease > 0 && steady) {
        first->lease--;
        first->leased++;
        b->block_rung = first->chosen_rung;
        b->block_left = 1;
        return;
    }

    if (pulsing(b, t))
        tmpc_accounts_audited(
            b, tmpc_audit_next_arm(&b->audit, &b->conditions, &b->ledger, b->cycle, now_s));
    bool pulse = pulsing(b, t);
    int top = b->actuator.ceiling;
    double latency_s = b->actuator.latency_s, cycle_s = b->ledger.cycle_s;
    double grain_s = pulse && !b->audit.trial.fine ? 2.0 * latency_s + 4e-3 : GRAIN * latency_s;
    block sum = {.weight = first ? 1 + first->leased : 1};
    if (first) first->lease = first->leased = 0;
    gather(&sum, b, t, slot, ahead || pulse ? 0.0 : latency_s, grain_s);
    b->block_weight = sum.span_s < cycle_s ? sqrt(sum.span_s / cycle_s) : 1.0;
    b->block_left = sum.launches > 0 ? sum.launches : 1;

    bool explore = first && first->samples % EXPLORE_SPACING == 0;
    if (sum.times_s[top] == 0.0) b->block_rung = b->cap_rung < top ? b->cap_rung : top;
    else if (pulse)
        b->block_rung = tmpc_audit_rung(&b->audit, &b->ladder, top, sum.span_s, cycle_s);
    else b->block_rung = choose(b, d, t, &sum, explore);
    if (sum.kernels == 1 && steady && first->samples > LEASE_AFTER && !explore) {
        bool probing = b->block_rung == top && first->last_rung < top;
        double longest = probing ? 0.0 : lesser(MAX_LEASE, LEASE_S / sum.span_s);
        first->lease = (int)(b->market.dither * longest);
    }
}
