#include "kernel_law.h"

#include <string.h>

#define LEAST_TIMER_S 2e-5 /* a shorter latency is not worth a timer */
#define LONGEST_FIRST_GAP_S 0.25
#define FIRST_PERIOD_S 1e-3 /* of a kernel and its stall, until one has been seen */
#define SETTLED_SHARE 0.15  /* a launch that ran for longer at another rung teaches nothing */
#define LEAST_INTERVAL_S 0.02
#define LEAST_INTERVAL_LAUNCHES 32
#define DEAREST_PULSE_S 5e-3
#define CLOCK_JUMP_S 5.0

static size_t stride_of(const design *d)
{
    return sizeof(kernel) + (d->clock_count == 1 ? curve_storage(d->ladders[0].count) : 0);
}

size_t tmpc_kernel_law_storage(const design *d)
{
    return tmpc_table_storage(d->config.kernel_capacity, stride_of(d));
}

void tmpc_kernel_law_init(kernel_law *law, const design *d)
{
    memset(law, 0, sizeof *law);
    law->step_rung = law->cap_rung = d->ladders[0].count - 1;
    law->prices.threshold = law->time_threshold = PRICE_BINS;
    law->slot = law->planned_slot = NONE;
    law->period_s = FIRST_PERIOD_S;
    law->ticks = true; /* until a deadline is ignored */
    tmpc_kernel_model_init(&law->model, d);
    tmpc_kernel_law_forget_times(law);
    tmpc_table_init(&law->table, d->config.kernel_capacity, stride_of(d));
}

void tmpc_kernel_law_forget_times(kernel_law *law)
{
    law->start_s = law->end_s = law->deadline_s = law->interval_start_s = NAN;
}

static kernel *kernel_at(const kernel_law *law, int32_t slot)
{
    return table_at(&law->table, slot);
}

static void request(const kernel_context *c, double now_s, int rung)
{
    actuator_request(c->clock, &c->design->ladders[0], now_s, rung);
}

static bool confirmed(const kernel_law *law, const actuator *clock)
{
    return clock->measured || law->test.verdict == TEST_PASSED;
}

/* ---- Launches ---- */

/* The kernel's slot, or NONE for a launch that is neither to be predicted nor learned from. Prefill
 * is such, as its work changes with each prompt. So is a kernel that has not run in this request.
 */
static int32_t find_launch(kernel_law *law, uint64_t id)
{
    kernel *previous = kernel_at(law, law->slot),
           *k = previous ? kernel_at(law, previous->next) : NULL;
    law->launches++;
    if (law->prefill) return NONE;
    int32_t slot = k && k->entry.id == id ? previous->next : tmpc_table_find(&law->table, id);
    if (slot == NONE) slot = tmpc_table_add(&law->table, id, law->launches);
    if (!(k = kernel_at(law, slot))) return NONE;
    if (previous) previous->next = slot;
    int64_t recurrence = law->launches - k->entry.last_launch;
    bool recurs = k->launches++ && k->entry.last_launch > law->request_launch;
    k->entry.last_launch = law->launches;
    if (recurs && recurrence <= 2 * (int64_t)law->table.capacity) {
        k->recurrence = (double)recurrence;
        if (recurrence > law->longest_recurrence) law->longest_recurrence = (int32_t)recurrence;
        if (recurrence > law->cycle) law->cycle = (int32_t)recurrence;
    }
    return slot;
}

void tmpc_kernel_law_count(kernel_law *law, uint64_t id) { law->slot = find_launch(law, id); }

/* ---- Stalls ---- */

static double shortest_gap_s(const kernel *k) { return k->gap_s - 2.0 * k->gap_spread_s; }

static double longest_gap_s(const kernel *k)
{
    return k && k->gap_s > 0.0 ? greater(4.0 * k->gap_s, LEAST_IDLE_S) : LONGEST_FIRST_GAP_S;
}

bool tmpc_kernel_law_was_idle(const kernel_law *law, double now_s)
{
    double gap_s = now_s - law->end_s;
    return gap_s > LEAST_IDLE_S && !law->in_kernel &&
           gap_s > longest_gap_s(kernel_at(law, law->slot));
}

static void learn_gap(kernel *k, double gap_s)
{
    if (k->gap_s == 0.0) k->gap_s = gap_s, k->gap_spread_s = 0.1 * gap_s;
    k->gap_spread_s += 0.2 * (fabs(gap_s - k->gap_s) - k->gap_spread_s);
    k->gap_s += 0.3 * (gap_s - k->gap_s);
}

