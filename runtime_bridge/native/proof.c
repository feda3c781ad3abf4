#include "proof.h"

#include <string.h>

#include "numeric.h"

#define REST_S 4.0         /* a sensor that lags by 1 s has then shown 98% of the work */
#define IDLE_READING_S 2.0 /* after that rest, in which the idle power is read */
#define IDLE_MEMORY_S 60.0
#define PAUSE_S 0.25 /* a longer gap between steps is not the host's work on a token */
#define LONGEST_TRIAL_S 20.0
#define WASHOUT_S 3.0 /* unmeasured, while the sensor and the governors forget the last trial */
#define SHORTEST_REMAINDER_S 2.0
#define LONGEST_READING_S 2.5
#define WILD 5.0 /* this many times off its forecast, something stopped, glitched or changed */

#define FIRST_TRIALS 8 /* all governed: they teach the governor and the forecast */
#define MOST_STOCK 0.25
#define LEAST_STOCK 0.02
#define MOST_WEIGHT 0.1       /* of one usual trial in its arm */
#define NARROW 0.03           /* the half width below which the stock share falls */
#define TRIALS_STOOD_DOWN 500 /* and then the comparison starts afresh */

#define RISK 0.1
#define STAND_DOWN_RISK 0.01

void tmpc_proof_init(tmpc_proof *p, uint64_t seed)
{
    memset(p, 0, sizeof *p);
    /* Seeds that count up would give the generator's streams a pattern in common. */
    seed = (seed ^ seed >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    p->seed = (seed ^ seed >> 27) * UINT64_C(0x94D049BB133111EB);
    p->worked_s = p->read_s = p->rested_s = -INFINITY;
    for (int cost = 0; cost < COSTS; cost++)
        for (int m = 0; m < PROOF_MODELS; m++) tmpc_prices_init(&p->evidence.prices[cost][m]);
}

void tmpc_proof_set_budget(tmpc_proof *p, double max_slowdown, double max_prefill_slowdown)
{
    proof_findings *all = p->evidence.findings;
    proof_findings chosen = {.budget = {max_slowdown, max_prefill_slowdown}};
    int place = 0;
    for (; place < PROOF_BUDGETS; place++)
        if (!memcmp(all[place].budget, chosen.budget, sizeof chosen.budget)) break;
    if (place == 0) return;
    if (place < PROOF_BUDGETS) chosen = all[place];
    else place--;
    memmove(all + 1, all, (size_t)place * sizeof *all);
    all[0] = chosen;
    /* The open trial belongs to neither budget. */
    p->trial.is_measured = false;
    p->trial.is_stock = chosen.trials_to_sit_out > 0;
    p->trial.stock_share = p->trial.is_stock;
}

/* ---- Conclusions ---- */

/* It falls so slowly that the interval still narrows, and no one trial outweighs the rest. */
static double stock_share(const tmpc_proof *p, ratio_interval sought)
{
    const proof_findings *f = p->evidence.findings;
    double width = (sought.high - sought.low) / (2.0 * NARROW);
    if (f->trials_to_sit_out) return 1.0;
    if (p->evidence.trials_with_steps < FIRST_TRIALS) return 0.0;
    if (!(width < 1.0)) return MOST_STOCK;
    double least = greater(1.0 / (MOST_WEIGHT * (double)f->trials), LEAST_STOCK);
    return lesser(greater(MOST_STOCK * square(width), least), MOST_STOCK);
}

proof_result tmpc_proof_result(const tmpc_proof *p)
{
    const proof_findings *f = p->evidence.findings;
    ratio_interval energy = tmpc_ratio_interval(&f->ratios[COST_ENERGY], RISK);
    ratio_interval time = tmpc_ratio_interval(&f->ratios[COST_TIME], RISK);
    return (proof_result){{1.0 - energy.value, 1.0 - energy.high, 1.0 - energy.low},
                          {time.value - 1.0, time.low - 1.0, time.high - 1.0},
                          stock_share(p, p->has_power ? energy : time)};
}

static bool has_proved_worse(const proof_findings *f, int cost)
{
    return tmpc_ratio_interval(&f->ratios[cost], STAND_DOWN_RISK).low > 1.0;
}

/* ---- Trials ---- */

static void open_trial(tmpc_proof *p, double time_s, bool follows_work)
{
    double share = tmpc_proof_result(p).stock_share;
    p->trial = (proof_trial){.is_open = true,
                             .is_stock = random_uniform(&p->seed) < share,
                             .follows_work = follows_work,
                             .is_measured = !follows_work,
                             .stock_share = share,
                             .start_s = time_s};
    if (time_s - p->read_s > LONGEST_READING_S) p->read_s = time_s;
}

/* The device's energy while it worked, and whatever the work added afterwards. A trial that began
 * amid work began with the sensor already up, so it must end that way too. */
static double trial_energy_j(const tmpc_proof *p, double end_s, bool has_rested)
{
    const proof_trial *t = &p->trial;
    metered m = t->follows_work ? t->at_last_step : t->so_far;
    bool needs_idle_power = has_rested && !t->follows_work;
    if (t->lacks_readings || end_s - p->read_s > LONGEST_READING_S || !(m.span_s > 0.0)) return NAN;
    if (needs_idle_power && p->evidence.idle_weight_s == 0.0) return NAN;
    return m.energy_j - p->evidence.idle_w * (m.span_s - t->busy_s);
}

/* Returns whether the trial counted. */
static bool take_cost(tmpc_proof *p, int kind, double cost)
{
    const proof_trial *t = &p->trial;
    work_prices *prices = p->evidence.prices[kind];
    double chance = t->is_stock ? t->stock_share : 1.0 - t->stock_share;
    double forecast = tmpc_forecast(prices, &t->work), surprise = cost / forecast;
    bool is_wild = surprise > WILD || surprise < 1.0 / WILD;
    /* Learning from one arm keeps the arms' difference out of the forecast's errors. */
    if (!t->is_stock && is_wild) tmpc_forecast_forget(prices, &t->work);
    else if (!t->is_stock) tmpc_forecast_learn(prices, &t->work, cost);
    if (chance == 1.0 || is_wild || isnan(surprise)) return false;
    tmpc_ratio_add(&p->evidence.findings->ratios[kind], t->is_stock, chance, cost, forecast);
    return true;
}

static void close_trial(tmpc_proof *p, double end_s, bool has_rested)
{
    proof_trial *t = &p->trial;
    proof_findings *f = p->evidence.findings;
    t->is_open = false;
    if (f->trials_to_sit_out) {
        if (--f->trials_to_sit_out == 0)
            *f = (proof_findings){.budget = {f->budget[0], f->budget[1]}};
        return;
    }
    if (!t->is_measured) return;
    if (t->follows_work && p->worked_s - t->start_s < WASHOUT_S + SHORTEST_REMAINDER_S) return;
    take_cost(p, COST_ENERGY, trial_energy_j(p, end_s, has_rested));
    if (take_cost(p, COST_TIME, t->busy_s)) {
        f->trials++;
        f->stock_trials += t->is_stock;
    }
    if (has_proved_worse(f, COST_ENERGY) && has_proved_worse(f, COST_TIME))
        f->trials_to_sit_out = TRIALS_STOOD_DOWN;
}

static double *work_of(tmpc_proof *p, uint64_t model)
{
    proof_evidence *e = &p->evidence;
    int place = 0, stalest = 0;
    for (; place < PROOF_MODELS && e->models[place] != model; place++)
        if (e->last_trials[place] < e->last_trials[stalest]) stalest = place;
    if (place == PROOF_MODELS) {
        e->models[place = stalest] = model;
        for (int cost = 0; cost < COSTS; cost++) tmpc_prices_init(&e->prices[cost][place]);
    }
    e->trials_with_steps += !p->trial.has_steps;
    p->trial.has_steps = true;
    e->last_trials[place] = e->trials_with_steps;
    return p->trial.work.amounts[place];
}

static void work_until(tmpc_proof *p, double time_s)
{
    if (!(time_s > p->worked_s && isfinite(time_s))) return;
    if (p->open_requests) p->trial.busy_s += time_s - p->worked_s;
    p->worked_s = time_s;
}

/* ---- Events ---- */

void tmpc_proof_tick(tmpc_proof *p, double now_s)
{
    p->ticked_s = now_s;
    if (!p->trial.is_open || p->open_requests || !(now_s >= p->worked_s + REST_S)) return;
    close_trial(p, p->worked_s + REST_S, true);
    p->rested_s = now_s;
}

void tmpc_proof_request_start(tmpc_proof *p, double time_s)
{
    tmpc_proof_tick(p, time_s);
    if (!p->trial.is_open) open_trial(p, time_s, false);
    work_until(p, time_s);
    p->open_requests++;
    p->new_requests++;
}

void tmpc_proof_request_end(tmpc_proof *p, double time_s)
{
    work_until(p, time_s);
    if (p->open_requests) p->open_requests--;
}

void tmpc_proof_step_start(tmpc_proof *p, double time_s)
{
    bool was_idle = p->open_requests == 1 && time_s > p->worked_s + PAUSE_S;
    if (was_idle && isfinite(time_s)) p->worked_s = time_s;
}

void tmpc_proof_step(tmpc_proof *p, double time_s, uint64_t model, tmpc_phase phase, double tokens,
                     double context)
{
    proof_trial *t = &p->trial;
    if (!p->open_requests) return;
    work_until(p, time_s);
    double *amounts = work_of(p, model), age_s = p->worked_s - t->start_s;
    amounts[WORK_REQUESTS] += p->new_requests;
    p->new_requests = 0;
    tmpc_work_add_step(amounts, phase, tokens, context);
    t->at_last_step = t->so_far;

    if (age_s >= LONGEST_TRIAL_S) {
        close_trial(p, p->worked_s, false);
        open_trial(p, p->worked_s, true);
    } else if (t->follows_work && !t->is_measured && age_s >= WASHOUT_S) {
        t->is_measured = true;
        t->busy_s = 0.0;
        t->so_far = t->at_last_step = (metered){0};
        t->work = (trial_work){0};
    }
}

/* A reading stands for the time since the last, as an energy counter's does. */
void tmpc_proof_power(tmpc_proof *p, double time_s, double watts)
{
    proof_evidence *e = &p->evidence;
    double span_s = time_s - p->read_s;
    if (!(span_s > 0.0 && watts >= 0.0 && isfinite(time_s + watts))) return;
    p->has_power = true;
    p->read_s = time_s;
    if (span_s > LONGEST_READING_S) p->trial.lacks_readings = true;
    else if (p->trial.is_open) {
        p->trial.so_far.energy_j += watts * span_s;
        p->trial.so_far.span_s += span_s;
    } else if (time_s <= p->rested_s + IDLE_READING_S) {
        if (e->idle_w > 0.0) watts = lesser(watts, WILD * e->idle_w);
        e->idle_weight_s = lesser(e->idle_weight_s + span_s, IDLE_MEMORY_S);
        e->idle_w += (watts - e->idle_w) * span_s / e->idle_weight_s;
    }
    tmpc_proof_tick(p, time_s);
}

bool tmpc_proof_is_stock(const tmpc_proof *p) { return p->trial.is_stock; }

bool tmpc_proof_wants_power(const tmpc_proof *p)
{
    return p->trial.is_open || (p->has_power && p->ticked_s < p->rested_s + IDLE_READING_S);
}
