/* The "tmpc" law's answer to each event. Twin: tmpc/twin/budget.py. */
#include "budget.h"

#define STALE_TOKENS 8
#define MAX_STRANGERS 2
#define RIDE_LATENCY_S 5e-4
#define TOKEN_ID UINT64_C(0xFFFFFFFFFFFFFFFF)

size_t tmpc_budget_storage(const tmpc_config *config)
{
    int rungs = config->level_count < MAX_RUNGS ? (int)config->level_count : MAX_RUNGS;
    return tmpc_table_size((int)config->kernel_capacity, rungs);
}

void tmpc_budget_init(budget *b, const design *d)
{
    tmpc_response_init(&b->ladder, &b->conditions, d);
    tmpc_table_init(&b->table, (int)d->config.kernel_capacity, b->ladder.count);
    tmpc_audit_init(&b->audit, d->config.switch_latency_s);
    tmpc_actuator_init(&b->actuator, &b->ladder, b->audit.trial.latency_s);
    b->market.floor = b->ladder.power[0] + d->config.base_power;
    b->market.threshold = b->time_threshold = SHELVES;
    b->ledger.budget = d->config.max_slowdown;
    b->ledger.repaying = b->ticks = true;
    b->block_rung = b->cap_rung = b->ladder.count - 1;
    b->interval_start_s = b->decode_from_s = -INFINITY;
    b->slot = NONE;
    tmpc_budget_forget_times(b);
}

void tmpc_budget_forget_times(budget *b)
{
    b->kernel_start_s = b->kernel_end_s = b->token_end_s = b->deadline_s = b->frontier_s = NAN;
}

static void request(budget *b, double now_s, int rung)
{
    tmpc_actuator_request(&b->actuator, &b->ladder, now_s, rung);
}

static void begin_request(budget *b)
{
    b->prefill = b->longest_token > 0;
    if (b->prefill) b->decode_from_s = INFINITY;
    b->request_launch = b->launches;
    b->token_end_s = NAN;
    b->strangers = MAX_STRANGERS;
    b->block_left = 0;
}

static int32_t launch(budget *b, uint64_t id)
{
    int32_t slot = b->prefill ? NONE : tmpc_table_find(&b->table, id);
    if (slot == NONE && !b->prefill) slot = tmpc_table_add(&b->table, id, b->launches);
    b->launches++;
    kernel *k = table_at(&b->table, slot);
    if (!k) return NONE;
    int64_t recurrence = b->launches - k->last_launch;
    int64_t longest = b->longest_token > 0 ? b->longest_token : 2 * (int64_t)b->table.capacity;
    bool recurs = k->last_launch > b->request_launch;
    if (recurs && recurrence <= longest) {
        if (recurrence > b->longest_recurrence) b->longest_recurrence = (int32_t)recurrence;
        if (recurrence > b->cycle) b->cycle = (int32_t)recurrence;
        k->share = (double)recurrence / b->cycle;
    }
    k->last_launch = b->launches;
    k->launches++;
    bool stale = b->longest_token > 0 ? recurrence > STALE_TOKENS * longest : !recurs;
    return stale && k->launches > 1 ? NONE : slot;
}

static bool overdrawn(const budget *b, const thermal *t)
{
    double in_flight_s = b->actuator.latency_s * (1.0 - b->ladder.clock[b->block_rung]);
    return b->ledger.debt_s + in_flight_s > b->ledger.limit_s && !t->binding && !pulsing(b, t);
}

static void start(budget *b, const design *d, thermal *t, uint64_t id, double now_s)
{
    kernel *previous = table_at(&b->table, b->slot);
    if (!b->queued && b->in_kernel)
        tmpc_accounts_kernel(b, d, t, previous, b->kernel_start_s, now_s);
    else if (!b->queued && tmpc_accounts_gap(b, t, previous, now_s - b->kernel_end_s))
        begin_request(b);
    if (now_s > b->deadline_s + 0.5 * b->actuator.latency_s) b->ticks = false;
    b->deadline_s = NAN;
    b->starts_s[b->launches & (STARTS - 1)] = b->kernel_start_s = now_s;
    b->slot = launch(b, id);
    b->in_kernel = true;
    if (previous && b->slot != NONE) previous->next = b->slot;

    kernel *k = table_at(&b->table, b->slot);
    int top = b->actuator.ceiling;
    if (k && k->samples > 0) b->strangers = 0;
    else if (b->strangers <= MAX_STRANGERS) b->strangers++;
    bool rides = b->strangers > 0 && b->strangers <= MAX_STRANGERS && !b->tokens_only &&
                 b->actuator.latency_s >= RIDE_LATENCY_S;
    bool lost = b->strangers > 0 || (b->conditions.jumped && b->block_rung < top);
    if (rides) b->block_left += b->block_left == 0;
    else if (lost || b->block_left == 0) tmpc_planner_plan(b, d, t, b->slot, now_s, false);
    b->block_left--;
    if (overdrawn(b, t)) b->block_rung = top;
    request(b, now_s, b->block_rung);
    if (!k) return;
    k->chosen_rung = b->block_rung;
    k->since_probe = b->block_rung < top ? k->since_probe + 1.0 : 0.0;
}