/* Whether the gap after this kernel is spent at the lowest rung. */
static bool dips(const kernel_law *law, const kernel_context *c, const kernel *k)
{
    const budget *b = c->budget;
    const tuning *t = &c->design->tuning;
    double latency_s = c->clock->latency_s;
    if (!confirmed(law, c->clock) || !(b->slowdown > 0.0 || c->heat->binding)) return false;
    if (b->repaying && !c->heat->binding && b->overhead_share > 0.5 * b->slowdown) return false;
    if (!k || k->gap_s == 0.0) return latency_s < LEAST_TIMER_S && (!k || k->launches == 1);
    if (law->ticks && latency_s >= LEAST_TIMER_S)
        return shortest_gap_s(k) >= t->timed_dip * latency_s;
    return k->gap_s >= t->untimed_dip * latency_s;
}

/* ---- Choosing a kernel's rung ---- */

void tmpc_kernel_law_reprice(kernel_law *law, const kernel_context *c)
{
    const ladder *l = &c->design->ladders[0];
    heat *h = c->heat;
    for (law->cap_rung = l->count - 1; law->cap_rung > 0 && l->power[law->cap_rung] > h->cap;)
        law->cap_rung--;
    if (!law->choosing) return;
    double threshold = h->cap < 1.0 ? tmpc_prices_for_power(&law->prices, h->cap) : PRICE_BINS;
    h->binding = threshold < law->time_threshold || (!law->forecast && h->cap < 1.0);
    law->prices.threshold = lesser(law->time_threshold, threshold);
}

/* For the ablation only: the price follows the debt and its sum, and nothing is forecast. */
static double pi_threshold(kernel_law *law, budget *b, double gain)
{
    double debt = b->debt_s / greater(b->slowdown * law->cycle_s, 1e-12);
    if (law->pi_sum == 0.0) law->pi_sum = tmpc_prices_for_time(&law->prices, 1.0);
    law->pi_sum = clip(law->pi_sum + 0.2 * gain * debt, BREAK_EVEN_BIN, PRICE_BINS);
    b->repaying = false;
    return clip(law->pi_sum + gain * debt, BREAK_EVEN_BIN, PRICE_BINS);
}

/* An interval is one or more whole steps, so that it forecasts the next. */
static void close_interval(kernel_law *law, const kernel_context *c)
{
    const tuning *t = &c->design->tuning;
    budget *b = c->budget;
    law->forecast = tmpc_prices_settle(&law->prices);
    tmpc_budget_decide(b, c->design, law->cycle_s, c->design->tuning.kernel_debt_bound, 0.0);
    law->time_threshold =
        t->pi_gain > 0.0 ? pi_threshold(law, b, t->pi_gain)
                         : tmpc_prices_for_time(&law->prices, b->allowance - b->overhead_share);
}

void tmpc_kernel_law_step(kernel_law *law, const kernel_context *c, double now_s, bool prefill,
                          bool may_choose)
{
    const design *d = c->design;
    double launches = (double)(law->launches - law->interval_launch);
    double age_s = now_s - law->interval_start_s;
    bool chose = law->choosing, was_prefill = law->prefill;
    law->prefill = prefill;
    if (chose && may_choose && !prefill && law->forecast && launches < LEAST_INTERVAL_LAUNCHES &&
        age_s < LEAST_INTERVAL_S)
        return;
    if (launches >= law->cycle && law->longest_recurrence) law->cycle = law->longest_recurrence;
    law->longest_recurrence = 0;
    if (launches > 0.0 && age_s > 0.0 && !was_prefill) {
        law->period_s = age_s / launches;
        law->cycle_s = law->period_s * (law->cycle ? law->cycle : launches);
    }

    /* A latency that is unknown may be short, so it is tested as if it were. */
    actuator *clock = c->clock;
    bool unknown = isnan(d->ladders[0].declared_latency_s) && !confirmed(law, clock);
    bool fast = (unknown || clock->latency_s <= d->tuning.fast_share * law->period_s) &&
                (clock->measured || law->test.verdict != TEST_FAILED);
    bool several = law->cycle != 1 || !confirmed(law, clock); /* one kernel is a step */
    law->choosing = may_choose && !prefill && fast && several && clock->ceiling > 0;
    if (law->choosing) close_interval(law, c);
    tmpc_kernel_law_reprice(law, c);
    law->interval_launch = law->launches;
    law->interval_start_s = now_s;
}

