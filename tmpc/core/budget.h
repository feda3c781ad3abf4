/* The parts of the "tmpc" law. It chooses among at most MAX_RUNGS levels, called rungs. */
#ifndef TMPC_BUDGET_H
#define TMPC_BUDGET_H

#include "internal.h"

#define MAX_RUNGS TMPC_MAX_RUNGS
#define LIGHT 0.35
#define NONE (-1)

/* table.c: kernels by id, in fixed memory */
typedef struct {
    uint64_t id;
    int64_t last_launch, launches, samples;
    int32_t chain, next; /* in its hash bucket; in the order of launch */
    int32_t chosen_rung, last_rung, lease, leased, skipped, alarms;
    bool jumped;
    double share, speed, unprobed, since_probe, gap_s, gap_spread_s;
    double times_s[]; /* [rungs], then carry[rungs], then covariance[rungs][rungs] */
} kernel;

static inline double shortest_gap_s(const kernel *k) { return k->gap_s - 2.0 * k->gap_spread_s; }

typedef struct {
    int32_t capacity, used, hand;
    uint32_t bucket_mask;
    size_t stride;
} table; /* its kernels and buckets follow it in memory */

static inline kernel *storage_at(const table *t, int32_t slot)
{
    return (kernel *)((const char *)(t + 1) + (size_t)slot * t->stride);
}

static inline kernel *table_at(const table *t, int32_t slot)
{
    return slot == NONE ? NULL : storage_at(t, slot);
}

size_t tmpc_table_size(int capacity, int rungs);
void tmpc_table_init(table *t, int capacity, int rungs);
int32_t tmpc_table_find(const table *t, uint64_t id);
int32_t tmpc_table_add(table *t, uint64_t id, int64_t launch);

/* response.c: each kernel's time at each rung, by a Kalman filter */
typedef struct {
    int count;
    int level[MAX_RUNGS];
    double clock[MAX_RUNGS], power[MAX_RUNGS], stretch[MAX_RUNGS], prior[MAX_RUNGS];
    double prior_covariance[MAX_RUNGS * MAX_RUNGS];
} ladder;

typedef struct {
    double noise, drift, shape_drift, last_error, bias, unrest;
    int32_t samples, alarms;
    bool jumped, alone;
} conditions;

void tmpc_response_init(ladder *l, conditions *c, const design *d);
double tmpc_response_doubt(const kernel *k, const ladder *l, int rung, int given);
double tmpc_response_speed(const kernel *k, const ladder *l, int rung, int top, double sigmas);
double tmpc_response_learn(kernel *k, const ladder *l, conditions *c, int rung, int top,
                           double duration_s, double weight);

/* market.c: one price on time shares an allowance among the kernels */
#define SHELVES 64
#define FLOOR_SHELF 24

typedef struct {
    double time_s, energy, extra_s[SHELVES], extra_energy[SHELVES];
} offers;

typedef struct {
    offers filling, settled;
    double floor, threshold, dither;
} market;

typedef struct {
    double times_s[MAX_RUNGS], hoped_s[MAX_RUNGS];
    double weight, stall_s, dipped_s, span_s, urgency_s, since_probe_s;
    int kernels, launches;
    bool alarmed;
} block;

int tmpc_market_choose(market *m, const ladder *l, const block *b, int top, double stall_ratio);
void tmpc_market_settle(market *m);
bool tmpc_market_costless(const market *m, double share);
double tmpc_market_time_threshold(const market *m, double extra_share);
double tmpc_market_power_threshold(const market *m, double power_cap);

/* actuator.c: which rung was in force when, and how long a request takes */
#define CHANGES 1024

typedef struct {
    double time_s;
    int32_t level, rung;
} change;

typedef struct {
    change changes[CHANGES];
    int64_t count, confirmed;
    double latency_s, last_latency_s;
    int level, reported_level, floor, ceiling;
    bool measured;
} actuator;

typedef struct {
    int rung, slowest;
    double unsettled_s;
} exposure;

void tmpc_actuator_init(actuator *a, const ladder *l, double latency_s);
void tmpc_actuator_request(actuator *a, const ladder *l, double now_s, int rung);
void tmpc_actuator_report(actuator *a, const ladder *l, double time_s, int level, bool timed);
exposure tmpc_actuator_exposure(const actuator *a, double start_s, double end_s);

