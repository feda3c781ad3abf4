#include "step_law.h"

#include <string.h>

#define MEAN_WEIGHT 0.1
#define FIRST_UNSETTLED_SHARE 0.5 /* more, as a phase always starts with a switch */
#define STEPS_IN_INTERVAL 3.0     /* at least, as prompts differ much in length */
#define OTHER_WORK_RATIO 2.5      /* of a decode step's time to what was expected */
#define OTHER_PROMPT_RATIO 1.3    /* the same for a prompt, beyond its noise */
#define KNOWN_PROMPTS 20.0
#define IDLE_RATIO 8.0

static int work_of(int model, tmpc_phase phase) { return PHASES * model + (int)phase; }

void tmpc_step_law_init(step_law *law, const design *d)
{
    memset(law, 0, offsetof(step_law, models));
    tmpc_power_model_init(&law->power, d);
    tmpc_step_law_idle(law, d, -INFINITY);
    tmpc_step_law_select(law, d, 0, TMPC_DECODE);
}

static void begin_learning(phase_state *p, const design *d, tmpc_phase phase)
{
    tmpc_time_model_init(&p->time, d, phase);
    tmpc_probing_init(&p->probing, d);
    p->steps = 0;
    p->strays = 0;
    p->plan.steps_left = 0.0;
}

static void begin_model(step_law *law, const design *d, uint64_t id)
{
    model_state *m = &law->models[law->model];
    memset(m, 0, sizeof *m);
    m->id = id;
    for (int phase = 0; phase < PHASES; phase++) {
        phase_state *p = &m->phases[phase];
        const tmpc_config *c = &d->config;
        begin_learning(p, d, (tmpc_phase)phase);
        tmpc_budget_init(&p->budget,
                         phase == TMPC_PREFILL ? c->max_prefill_slowdown : c->max_slowdown);
        tmpc_power_model_forget_work(&law->power, d, work_of(law->model, (tmpc_phase)phase));
    }
}

void tmpc_step_law_make_room(step_law *law, const design *d, int models)
{
    for (law->model = models; law->model-- > 0;) begin_model(law, d, 0);
    law->model = 0;
    law->model_count = models;
    law->selections++;
}

void tmpc_step_law_select(step_law *law, const design *d, uint64_t model, tmpc_phase phase)
{
    int found = 0, stalest = 0, before = work_of(law->model, law->phase);
    for (; found < law->model_count && law->models[found].id != model; found++)
        if (law->models[found].last_used < law->models[stalest].last_used) stalest = found;
    if (found < law->model_count) {
        law->model = found;
    } else {
        /* Model 0 is there from the start, and gives up its place if it has never run. */
        bool unused = law->model_count == 1 && law->selections == 1;
        law->model = unused || found == TMPC_MAX_MODELS ? stalest : law->model_count++;
        begin_model(law, d, model);
        before = NONE;
    }
    law->phase = phase;
    law->models[law->model].last_used = ++law->selections;
    if (work_of(law->model, phase) != before) law->hold_until_s = -INFINITY, law->begun = false;
}

void tmpc_step_law_replan(step_law *law)
{
    for (int model = 0; model < law->model_count; model++)
        for (int phase = 0; phase < PHASES; phase++)
            law->models[model].phases[phase].plan.steps_left = 0.0;
}

/* ---- Choosing ---- */

/* The slowdown that the steps between probes may have. */
static double decide_allowance(step_law *law, const design *d, latency slowest)
{
    const tuning *t = &d->tuning;
    phase_state *p = current_phase(law);
    double sigmas = law->phase == TMPC_DECODE ? t->decode_margin : t->prefill_margin;
    if (slowest.proven_s >= t->longest_latency_s && slowest.proven_s > slowest.assumed_s)
        sigmas *= t->unproven_margin;
    double margin_s = sigmas * tmpc_time_model_credit_doubt_s(&p->time);
    tmpc_budget_decide(&p->budget, d, STEPS_IN_INTERVAL * p->mean_top_s, t->overdraft, margin_s);
    return greater(p->budget.allowance - p->budget.overhead_share, 0.0) / (1.0 - p->probing.share);
}

static void make_plan(step_law *law, plan_inputs *in)
{
    const phase_state *decode = &law->models[law->model].phases[TMPC_DECODE];
    if (law->phase == TMPC_PREFILL && plan_exists(&decode->plan)) {
        in->decode = &decode->plan;
        in->decode_repaying = decode->budget.repaying;
        for (int clock = 0; clock < in->design->clock_count; clock++)
            in->latencies_s[clock] =
                tmpc_latency_of(&law->settling, in->design, in->clocks, clock).assumed_s;
    }
    tmpc_planner_plan(&current_phase(law)->plan, in, &law->seed);
}