static void fill_offer(const kernel *k, const design *d, int top, offer *o)
{
    const double *speed = d->ladders[0].speed, *times_s = curve_times_s(&k->curve);
    for (int rung = top; rung >= 0; rung--) {
        double doubt_s = tmpc_curve_doubt_s(&k->curve, d, rung, k->curve.last_rung);
        double hoped_s = times_s[rung] - d->tuning.kernel_optimism * doubt_s,
               least_s = 0.5 * times_s[top];
        /* A lower rung is never taken to be quite free, which keeps its price finite. */
        if (rung < top)
            least_s = o->hoped_s[rung + 1] * (1.0 + 1e-9) +
                      0.015 * times_s[top] * (1.0 / speed[rung] - 1.0 / speed[rung + 1]);
        o->times_s[rung] = rung < top ? greater(times_s[rung], o->times_s[rung + 1]) : times_s[top];
        o->hoped_s[rung] = greater(hoped_s, least_s);
    }
}

/* A kernel is timed at the top again when the doubt that it has put into the debt is large. */
static bool probe_is_due(const kernel_law *law, const kernel *k, const design *d, int rung, int top)
{
    const tuning *t = &d->tuning;
    /* Some kernel is probed in about every cycle, to catch an error that all of them share. */
    bool sentinel = rung < top && k->weight < 0.35 && law->launches >= law->sentinel_launch;
    if (sentinel || curve_alarmed(&law->model, &k->curve)) return k->since_probe >= 2.0;
    double doubt =
        tmpc_curve_doubt_s(&k->curve, d, top, k->curve.last_rung) / curve_times_s(&k->curve)[top];
    return k->since_probe * (doubt + 0.01) * k->weight >=
           t->kernel_probe_due * (1.0 + 0.5 * law->prices.dither);
}

static int choose_afresh(kernel_law *law, const kernel_context *c, kernel *k)
{
    const design *d = c->design;
    const tuning *t = &d->tuning;
    int top = c->clock->ceiling;
    offer o;
    fill_offer(k, d, top, &o);
    o.dipped_s = dips(law, c, k) ? k->gap_s : 0.0;
    o.stall_s = k->gap_s - o.dipped_s;
    o.launches = 1 + k->leased;
    double span_s = curve_times_s(&k->curve)[k->curve.last_rung] + k->gap_s;
    k->weight = span_s < law->cycle_s ? sqrt(span_s / law->cycle_s) : 1.0;
    k->leased = k->curve.lease = 0;

    int rung = tmpc_prices_choose(&law->prices, d, &o, top);
    bool probe = probe_is_due(law, k, d, rung, top);
    if (probe)
        law->sentinel_launch =
            law->launches +
            (int64_t)((0.5 + law->prices.dither) * greater(law->cycle, t->kernel_sentinel_spacing));
    if (c->heat->binding) { /* under the cap, only lone, short probes are cool enough */
        bool cool = !curve_alarmed(&law->model, &k->curve) && law->prices.threshold > 0.0 &&
                    span_s < LEAST_INTERVAL_S;
        return !law->forecast ? law->cap_rung : probe && cool ? top : rung;
    }
    if (probe || law->model.jumped) return top;
    /* A short kernel that is well known keeps its rung for a while, which saves the work. */
    if (k->curve.samples > 16 && !(rung == top && k->curve.last_rung < top))
        k->curve.lease = (int32_t)(random_uniform(&law->seed) *
                                   lesser(t->kernel_lease_s / span_s,
                                          lesser((double)k->launches / 8.0, t->kernel_lease)));
    return rung;
}

/* The top; or in a pulse of the latency's test, as low as cannot cost much. */
static int pulse_rung(kernel_law *law, const kernel_context *c, const kernel *k)
{
    int rung = c->clock->ceiling;
    if (law->test.verdict != TEST_RUNNING || !(c->budget->slowdown > 0.0) || law->model.jumped ||
        !tmpc_test_lowers(&law->test))
        return rung;
    double usual_s = curve_times_s(&k->curve)[rung];
    double least_speed = usual_s / (usual_s + lesser(3.0 * usual_s, DEAREST_PULSE_S));
    while (--rung > 0 && c->design->ladders[0].speed[rung - 1] >= least_speed) continue;
    return rung > 0 ? rung : 0;
}

