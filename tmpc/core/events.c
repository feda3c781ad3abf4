#include "events.h"

#include <string.h>

#define LONGEST_CYCLE_S 2.0 /* of waiting for the kernels to repeat */

void tmpc_events_init(events *e, const design *d)
{
    memset(&e->undipped, 0, offsetof(events, kernels) - offsetof(events, undipped));
    e->by_kernels = false;
    for (int clock = 0; clock < d->clock_count; clock++) {
        const ladder *l = &d->ladders[clock];
        double latency_s = l->declared_latency_s;
        tmpc_actuator_init(&e->clocks[clock], l,
                           isnan(latency_s) ? d->tuning.unknown_latency_s : latency_s);
    }
    e->undipped = e->clocks[0];
    e->idle = true;
    tmpc_step_law_init(&e->steps, d);
    tmpc_kernel_law_init(&e->kernels, d);
    tmpc_events_forget_times(e);
}

void tmpc_events_forget_times(events *e)
{
    e->step_start_s = e->step_end_s = NAN;
    tmpc_kernel_law_forget_times(&e->kernels);
}

static kernel_context context_of(events *e, const design *d, heat *h)
{
    return (kernel_context){d, e->clocks, &current_phase(&e->steps)->budget, h};
}

/* Whether the kernel law acts, and does not only count launches. */
static bool refines(const events *e, const design *d) { return d->clock_count == 1 && !e->queued; }

static const actuator *step_clocks(events *e, const design *d)
{
    if (!e->has_kernels || !refines(e, d)) return e->clocks;
    const actuator *real = e->clocks;
    e->undipped.floor = real->floor;
    e->undipped.ceiling = real->ceiling;
    e->undipped.latency_s = real->latency_s;
    e->undipped.measured = real->measured || e->kernels.test.verdict == TEST_PASSED;
    return &e->undipped;
}

double tmpc_events_power(const events *e, const design *d)
{
    if (e->idle) return 0.0;
    if (!e->kernels.choosing) return e->steps.heat_power;
    return d->powers[e->clocks[0].level] *
           (e->kernels.in_kernel ? 1.0 : d->config.stall_power_ratio);
}

/* ---- Steps ---- */

static void ask(events *e, const design *d, double now_s, const setting *s)
{
    e->kernels.step_rung = s->rung[0];
    actuator_request(&e->undipped, &d->ladders[0], now_s, s->rung[0]);
    /* A dip that is under way ends with the next kernel or tick. */
    bool dipping = e->has_kernels && refines(e, d) && !e->idle && !e->kernels.in_kernel &&
                   e->clocks[0].level == 0;
    for (int clock = dipping; clock < d->clock_count; clock++)
        actuator_request(&e->clocks[clock], &d->ladders[clock], now_s, s->rung[clock]);
}

static void choose_setting(events *e, const design *d, heat *h, double now_s, step_size size)
{
    tmpc_step_law_start(&e->steps, d, step_clocks(e, d), h, now_s, size);
    ask(e, d, now_s, &e->steps.setting);
}

static void open_step(events *e, const design *d, heat *h, double now_s, tmpc_phase phase,
                      step_size size, uint64_t model)
{
    if (e->idle && tmpc_heat_wake(h, d)) tmpc_step_law_replan(&e->steps);
    tmpc_step_law_select(&e->steps, d, model, phase);
    kernel_context c = context_of(e, d, h);
    bool may_choose = e->has_kernels && refines(e, d);
    tmpc_kernel_law_step(&e->kernels, &c, now_s, phase == TMPC_PREFILL, may_choose);
    if (phase == TMPC_DECODE) e->by_kernels = e->kernels.choosing;
    if (!e->kernels.choosing) choose_setting(e, d, h, now_s, size);
    /* The host's work between two decode steps is part of the second. */
    e->step_start_s = phase == TMPC_DECODE && e->step_end_s < now_s ? e->step_end_s : now_s;
    e->step_launch = e->kernels.launches;
    e->in_step = true;
    e->idle = false;
}

