/* The public calls: each checks its readings, and hands them to the design's law. */
#include "controller.h"

#include "sharing.h"
#include "tmpc_tune.h"

#define JITTER_S 1e-3 /* between threads' readings of the time */
#define WILD_S 60.0
#define REPORT_S 2.0
#define MAX_TIME_S 1e12
#define MAX_COUNT 1e9
#define MAX_POWER_W 1e6

static size_t size_of(const design *d)
{
    bool own = d->config.law == TMPC_LAW_TMPC;
    return sizeof(tmpc_controller) +
           (own ? tmpc_kernel_law_storage(d) : tmpc_turboinfer_storage(d));
}

size_t tmpc_controller_size(const tmpc_config *config)
{
    design d;
    return tmpc_design_init(&d, config) ? size_of(&d) : 0;
}

static void start_afresh(tmpc_controller *c)
{
    c->now_s = c->offset_s = c->debt_before_s = 0.0;
    c->started = c->rebased = false;
    tmpc_heat_init(&c->heat, &c->design);
    if (papers_law(c)) tmpc_turboinfer_init(&c->law.paper, &c->design);
    else tmpc_events_init(&c->law.own, &c->design);
}

tmpc_status tmpc_init(tmpc_controller *c, size_t size, const tmpc_config *config)
{
    size_t needed = tmpc_controller_size(config);
    if (!c || !needed || size < needed) return TMPC_BAD_CONFIG;
    tmpc_design_init(&c->design, config);
    start_afresh(c);
    return TMPC_OK;
}

int tmpc_tune(tmpc_controller *c, const char *name, double value)
{
    double *constant = tmpc_tuning_find(&c->design.tuning, name);
    if (!constant) return false;
    *constant = value;
    start_afresh(c);
    return true;
}

/* ---- Time ---- */

static budget *budget_in_use(tmpc_controller *c)
{
    return &current_phase(&c->law.own.steps)->budget;
}

static bool is_time(double time_s) { return fabs(time_s) < MAX_TIME_S; }

static bool advance(tmpc_controller *c, double time_s)
{
    if (!is_time(time_s)) return false;
    if (!c->started) c->now_s = time_s;
    c->started = true;
    double elapsed_s = time_s + c->offset_s - c->now_s;
    if (elapsed_s < -JITTER_S) {
        /* Either this reading or the last was wrong, so neither is charged for. */
        c->offset_s = c->now_s - time_s;
        if (!papers_law(c))
            budget_in_use(c)->debt_s =
                lesser(c->debt_before_s, greater(c->debt_before_s + elapsed_s, 0.0));
        c->rebased = true;
        return false;
    }
    if (!papers_law(c)) c->debt_before_s = budget_in_use(c)->debt_s;
    if (elapsed_s <= 0.0) return true;
    c->now_s = time_s + c->offset_s;
    if (c->rebased) return c->rebased = false;
    if (!isnan(c->design.config.temperature_limit_c))
        heat_run(&c->heat, elapsed_s,
                 papers_law(c) ? tmpc_turboinfer_power(&c->law.paper, &c->design)
                               : tmpc_events_power(&c->law.own, &c->design));
    return true;
}

static void forget_times(tmpc_controller *c)
{
    if (papers_law(c)) c->law.paper.kernel_start_s = NAN;
    else tmpc_events_forget_times(&c->law.own);
}

static void read_temperature(tmpc_controller *c, double temperature_c)
{
    if (isnan(temperature_c) || !tmpc_heat_read(&c->heat, &c->design, c->now_s, temperature_c))
        return;
    if (papers_law(c)) tmpc_turboinfer_cap(&c->law.paper, &c->design, &c->heat);
    else tmpc_events_cap_moved(&c->law.own, &c->design, &c->heat, c->now_s);
}

/* A call runs between these two. With a bad time, no span that touches it is measured. */
static inline bool begin_call(tmpc_controller *c, double time_s, double temperature_c)
{
    bool timed = advance(c, time_s);
    if (!timed) forget_times(c);
    read_temperature(c, temperature_c);
    return timed;
}

static inline tmpc_status end_call(tmpc_controller *c, bool timed, int32_t *level)
{
    if (!timed) forget_times(c);
    if (level) *level = papers_law(c) ? c->law.paper.level : c->law.own.clocks[0].level;
    return timed ? TMPC_OK : TMPC_BAD_READING;
}

/* ---- Steps ---- */

void tmpc_levels(const tmpc_controller *c, int32_t *levels)
{
    for (int clock = 0; clock < c->design.clock_count; clock++)
        levels[clock] = papers_law(c) ? c->law.paper.level : c->law.own.clocks[clock].level;
}

tmpc_status tmpc_step_start(tmpc_controller *c, double time_s, tmpc_phase phase, double tokens,
                            double context, uint64_t model, int32_t *levels)
{
    bool timed = begin_call(c, time_s, NAN);
    step_size size = {tokens >= 1.0 && tokens < MAX_COUNT ? tokens : NAN,
                      context >= 0.0 && context < MAX_COUNT ? context : NAN};
    if (papers_law(c)) tmpc_turboinfer_token(&c->law.paper);
    else
        tmpc_events_step_start(&c->law.own, &c->design, &c->heat, c->now_s,
                               phase == TMPC_PREFILL ? TMPC_PREFILL : TMPC_DECODE, size, model);
    tmpc_levels(c, levels);
    return end_call(c, timed, NULL);
}

tmpc_status tmpc_step_end(tmpc_controller *c, double time_s, double temperature_c)
{
    bool timed = begin_call(c, time_s, NAN);
    if (!papers_law(c)) tmpc_events_step_end(&c->law.own, &c->design, &c->heat, c->now_s);
    read_temperature(c, temperature_c);
    return end_call(c, timed, NULL);
}