static int choose(kernel_law *law, const kernel_context *c, kernel *k)
{
    int top = c->clock->ceiling;
    if (!k || !k->curve.samples) return law->cap_rung < top ? law->cap_rung : top;
    if (!confirmed(law, c->clock) && !c->heat->binding) return pulse_rung(law, c, k);
    if (k->curve.lease > 0 && !c->budget->repaying && !law->model.jumped && !(c->heat->cap < 1.0)) {
        k->curve.lease--;
        k->leased++;
        return k->rung;
    }
    int rung = choose_afresh(law, c, k);
    /* The last line of defence, in the middle of an interval. */
    double limit_s = c->budget->bound_s + c->design->tuning.kernel_overdraft * law->cycle_s;
    return c->budget->debt_s > limit_s && !c->heat->binding ? top : rung;
}

/* ---- Paying for a launch ---- */

static double pulse_top_s(kernel_law *law, const kernel_context *c, const kernel *k,
                          double duration_s)
{
    double usual_s = curve_times_s(&k->curve)[c->clock->ceiling];
    if (law->test.verdict == TEST_RUNNING) {
        tmpc_test_take_pulse(&law->test, duration_s / usual_s - 1.0);
        if (law->test.verdict == TEST_PASSED && isnan(c->design->ladders[0].declared_latency_s))
            c->clock->latency_s = 0.25 * LEAST_TIMER_S;
    }
    /* Any kernel may have been slowed, so each is credited with its usual time, within physics. */
    return clip(usual_s, duration_s * c->design->ladders[0].speed[0], 1.1 * duration_s);
}

static void check_dip(kernel_law *law, const kernel_context *c, const kernel *k, int rung,
                      double duration_s)
{
    const double *times_s = curve_times_s(&k->curve);
    double contrast = times_s[rung] / times_s[c->clock->ceiling] - times_s[rung] / times_s[0];
    double error_s = clip(duration_s - times_s[rung], -0.5 * times_s[rung], 0.5 * times_s[rung]);
    double shown_s = tmpc_test_take_dip(&law->test, error_s, contrast);
    double declared_s = c->design->ladders[0].declared_latency_s;
    c->clock->latency_s = greater(shown_s, isnan(declared_s) ? 0.25 * LEAST_TIMER_S : declared_s);
}

static void pay_for_kernel(kernel_law *law, const kernel_context *c, double now_s)
{
    const design *d = c->design;
    kernel *k = kernel_at(law, law->slot);
    kernel_curve *curve = k && law->choosing ? &k->curve : NULL;
    double duration_s = now_s - law->start_s, lost_s = 0.0, top_s;
    bool known = curve && curve->samples, tested_dip = law->tested_dip;
    law->tested_dip = false;
    if (!(duration_s > 1e-9)) return;
    if (known && duration_s > CLOCK_JUMP_S && duration_s > 100.0 * curve_times_s(curve)[0]) return;

    int top = c->clock->ceiling;
    bool trusted = confirmed(law, c->clock);
    exposure e =
        actuator_exposure(c->clock, law->start_s, now_s, trusted ? c->clock->latency_s : 0.0);
    if (e.earlier < e.rung && (law->choosing || e.earlier == 0)) {
        const kernel_curve *basis = e.unsettled_s < 0.002 * duration_s ? NULL : curve; /* no root */
        lost_s = e.unsettled_s * (1.0 - tmpc_curve_speed(basis, d, e.earlier, e.rung, 0.8));
    }
    bool capped = c->heat->binding || (law->choosing && !known && law->cap_rung < top);
    double hook_s = lesser(d->config.hook_cost_s, duration_s);
    budget_overhead(c->budget, lost_s + hook_s, capped);
    if (!law->choosing) return; /* the step law charges for the whole step */

    if (known && tested_dip) check_dip(law, c, k, e.rung, duration_s);
    bool testing = known && !trusted && !c->heat->binding;
    if (testing) { /* the times that it is tested against may have been a prefill's */
        const double *times_s = curve_times_s(curve);
        law->model.jumped = duration_s < 0.6 * times_s[top] || duration_s > 3.0 * times_s[0];
        if (law->model.jumped) curve->samples = 0;
    }
    if (testing && curve->samples) {
        top_s = pulse_top_s(law, c, k, duration_s);
    } else if (curve && e.unsettled_s <= SETTLED_SHARE * duration_s) {
        double cycles = k->recurrence > 0.0 ? k->recurrence / law->cycle : 1.0;
        kernel_sample s = {e.rung, top, duration_s - lost_s, cycles, k->weight};
        top_s = tmpc_curve_learn(&law->model, curve, d, &s);
    } else {
        top_s = (duration_s - lost_s) * tmpc_curve_speed(curve, d, e.rung, top, 0.4);
    }
    budget_charge(c->budget, duration_s, top_s + lost_s, capped);
}