static setting choose(step_law *law, const design *d, const actuator *clocks, heat *h, double now_s)
{
    phase_state *p = current_phase(law);
    latency slowest = tmpc_slowest_latency(&law->settling, d, clocks);
    plan_inputs in = {
        .design = d,
        .clocks = clocks,
        .time = &p->time,
        .power = &law->power,
        .budget = &p->budget,
        .work = work_of(law->model, law->phase),
        .size = law->size,
        .allowance = decide_allowance(law, d, slowest),
        .heat_cap = h->cap,
    };
    bool planned = tmpc_planner_holds(&p->plan, &in);
    if (now_s < law->hold_until_s && (planned || !(h->cap < 1.0))) return law->setting;
    if (!planned) make_plan(law, &in);
    h->binding = p->plan.limit == TMPC_LIMIT_TEMPERATURE;

    /* A setting is held for several latencies, so that most steps are settled and can teach. */
    bool decode = law->phase == TMPC_DECODE;
    double step_s = tmpc_time_model_top_s(&p->time, law->size);
    double probe_steps = 1.0, hold_s = d->tuning.hold_latencies * slowest.assumed_s;
    bool switch_spoils_step = slowest.proven_s > d->tuning.settled_share * step_s;
    if (decode && switch_spoils_step) {
        probe_steps += greater(slowest.proven_s / step_s, 1.0);
        hold_s = greater(hold_s, slowest.proven_s + 2.0 * step_s);
    }
    /* A reply may be too short for a probe of its own, which then starts with the prompt. */
    bool unfinished = !decode && law->models[law->model].unfinished_probes > 1;
    bool probe = unfinished || law->power.wants_top || tmpc_probing_due(&p->probing, probe_steps);
    if (decode) law->probing = probe;
    if (!h->binding && (p->budget.repaying || probe)) {
        law->target_time = NAN;
        law->hold_until_s = -INFINITY;
        return p->plan.top;
    }
    law->target_time = tmpc_planner_target(&p->plan, &in);
    law->hold_s = hold_s;
    setting next = tmpc_planner_next(&p->plan, &in, greater(hold_s, step_s), p->mean_top_s);
    if (!same_setting(d, &next, &law->setting)) law->hold_until_s = now_s + hold_s;
    return next;
}

void tmpc_step_law_start(step_law *law, const design *d, const actuator *clocks, heat *h,
                         double now_s, step_size size)
{
    phase_state *p = current_phase(law);
    law->size = size;
    setting next = choose(law, d, clocks, h, now_s);
    const time_curves *curves = &p->plan.curves;
    bool switches = !same_setting(d, &next, &law->setting);
    law->switched = law->begun && (law->switched || switches);
    law->begun = true;
    if (switches) {
        double contrast = time_at(d, curves, &law->setting) / time_at(d, curves, &next);
        tmpc_settling_switch(&law->settling, law->switched ? log(contrast) : NAN);
    }
    law->setting = next;
    law->heat_power = tmpc_heat_power_of(d, &next);
    tmpc_power_model_run(&law->power, d, now_s, work_of(law->model, law->phase), &next, curves);
}

/* ---- Learning and paying ---- */

/* Prompts vary, and their lengths may be unknown or wrong, so they are judged by their noise. */
static double other_work_ratio(const time_model *m, step_size size)
{
    if (m->phase == TMPC_DECODE) return OTHER_WORK_RATIO;
    if (isnan(size.tokens) || m->noise.samples < KNOWN_PROMPTS) return INFINITY;
    double noise = sqrt(m->noise.white_variance + m->noise.slow_variance);
    return OTHER_PROMPT_RATIO * exp(3.0 * noise);
}

/* One step that is far from what was expected may have been interrupted. Two in a row are other
 * work under the same name, so the phase is learned afresh. */
static bool is_stray(phase_state *p, const design *d, const timed_step *step, double expected_s)
{
    timed_step uncapped = without_ceilings(d, step);
    double ratio = other_work_ratio(&p->time, step->size);
    bool far = step->duration_s > ratio * most_stretch(d, &uncapped) * expected_s ||
               expected_s > ratio * step->duration_s;
    p->strays = far ? p->strays + 1 : 0;
    if (p->strays < 2) return far;
    begin_learning(p, d, p->time.phase);
    return false;
}

static bool ran_at_top(const design *d, const timed_step *step)
{
    for (int clock = 0; clock < d->clock_count; clock++)
        if (step->clocks[clock].rung < step->top.rung[clock]) return false;
    return true;
}

/* Whether a step below the top may teach. At the phase's first setting, any delay recurs with every
 * request and is no error. After that, a latency that is in doubt must surely be over. */
static bool is_settled(const step_law *law, const design *d, const timed_step *step,
                       latency slowest, bool proven)
{
    if (!law->switched) return step->unsettled_share <= FIRST_UNSETTLED_SHARE;
    bool in_doubt = !proven && slowest.proven_s > slowest.assumed_s;
    return !in_doubt && step->unsettled_share <= d->tuning.settled_share;
}

