#include "governor.h"

#include <math.h>
#include <stdlib.h>

#define RELEASE_S 1.0 /* of idleness, before the stock governors get the clocks back */
/* Unfinished work may have been abandoned, as a prompt is when a server's client hangs up. */
#define IDLE_FACTOR_WITH_WORK 30
#define MAX_STEP_TOKENS 4096 /* that one step is believed to generate */
#define MAX_LATENESS_S 1.0
#define SETTLING_LAGS 3.0
#define UNKNOWN_SENSOR_LAG_S 0.5
#define UNTIMED_S 60.0 /* the law takes no latency from a report as old as this */

const char *tmpc_governor_open(tmpc_governor *g, const tmpc_session_options *options, bool governs)
{
    const tmpc_config *config = options->config;
    size_t size = tmpc_controller_size(config);
    tmpc_governor_release(g);
    g->celsius = NAN;
    g->idle_s = options->idle_s;
    if (config && !size) return "the design is not valid";
    g->clock_count = design_clock_count(config);
    for (int clock = 0; clock < g->clock_count; clock++)
        g->level_counts[clock] = (int32_t)design_clock(config, clock).level_count;
    if (config && governs) {
        if (!(g->controller = malloc(size))) return "there is no memory for the controller";
        tmpc_init(g->controller, size, config);
        g->has_heat_limit = !isnan(config->temperature_limit_c);
    }
    if (options->trace_path) tmpc_recorder_open(&g->recorder, options);
    return NULL;
}

void tmpc_governor_free(tmpc_governor *g) { free(g->controller); }

static void announce(tmpc_governor *g, const tmpc_event *event)
{
    tmpc_recorder_add(&g->recorder, event);
    if (g->observer) g->observer(g->observer_context, g, event);
}

/* One event may step the controller several times. Only the last levels are requests. */
static void want_levels(tmpc_governor *g)
{
    int32_t levels[TMPC_MAX_CLOCKS];
    if (!g->holds_clocks) return;
    tmpc_levels(g->controller, levels);
    for (int clock = 0; clock < g->clock_count; clock++) {
        if (levels[clock] == g->wanted[clock]) continue;
        g->wanted[clock] = levels[clock];
        g->is_unanswered[clock] = true;
        announce(g, &(tmpc_event){EVENT_LEVEL_WANTED, .time_s = g->now_s, .clock = clock,
                                  .level = levels[clock]});
    }
}

void tmpc_governor_release(tmpc_governor *g)
{
    /* A request left unanswered would seem to have taken until the clock is next held. */
    for (int clock = 0; g->holds_clocks && clock < g->clock_count; clock++)
        if (g->is_unanswered[clock])
            tmpc_clock_applied(g->controller, g->now_s - UNTIMED_S, (uint32_t)clock,
                               g->wanted[clock]);
    for (int clock = 0; clock < TMPC_MAX_CLOCKS; clock++) {
        g->wanted[clock] = g->applied[clock] = NO_LEVEL;
        g->is_unanswered[clock] = false;
    }
    g->holds_clocks = false;
}

/* ---- Requests and tokens ---- */

static double sensor_lag_s(const tmpc_governor *g)
{
    tmpc_summary summary = {.size = sizeof summary, .sensor_lag_s = NAN};
    tmpc_explain(g->controller, &summary);
    return isnan(summary.sensor_lag_s) ? UNKNOWN_SENSOR_LAG_S : summary.sensor_lag_s;
}

/* Hands the clocks to the law or to the stock governors, as `is_stock` says. */
static void choose_hands(tmpc_governor *g)
{
    if (!g->controller || !g->in_request || g->holds_clocks != g->is_stock) return;
    if (g->holds_clocks) tmpc_request_end(g->controller, g->now_s, &(int32_t){0});
    /* In either case, what was read of the clocks is forgotten. */
    tmpc_governor_release(g);
    g->holds_clocks = !g->is_stock;
    if (g->stock_work_s > 0.0)
        g->stock_power_until_s = g->stock_work_s + SETTLING_LAGS * sensor_lag_s(g);
}

static void begin_request(tmpc_governor *g)
{
    if (g->in_request) return;
    g->in_request = true;
    g->is_stock = false;
    announce(g, &(tmpc_event){EVENT_REQUEST_START, .time_s = g->now_s});
    choose_hands(g);
}

static void count_tokens(tmpc_governor *g, int64_t count, double time_s)
{
    for (; count > 0; count--) {
        g->tokens++;
        g->is_decoding = true;
        announce(g, &(tmpc_event){EVENT_TOKEN_END, .time_s = time_s});
    }
}

/* Only what follows a chunk of a prompt shows whether it was the last, which gives a token. */
static void settle_prefill(tmpc_governor *g, bool was_last)
{
    if (g->may_owe_token && was_last) count_tokens(g, 1 + g->tokens_ahead, g->step.time_s);
    g->may_owe_token = false;
    g->tokens_ahead = 0;
}