/* ---- The hooks ---- */

void tmpc_kernel_law_start(kernel_law *law, const kernel_context *c, uint64_t id, double now_s)
{
    kernel *previous = kernel_at(law, law->slot);
    double gap_s = now_s - law->end_s;
    if (law->in_kernel) {
        pay_for_kernel(law, c, now_s);
    } else if (gap_s >= 0.0) {
        if (previous) learn_gap(previous, gap_s);
        /* A stall takes as long at any level, so it earns its budget. */
        if (law->choosing) budget_charge(c->budget, gap_s, gap_s, c->heat->binding);
    }
    if (now_s > law->deadline_s + 0.5 * c->clock->latency_s) law->ticks = false;
    law->deadline_s = NAN;
    law->start_s = now_s;
    law->in_kernel = true;

    kernel *k = kernel_at(law, law->slot = find_launch(law, id));
    int rung = !law->choosing                        ? law->step_rung
               : k && law->slot == law->planned_slot ? law->planned_rung
                                                     : choose(law, c, k);
    law->planned_slot = NONE;
    request(c, now_s, rung);
    if (!k) return;
    k->rung = rung;
    k->since_probe = rung < c->clock->ceiling ? k->since_probe + 1.0 : 0.0;
}

/* Asks now for the rung of the kernel that is expected next. */
static void ask_ahead(kernel_law *law, const kernel_context *c, const kernel *k, double now_s)
{
    if (law->choosing) {
        law->planned_slot = k->next;
        law->planned_rung = choose(law, c, kernel_at(law, k->next));
    }
    request(c, now_s, law->choosing ? law->planned_rung : law->step_rung);
}

void tmpc_kernel_law_end(kernel_law *law, const kernel_context *c, double now_s)
{
    if (!law->in_kernel) return;
    pay_for_kernel(law, c, now_s);
    law->in_kernel = false;
    law->end_s = now_s;
    const kernel *k = kernel_at(law, law->slot);
    const actuator *clock = c->clock;
    bool timed = k && clock->latency_s >= LEAST_TIMER_S && confirmed(law, clock);
    if (!dips(law, c, k)) {
        /* The very first dip gives the hardware a request to report on. */
        if (law->launches == 1 && law->choosing && c->budget->slowdown > 0.0) request(c, now_s, 0);
        else if (timed && law->choosing && k->launches > 1) ask_ahead(law, c, k, now_s);
        return;
    }
    law->tested_dip = !clock->measured && law->choosing && !c->heat->binding;
    if (law->tested_dip && tmpc_test_skips_dip(&law->test)) {
        request(c, now_s, clock->ceiling);
        return;
    }
    request(c, now_s, 0);
    if (timed && shortest_gap_s(k) > clock->latency_s) {
        law->deadline_s = now_s + shortest_gap_s(k) - clock->latency_s;
        law->tested_dip &= !law->ticks;
    }
}

void tmpc_kernel_law_tick(kernel_law *law, const kernel_context *c, double now_s)
{
    const kernel *k = kernel_at(law, law->slot);
    if (!k || !(now_s >= law->deadline_s - 1e-6)) return;
    law->deadline_s = NAN;
    law->ticks = true;
    ask_ahead(law, c, k, now_s);
}

void tmpc_kernel_law_idle(kernel_law *law, const kernel_context *c, double now_s)
{
    if (law->in_kernel) pay_for_kernel(law, c, now_s);
    tmpc_kernel_law_forget_times(law);
    law->in_kernel = law->choosing = false;
    law->slot = law->planned_slot = NONE;
    law->request_launch = law->launches;
    /* A clock that wakes at once may idle at the bottom. */
    if (law->launches && c->budget->slowdown > 0.0 && confirmed(law, c->clock) &&
        c->clock->latency_s <= c->design->tuning.fast_share * law->period_s)
        request(c, now_s, 0);
}

tmpc_limit tmpc_kernel_law_limit(const kernel_law *law, const actuator *clock)
{
    if (!law->forecast || !confirmed(law, clock)) return TMPC_LIMIT_LEARNING;
    return law->time_threshold <= BREAK_EVEN_BIN ? TMPC_LIMIT_ENERGY : TMPC_LIMIT_BUDGET;
}