static void open_unmarked_step(events *e, const design *d, heat *h, double now_s, tmpc_phase phase)
{
    open_step(e, d, h, now_s, phase, (step_size){NAN, NAN}, e->steps.models[e->steps.model].id);
}

static void close_step(events *e, const design *d, heat *h, double now_s)
{
    if (!e->in_step) return;
    budget *b = &current_phase(&e->steps)->budget;
    double duration_s = now_s - e->step_start_s;
    bool marked = e->has_steps || e->has_tokens, timed = duration_s > 1e-9;
    /* Unless the caller says so, the very first step may have been a prefill, or only a part of
     * one. It is not learned from, and its credit is not for decoding. */
    if (!e->finished_steps++ && !e->has_steps) timed = false, b->debt_s = greater(b->debt_s, 0.0);
    if (timed && !e->kernels.choosing)
        timed = (marked || e->kernels.cycle) &&
                tmpc_step_law_end(&e->steps, d, step_clocks(e, d), h, e->step_start_s, now_s);
    if (marked && e->steps.phase == TMPC_DECODE)
        tmpc_budget_token(b, d, timed ? duration_s : NAN, h->binding);
    e->in_step = false;
    e->step_end_s = now_s;
}

/* A step that is still open was abandoned, and is dropped. */
static void become_idle(events *e, const design *d, heat *h, double since_s, double now_s)
{
    setting top = highest_setting(d);
    e->idle = true;
    e->in_step = false;
    ask(e, d, now_s, &top);
    kernel_context c = context_of(e, d, h);
    if (refines(e, d)) tmpc_kernel_law_idle(&e->kernels, &c, now_s);
    tmpc_step_law_idle(&e->steps, d, since_s);
    tmpc_events_forget_times(e);
}

static bool gap_is_idle(const events *e, double now_s)
{
    double step_s = e->steps.models[e->steps.model].phases[TMPC_DECODE].mean_top_s;
    return !e->in_step && now_s - e->step_end_s > greater(LEAST_IDLE_S, step_s);
}

void tmpc_events_step_start(events *e, const design *d, heat *h, double now_s, tmpc_phase phase,
                            step_size size, uint64_t model)
{
    if (e->has_steps) close_step(e, d, h, now_s);
    if (gap_is_idle(e, now_s)) {
        tmpc_step_law_idle(&e->steps, d, e->step_end_s);
        tmpc_events_forget_times(e);
        e->idle = true;
    }
    e->has_steps = true;
    open_step(e, d, h, now_s, phase, size, model);
}

void tmpc_events_step_end(events *e, const design *d, heat *h, double now_s)
{
    if (e->has_steps) close_step(e, d, h, now_s);
}

void tmpc_events_token_end(events *e, const design *d, heat *h, double now_s)
{
    if (e->has_steps) return;
    if (!e->has_tokens) e->finished_steps = 0; /* steps so far were only guessed */
    e->has_tokens = true;
    if (!e->in_step) e->finished_steps++;
    close_step(e, d, h, now_s);
    open_unmarked_step(e, d, h, now_s, TMPC_DECODE);
}

void tmpc_events_request_end(events *e, const design *d, heat *h, double now_s)
{
    become_idle(e, d, h, now_s, now_s);
    /* With token_end alone nothing marks the next prefill, so it runs at what is asked for now. */
    if (!e->has_steps && !e->has_kernels && h->cap < 1.0) ask(e, d, now_s, &e->steps.setting);
}

/* ---- Kernels ---- */

static bool cycle_is_over(const events *e, double now_s)
{
    if (e->kernels.cycle) return e->kernels.launches - e->step_launch >= e->kernels.cycle;
    return now_s - e->step_start_s > LONGEST_CYCLE_S;
}