/* A step that is still open was abandoned. */
static void end_request(tmpc_governor *g)
{
    if (!g->in_request) return;
    settle_prefill(g, true);
    g->in_request = g->in_step = g->is_mid_token = g->is_decoding = false;
    g->kernel = NO_KERNEL;
    g->untimed_kernels = 0;
    announce(g, &(tmpc_event){EVENT_REQUEST_END, .time_s = g->active_s});
    if (g->holds_clocks) tmpc_request_end(g->controller, g->now_s, &(int32_t){0});
}

/* ---- Kernels ---- */

static void count_kernel(tmpc_governor *g, uint64_t id, double start_s, double end_s,
                         double instructions)
{
    g->kernels++;
    announce(g, &(tmpc_event){EVENT_KERNEL_TIMES, .time_s = g->now_s, .kernel_id = id,
                              .start_s = start_s, .end_s = end_s, .level = g->applied[0],
                              .instructions = instructions});
}

static void end_kernel(tmpc_governor *g, double total)
{
    double instructions = NAN;
    if (g->kernel == NO_KERNEL) return;
    if (g->kernel == RUNNING_KERNEL) {
        if (total >= g->instructions_before) instructions = total - g->instructions_before;
        count_kernel(g, g->kernel_id, g->kernel_start_s, g->now_s, instructions);
    }
    g->kernel = NO_KERNEL;
    if (g->holds_clocks)
        tmpc_kernel_end(g->controller, g->now_s, instructions, g->celsius, &(int32_t){0});
}

static void start_kernel(tmpc_governor *g, const tmpc_event *event)
{
    g->kernel = event->kind == EVENT_KERNEL_START ? RUNNING_KERNEL : SUBMITTED_KERNEL;
    g->kernel_id = event->kernel_id;
    g->kernel_start_s = g->now_s;
    g->instructions_before = event->instructions;
    g->untimed_kernels += g->kernel == SUBMITTED_KERNEL;
    if (g->holds_clocks) tmpc_kernel_start(g->controller, g->kernel_id, g->now_s, &(int32_t){0});
}

static void take_kernel_times(tmpc_governor *g, uint64_t id, double start_s, double end_s)
{
    g->untimed_kernels -= g->untimed_kernels > 0;
    if (isfinite(start_s) && isfinite(end_s) && end_s >= start_s)
        count_kernel(g, id, start_s, end_s, NAN);
    if (g->holds_clocks) tmpc_observe(g->controller, id, start_s, end_s, NAN);
}

/* ---- Steps ---- */

static int64_t believed(double tokens)
{
    return tokens > MAX_STEP_TOKENS ? MAX_STEP_TOKENS : tokens >= 1.0 ? (int64_t)tokens : 1;
}

static void end_step(tmpc_governor *g, int32_t generated)
{
    if (!g->in_step) return;
    g->in_step = g->is_mid_token = false;
    g->untimed_kernels = 0;
    g->step.time_s = g->now_s;
    g->steps++;
    announce(g, &g->step);
    if (generated >= 0) count_tokens(g, generated ? believed(generated) : 0, g->now_s);
    else if (g->step.phase == TMPC_PREFILL) g->may_owe_token = true;
    else count_tokens(g, g->tokens_ahead += believed(g->step.tokens), g->now_s);
    if (g->holds_clocks) tmpc_step_end(g->controller, g->now_s, g->celsius);
}

static void start_step(tmpc_governor *g, const tmpc_event *event)
{
    tmpc_phase phase = event->phase == TMPC_PREFILL ? TMPC_PREFILL : TMPC_DECODE;
    int32_t levels[TMPC_MAX_CLOCKS];
    end_step(g, TMPC_USUAL_TOKENS);
    settle_prefill(g, phase == TMPC_DECODE || event->context == 0.0);
    choose_hands(g);
    g->has_steps = g->in_step = g->is_mid_token = true;
    g->is_decoding = phase == TMPC_DECODE;
    g->step =
        (tmpc_event){EVENT_STEP_END,          .start_s = g->now_s,       .phase = phase,
                     .tokens = event->tokens, .context = event->context, .model = event->model};
    if (g->holds_clocks)
        tmpc_step_start(g->controller, g->now_s, phase, event->tokens, event->context, event->model,
                        levels);
}

/* Among steps it only counts a token. The law then ignores it. */
static void end_token(tmpc_governor *g)
{
    count_tokens(g, g->tokens_ahead-- <= 0, g->now_s);
    if (g->has_steps) return;
    g->is_mid_token = false;
    g->untimed_kernels = 0;
    if (g->holds_clocks) tmpc_token_end(g->controller, g->now_s, g->celsius, &(int32_t){0});
}