/* ledger.c: the debt, and the tube MPC that sets each interval's allowance */
typedef struct {
    double debt_s, budget, reserve, allowance, limit_s;
    double interval_s, cycle_s, overhead_share, elapsed_s, overhead_s, token_top_s,
        mean_token_top_s;
    bool by_token, repaying;
} ledger;

void tmpc_ledger_charge(ledger *l, double spent_s, double top_s, bool capped);
void tmpc_ledger_token(ledger *l, const design *d, double token_s, bool capped);
void tmpc_ledger_close(ledger *l, const design *d, double cycles, double unrest);

/* audit.c: where nothing reports the clock, test the assumed latency against the kernels */
enum { STAGE_PULSES, STAGE_CARRY, STAGE_TRUSTED };
enum { ARM_CONTROL, ARM_LOW, ARM_AFTER, ARM_SOAK, ARM_DRAIN };

typedef struct {
    int32_t count;
    double sum, squares;
} tally;

typedef struct {
    double latency_s;
    int32_t stage, arm, pulses, score, dull, wait, agreed, doubted, extended;
    bool fine, retried, long_pulse, stirred, skipped, paired;
    double until_s, soak_limit_s, own, carry, unpaid_s, worst_s, spent_s, expected_s;
    tally before, low, current;
} trial;

typedef struct {
    trial trial;
    uint32_t random;
    int32_t retries, patience, waited;
    bool may_soak, rechecked;
    double retry_s, soak_scale;
} audit;

void tmpc_audit_init(audit *a, double declared_s);
double tmpc_audit_next_arm(audit *a, const conditions *c, const ledger *l, int cycle, double now_s);
int tmpc_audit_rung(audit *a, const ladder *l, int top, double span_s, double cycle_s);
void tmpc_audit_pulse(audit *a, bool lowered, double duration_s, double expected_s, bool settled);
void tmpc_audit_reopen(audit *a);
void tmpc_audit_recheck(audit *a, double cycle_s);
bool tmpc_audit_skips_dip(audit *a);
double tmpc_audit_carry(audit *a, double duration_s, double expected_s);

/* The law itself: budget.c takes the events, accounts.c charges for them, planner.c decides. */
#define STARTS 1024
#define MIN_TIMER_S 2e-5
#define IDLE_S 0.05

typedef struct {
    ladder ladder;
    conditions conditions;
    market market;
    actuator actuator;
    audit audit;
    ledger ledger;
    double time_threshold, block_weight, interval_start_s;
    double deadline_s, kernel_start_s, kernel_end_s, token_end_s;
    double decode_from_s, frontier_s, mean_gap_s, mismatch, starts_s[STARTS];
    int64_t launches, sentinel_launch, interval_launch, request_launch, token_launch, longest_token;
    int32_t slot, cycle, longest_recurrence, block_left, block_rung, cap_rung, strangers;
    bool in_kernel, ticks, prefill, tokens_only, queued;
    table table; /* last: its storage follows */
} budget;

static inline bool pulsing(const budget *b, const thermal *t)
{
    return !b->actuator.measured && b->audit.trial.stage == STAGE_PULSES && !t->binding;
}

size_t tmpc_budget_storage(const tmpc_config *config);
void tmpc_budget_init(budget *b, const design *d);
void tmpc_budget_forget_times(budget *b);
void tmpc_budget_start(budget *b, const design *d, thermal *t, uint64_t id, double now_s);
void tmpc_budget_end(budget *b, const design *d, thermal *t, double now_s);
void tmpc_budget_tick(budget *b, const design *d, thermal *t, double now_s);
void tmpc_budget_token(budget *b, const design *d, thermal *t, double now_s);
void tmpc_budget_idle(budget *b, const design *d, thermal *t, double now_s);
void tmpc_budget_observe(budget *b, const design *d, thermal *t, uint64_t id, double start_s,
                         double end_s);

void tmpc_accounts_unlearn(budget *b);
void tmpc_accounts_audited(budget *b, double lost_s);
void tmpc_accounts_kernel(budget *b, const design *d, const thermal *t, kernel *k, double start_s,
                          double end_s);
bool tmpc_accounts_gap(budget *b, const thermal *t, kernel *k, double gap_s);
void tmpc_accounts_frontier(budget *b, const thermal *t, double start_s, double end_s);

bool tmpc_planner_dips(const budget *b, const thermal *t, const kernel *k);
void tmpc_planner_price(budget *b, thermal *t);
void tmpc_planner_plan(budget *b, const design *d, thermal *t, int32_t slot, double now_s,
                       bool ahead);

#endif