/* Doubt matters less where the budget is not being used up. */
static double room_for_doubt(const phase_state *p, const design *d, const timed_step *step,
                             step_estimate e)
{
    double allowed = p->budget.slowdown;
    double spare = clip(allowed - (step->duration_s / e.top_s - 1.0), 0.0, allowed);
    return allowed + (p->plan.limit == TMPC_LIMIT_ENERGY) * d->tuning.spare_relief * spare;
}

static void finish_probe(step_law *law, const timed_step *step, latency slowest)
{
    tmpc_probing_done(&current_phase(law)->probing, &law->seed);
    /* Having waited for the switch, a probe stays for a while longer. */
    if (law->probing) law->hold_until_s = step->end_s + 0.5 * slowest.proven_s - step->duration_s;
    if (law->phase == TMPC_DECODE)
        law->probing = false, law->models[law->model].unfinished_probes = 0;
}

static void pay(step_law *law, const design *d, const timed_step *step, step_estimate e,
                bool capped)
{
    phase_state *p = current_phase(law);
    if (!isnan(law->target_time)) {
        double allowed_s = e.top_s * law->target_time / time_at(d, &p->plan.curves, &step->top);
        double turn_s = greater(greater(p->mean_top_s, e.top_s), law->hold_s);
        tmpc_planner_settle(&p->plan, &p->budget, allowed_s - step->duration_s, turn_s);
    }
    budget_charge(&p->budget, step->duration_s, e.top_s, capped);
    if (!capped) budget_revise(&p->budget, e.revision_s);
}

bool tmpc_step_law_end(step_law *law, const design *d, const actuator *clocks, const heat *h,
                       double start_s, double end_s)
{
    phase_state *p = current_phase(law);
    timed_step step = {law->size, end_s, end_s - start_s, {{0}}, top_of(d, clocks), 0.0};
    /* Not by the step's own time, or only those that noise had slowed would seem settled. */
    bool known = p->time.noise.samples > 0.0, decode = law->phase == TMPC_DECODE;
    double expected_s = known ? tmpc_time_model_top_s(&p->time, law->size) : step.duration_s;
    bool proven = tmpc_settling_expose(&law->settling, d, clocks, expected_s, &step);
    bool stray = is_stray(p, d, &step, expected_s) && decode; /* a lone prompt still teaches */
    if (stray && step.duration_s > IDLE_RATIO * expected_s) return false;

    latency slowest = tmpc_slowest_latency(&law->settling, d, clocks);
    bool at_top = ran_at_top(d, &step);
    bool trusted = !stray && (at_top ? proven : is_settled(law, d, &step, slowest, proven));
    step_estimate e = tmpc_time_model_take(&p->time, d, &step, trusted);
    p->mean_top_s += greater(MEAN_WEIGHT, 1.0 / (double)++p->steps) * (e.top_s - p->mean_top_s);
    p->plan.steps_left--;
    if (!at_top)
        tmpc_probing_count(&p->probing, d, law->phase, e.doubt, room_for_doubt(p, d, &step, e),
                           p->plan.energy);
    else if (trusted) finish_probe(law, &step, slowest);
    if (decode && step.unsettled_share <= d->tuning.settled_share)
        tmpc_settling_take(&law->settling, log(step.duration_s), proven);
    pay(law, d, &step, e, h->binding);
    if (tmpc_power_model_explore(&law->power, d, step.duration_s, &law->seed))
        tmpc_step_law_replan(law);
    return true;
}

void tmpc_step_law_idle(step_law *law, const design *d, double now_s)
{
    law->hold_until_s = -INFINITY;
    law->heat_power = 0.0;
    if (law->probing) law->models[law->model].unfinished_probes++;
    law->probing = law->begun = false;
    tmpc_settling_switch(&law->settling, NAN);
    tmpc_power_model_idle(&law->power, d, now_s);
}

void tmpc_step_law_explain(const step_law *law, const design *d, int model, tmpc_phase phase,
                           tmpc_phase_summary *out)
{
    const phase_state *p = &law->models[model].phases[phase];
    bool learning = p->steps < 2 && p->plan.limit != TMPC_LIMIT_TEMPERATURE;
    out->model = law->models[model].id;
    out->steps = p->steps;
    out->budget = p->budget.slowdown;
    out->allowance = p->budget.allowance;
    out->debt_s = p->budget.debt_s;
    out->probe_share = p->probing.share;
    out->slowdown_doubt = greater(0.0, p->probing.doubt);
    out->limit = learning ? TMPC_LIMIT_LEARNING : p->plan.limit;
    tmpc_planner_explain(&p->plan, d, &law->power, work_of(model, phase), out);
}