void tmpc_budget_start(budget *b, const design *d, thermal *t, uint64_t id, double now_s)
{
    if (b->tokens_only) b->kernel_start_s = NAN;
    b->tokens_only = false;
    start(b, d, t, id, now_s);
}

void tmpc_budget_end(budget *b, const design *d, thermal *t, double now_s)
{
    if (!b->in_kernel || b->tokens_only) return;
    kernel *k = table_at(&b->table, b->slot);
    if (!b->queued) tmpc_accounts_kernel(b, d, t, k, b->kernel_start_s, now_s);
    b->in_kernel = false;
    b->kernel_end_s = now_s;
    if (!tmpc_planner_dips(b, t, k)) return;
    b->block_left = 0;
    if (!b->actuator.measured && !t->binding && tmpc_audit_skips_dip(&b->audit)) {
        request(b, now_s, b->actuator.ceiling);
        return;
    }
    request(b, now_s, 0);
    if (!k || b->actuator.latency_s < MIN_TIMER_S) return;
    double wait_s = shortest_gap_s(k) - b->actuator.latency_s;
    if (wait_s > 0.0) b->deadline_s = now_s + wait_s;
}

void tmpc_budget_tick(budget *b, const design *d, thermal *t, double now_s)
{
    if (!(now_s >= b->deadline_s - 1e-6)) return;
    b->deadline_s = NAN;
    b->ticks = true;
    tmpc_planner_plan(b, d, t, table_at(&b->table, b->slot)->next, now_s, true);
    request(b, now_s, b->block_rung);
}

void tmpc_budget_token(budget *b, const design *d, thermal *t, double now_s)
{
    if (b->launches == 0) b->tokens_only = true;
    if (b->prefill) b->decode_from_s = now_s;
    b->prefill = false;
    if (b->tokens_only) start(b, d, t, TOKEN_ID, now_s);
    double token_s = now_s - b->token_end_s;
    bool idled = !b->queued && token_s > 2.0 * b->ledger.token_top_s / b->ladder.clock[0] + IDLE_S;
    tmpc_ledger_token(&b->ledger, d, idled ? NAN : token_s, t->binding);
    b->token_end_s = now_s;
    int64_t launches = b->launches - b->token_launch;
    if (launches > b->longest_token && launches <= TMPC_MAX_KERNELS) b->longest_token = launches;
    b->token_launch = b->launches;
}

void tmpc_budget_idle(budget *b, const design *d, thermal *t, double now_s)
{
    tmpc_budget_end(b, d, t, now_s);
    tmpc_budget_forget_times(b);
    b->in_kernel = false;
    b->slot = NONE;
    begin_request(b);
    const ledger *l = &b->ledger;
    bool may_sleep =
        !b->tokens_only && l->budget > 0.0 && l->debt_s + b->actuator.latency_s <= l->limit_s;
    request(b, now_s, may_sleep ? 0 : b->cap_rung);
}

static bool hooked_at(const budget *b, double start_s, double tolerance_s)
{
    int64_t low = b->launches > STARTS ? b->launches - STARTS : 0, high = b->launches - 1;
    if (low > 0 && start_s < b->starts_s[low & (STARTS - 1)]) return true;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (b->starts_s[middle & (STARTS - 1)] < start_s - tolerance_s) low = middle + 1;
        else high = middle;
    }
    return fabs(b->starts_s[low & (STARTS - 1)] - start_s) <= tolerance_s;
}

void tmpc_budget_observe(budget *b, const design *d, thermal *t, uint64_t id, double start_s,
                         double end_s)
{
    if (b->tokens_only || b->launches == 0) return;
    kernel *k = table_at(&b->table, tmpc_table_find(&b->table, id));
    if (start_s < b->decode_from_s) k = NULL;
    if (!b->queued) {
        double duration_s = end_s - start_s;
        bool alike = !k || k->samples == 0 || duration_s < 4.0 * k->times_s[0];
        bool agrees = alike && hooked_at(b, start_s, 0.1 * duration_s + 2e-5);
        b->mismatch += 0.1 * (!agrees - b->mismatch);
        if (b->mismatch < 0.5) return;
        b->queued = true;
        b->ledger.debt_s = greater(b->ledger.debt_s, 0.0);
        b->ledger.elapsed_s = 0.0;
        b->deadline_s = NAN;
        tmpc_accounts_unlearn(b);
    }
    tmpc_accounts_kernel(b, d, t, k, start_s, end_s);
    tmpc_accounts_frontier(b, t, start_s, end_s);
}