void tmpc_events_kernel_start(events *e, const design *d, heat *h, double now_s, uint64_t id)
{
    kernel_law *law = &e->kernels;
    e->has_kernels = true;
    if (!e->has_steps) {
        if (tmpc_kernel_law_was_idle(law, now_s) && !e->queued)
            become_idle(e, d, h, law->end_s, now_s);
        if (!e->has_tokens && cycle_is_over(e, now_s)) close_step(e, d, h, now_s);
        bool prefill = e->idle && (e->has_tokens || law->cycle);
        if (!e->in_step) open_unmarked_step(e, d, h, now_s, prefill ? TMPC_PREFILL : TMPC_DECODE);
    }
    e->hook_times_s[law->launches % HOOK_TIMES] = now_s;
    if (refines(e, d)) {
        kernel_context c = context_of(e, d, h);
        tmpc_kernel_law_start(law, &c, id, now_s);
    } else {
        tmpc_kernel_law_count(law, id);
    }
}

void tmpc_events_kernel_end(events *e, const design *d, heat *h, double now_s)
{
    kernel_context c = context_of(e, d, h);
    if (refines(e, d)) tmpc_kernel_law_end(&e->kernels, &c, now_s);
    else if (e->has_kernels) budget_overhead(c.budget, d->config.hook_cost_s, h->binding);
}

void tmpc_events_tick(events *e, const design *d, heat *h, double now_s)
{
    kernel_context c = context_of(e, d, h);
    tmpc_kernel_law_tick(&e->kernels, &c, now_s);
}

/* Whether a hook was called at about this time; true too if that is no longer known. */
static bool hooked_at(const events *e, double time_s, double tolerance_s)
{
    int64_t high = e->kernels.launches - 1, low = high < HOOK_TIMES ? 0 : high - HOOK_TIMES + 1;
    if (low > 0 && time_s < e->hook_times_s[low % HOOK_TIMES]) return true;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (e->hook_times_s[middle % HOOK_TIMES] < time_s - tolerance_s) low = middle + 1;
        else high = middle;
    }
    return fabs(e->hook_times_s[low % HOOK_TIMES] - time_s) <= tolerance_s;
}

/* Submissions say nothing of single kernels, but they still keep pace with whole steps. */
void tmpc_events_observe(events *e, double start_s, double end_s)
{
    if (!e->has_kernels || e->queued) return;
    bool agrees = hooked_at(e, start_s, 0.1 * (end_s - start_s) + 2e-5);
    e->disagreement += 0.1 * (!agrees - e->disagreement);
    if (e->disagreement < 0.5) return;
    budget *b = &current_phase(&e->steps)->budget;
    b->debt_s = greater(b->debt_s, 0.0);
    e->queued = true;
    e->kernels.choosing = e->kernels.in_kernel = false;
    tmpc_events_forget_times(e);
}

/* ---- Readings ---- */

void tmpc_events_power_read(events *e, const design *d, double time_s, double watts)
{
    if (e->kernels.choosing) return; /* no sensor could follow it */
    if (e->has_steps && gap_is_idle(e, time_s))
        tmpc_power_model_idle(&e->steps.power, d, e->step_end_s);
    tmpc_power_model_read(&e->steps.power, d, time_s, watts);
}

void tmpc_events_cap_moved(events *e, const design *d, heat *h, double now_s)
{
    kernel_context c = context_of(e, d, h);
    tmpc_kernel_law_reprice(&e->kernels, &c);
    if (h->cap < 1.0 || h->binding) tmpc_step_law_replan(&e->steps);
    /* A prefill may last for seconds, which is too long to wait. */
    if (e->in_step && e->steps.phase == TMPC_PREFILL && (h->cap < 1.0 || h->binding))
        choose_setting(e, d, h, now_s, e->steps.size);
    /* The next prefill of a caller with token_end alone runs at what is asked for while idle. */
    if (e->idle && !e->has_steps && !e->has_kernels && h->cap >= 1.0)
        become_idle(e, d, h, now_s, now_s);
}