static void take_work(tmpc_governor *g, const tmpc_event *event)
{
    event_kind kind = event->kind;
    /* Another thread's later event may have come first. */
    if (event->time_s > g->now_s) g->now_s = event->time_s;
    g->active_s = g->now_s;
    if (g->read_s - event->time_s > g->lateness_s)
        g->lateness_s = fmin(g->read_s - event->time_s, MAX_LATENESS_S);
    if (begins_work(kind)) begin_request(g);
    if (g->is_stock && g->in_request) g->stock_work_s = g->now_s;
    if (kind == EVENT_KERNEL_DROPPED && g->kernel == RUNNING_KERNEL)
        g->kernel = SUBMITTED_KERNEL; /* so it is not recorded */
    if (ends_kernel(kind)) end_kernel(g, event->instructions);

    if (kind == EVENT_KERNEL_START || kind == EVENT_KERNEL_SUBMITTED) start_kernel(g, event);
    else if (kind == EVENT_KERNEL_TIMES)
        take_kernel_times(g, event->kernel_id, event->start_s, event->end_s);
    else if (kind == EVENT_STEP_START) start_step(g, event);
    else if (kind == EVENT_STEP_END) end_step(g, event->generated);
    else if (kind == EVENT_TOKEN_END) end_token(g);
    else if (kind == EVENT_REQUEST_START) g->is_mid_token = true;
    else if (kind == EVENT_REQUEST_END) end_request(g);
    choose_hands(g);
    want_levels(g);
}

/* ---- Readings ---- */

/* A clock that cannot be read is taken at its word, but the controller is left to test it. */
static void take_level(tmpc_governor *g, const tmpc_event *event)
{
    int32_t clock = event->clock, level = event->level;
    if (clock < 0 || clock >= g->clock_count || level < 0 || level >= g->level_counts[clock])
        return;
    g->is_unanswered[clock] = false;
    if (level == g->applied[clock]) return;
    g->applied[clock] = level;
    announce(g, event);
    if (g->holds_clocks && event->kind == EVENT_LEVEL_READ)
        tmpc_clock_applied(g->controller, event->time_s, (uint32_t)clock, level);
}

static void take_temperature(tmpc_governor *g, const tmpc_event *event)
{
    g->celsius = event->celsius;
    if (!isfinite(g->celsius)) return;
    announce(g, event);
    g->read_s = event->time_s;
    /* While tokens come, they carry the reading. */
    if (!g->has_heat_limit || (g->is_decoding && g->holds_clocks)) return;
    /* This moves the law's time on, but not past work that has yet to be reported. */
    g->now_s = fmax(g->now_s, event->time_s - g->lateness_s);
    tmpc_temperature(g->controller, g->now_s, g->celsius);
    want_levels(g);
}

static void take_power(tmpc_governor *g, const tmpc_event *event)
{
    announce(g, event);
    if (g->holds_clocks && event->time_s >= g->stock_power_until_s)
        tmpc_power(g->controller, event->time_s, event->watts);
}

static void take_charge(tmpc_governor *g, double cost_s)
{
    if (g->controller && !g->is_stock && tmpc_charge(g->controller, cost_s) == TMPC_OK)
        g->charged_s += cost_s;
}

void tmpc_governor_take(tmpc_governor *g, const tmpc_event *event)
{
    event_kind kind = event->kind;
    if (kind == EVENT_CHARGE) take_charge(g, event->cost_s);
    else if (kind == EVENT_TEMPERATURE) take_temperature(g, event);
    else if (kind == EVENT_POWER) take_power(g, event);
    else if (kind == EVENT_LEVEL_READ || kind == EVENT_LEVEL_ASSUMED) take_level(g, event);
    else take_work(g, event);
}

/* ---- The passing of time ---- */

double tmpc_governor_deadline_s(const tmpc_governor *g)
{
    return g->holds_clocks ? tmpc_next_deadline_s(g->controller) : NAN;
}

void tmpc_governor_tick(tmpc_governor *g, double now_s)
{
    if (g->holds_clocks) tmpc_tick(g->controller, g->now_s = now_s, &(int32_t){0});
    want_levels(g);
}

void tmpc_governor_check_idleness(tmpc_governor *g, double now_s)
{
    double silence_s = now_s - g->active_s;
    double idle_s = g->idle_s * (g->is_mid_token || g->untimed_kernels ? IDLE_FACTOR_WITH_WORK : 1);
    if (g->in_request && g->kernel != RUNNING_KERNEL && idle_s > 0.0 && silence_s > idle_s) {
        g->now_s = now_s;
        end_request(g);
        want_levels(g);
    }
    if (g->holds_clocks && !g->in_request && silence_s > RELEASE_S) tmpc_governor_release(g);
}