tmpc_status tmpc_token_end(tmpc_controller *c, double time_s, double temperature_c, int32_t *level)
{
    bool timed = begin_call(c, time_s, temperature_c);
    if (papers_law(c)) tmpc_turboinfer_token(&c->law.paper);
    else tmpc_events_token_end(&c->law.own, &c->design, &c->heat, c->now_s);
    return end_call(c, timed, level);
}

tmpc_status tmpc_request_end(tmpc_controller *c, double time_s, int32_t *level)
{
    bool timed = begin_call(c, time_s, NAN);
    if (papers_law(c)) tmpc_turboinfer_idle(&c->law.paper);
    else tmpc_events_request_end(&c->law.own, &c->design, &c->heat, c->now_s);
    return end_call(c, timed, level);
}

/* ---- Kernels ---- */

tmpc_status tmpc_kernel_start(tmpc_controller *c, uint64_t kernel_id, double time_s, int32_t *level)
{
    bool timed = begin_call(c, time_s, NAN);
    if (papers_law(c)) tmpc_turboinfer_start(&c->law.paper, &c->design, kernel_id, c->now_s);
    else tmpc_events_kernel_start(&c->law.own, &c->design, &c->heat, c->now_s, kernel_id);
    return end_call(c, timed, level);
}

tmpc_status tmpc_kernel_end(tmpc_controller *c, double time_s, double instructions,
                            double temperature_c, int32_t *level)
{
    bool timed = begin_call(c, time_s, temperature_c), feasible = true;
    if (papers_law(c))
        feasible = tmpc_turboinfer_end(&c->law.paper, &c->design, c->now_s, instructions);
    else tmpc_events_kernel_end(&c->law.own, &c->design, &c->heat, c->now_s);
    tmpc_status status = end_call(c, timed, level);
    return feasible ? status : TMPC_INFEASIBLE;
}

tmpc_status tmpc_tick(tmpc_controller *c, double time_s, int32_t *level)
{
    bool timed = begin_call(c, time_s, NAN);
    if (!papers_law(c)) tmpc_events_tick(&c->law.own, &c->design, &c->heat, c->now_s);
    return end_call(c, timed, level);
}

double tmpc_next_deadline_s(const tmpc_controller *c)
{
    return papers_law(c) ? NAN : c->law.own.kernels.deadline_s - c->offset_s;
}

tmpc_status tmpc_observe(tmpc_controller *c, uint64_t kernel_id, double start_s, double end_s,
                         double instructions)
{
    if (!(is_time(start_s) && is_time(end_s) && end_s > start_s) ||
        start_s + c->offset_s < c->now_s - WILD_S || end_s + c->offset_s > c->now_s + WILD_S)
        return TMPC_BAD_READING;
    if (papers_law(c))
        tmpc_turboinfer_observe(&c->law.paper, &c->design, kernel_id, end_s - start_s,
                                instructions);
    else tmpc_events_observe(&c->law.own, start_s + c->offset_s, end_s + c->offset_s);
    return TMPC_OK;
}

/* ---- Readings. They may come from a thread that is behind, so they never turn the time back. ----
 */

tmpc_status tmpc_power(tmpc_controller *c, double time_s, double watts)
{
    if (!is_time(time_s) || !(watts > 0.0 && watts < MAX_POWER_W)) return TMPC_BAD_READING;
    if (!papers_law(c))
        tmpc_events_power_read(&c->law.own, &c->design, time_s + c->offset_s, watts);
    return TMPC_OK;
}

tmpc_status tmpc_temperature(tmpc_controller *c, double time_s, double temperature_c)
{
    if (!is_time(time_s)) return TMPC_BAD_READING;
    return end_call(
        c,
        begin_call(c, greater(time_s, c->started ? c->now_s - c->offset_s : time_s), temperature_c),
        NULL);
}

tmpc_status tmpc_clock_applied(tmpc_controller *c, double time_s, uint32_t clock, int32_t level)
{
    if (clock >= (uint32_t)c->design.clock_count) return TMPC_BAD_READING;
    const ladder *l = &c->design.ladders[clock];
    if (level < 0 || level > l->level[l->count - 1]) return TMPC_BAD_READING;
    /* The level counts even with a bad time, or a later report would be taken for this one. */
    bool timed = fabs(time_s + c->offset_s - c->now_s) < REPORT_S;
    if (papers_law(c)) c->law.paper.applied_level = level;
    else
        tmpc_actuator_report(&c->law.own.clocks[clock], l, timed ? time_s + c->offset_s : c->now_s,
                             level, timed);
    return is_time(time_s) ? TMPC_OK : TMPC_BAD_READING;
}

tmpc_status tmpc_clock_shared(tmpc_controller *c, double time_s, uint32_t clock, int32_t level)
{
    if (clock >= (uint32_t)c->design.clock_count || !is_time(time_s)) return TMPC_BAD_READING;
    const ladder *l = &c->design.ladders[clock];
    if (level < 0 || level > l->level[l->count - 1]) return TMPC_BAD_READING;
    if (!papers_law(c))
        tmpc_actuator_share(&c->law.own.clocks[clock], l, time_s + c->offset_s, level);
    return TMPC_OK;
}

tmpc_status tmpc_level_applied(tmpc_controller *c, double time_s, int32_t level)
{
    return tmpc_clock_applied(c, time_s, 0, level);
}

tmpc_status tmpc_charge(tmpc_controller *c, double seconds)
{
    if (!(seconds >= 0.0 && seconds < WILD_S)) return TMPC_BAD_READING;
    if (!papers_law(c)) budget_overhead(budget_in_use(c), seconds, c->heat.binding);
    return TMPC_OK;
}
