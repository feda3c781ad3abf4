#include "planner.h"

#define FLOOR_TEST_CHANCE 0.1
#define TRIAL_STEPS 8.0 /* a bold guess is probably wrong, so it is soon drawn again */
#define REPAYING_DEARNESS 10.0

bool tmpc_planner_holds(const planner *p, const plan_inputs *in)
{
    setting top = top_of(in->design, in->clocks);
    return p->steps_left > 0.0 && same_setting(in->design, &top, &p->top) &&
           !(fabs(in->size.tokens - p->size.tokens) > 0.2 * in->size.tokens) &&
           fabs(in->allowance - p->allowance) <= 0.25 * in->budget->slowdown;
}

/* A clock that a prefill leaves below decoding's setting slows the reply's start as it rises.
 * That is dearer while decoding repays its debt, for at the top it has no other remedy. */
static void price_switching_back(const plan_inputs *in, power_curves *power)
{
    const design *d = in->design;
    const time_curves *curves = &in->decode->curves;
    double top_s = tmpc_time_model_top_s(in->time, in->size);
    double dearness = in->decode_repaying ? REPAYING_DEARNESS : 1.0;
    for (int clock = 0; clock < d->clock_count; clock++) {
        setting s = in->decode->mixture.faster.setting;
        double usual = time_at(d, curves, &s);
        double cost = dearness * d->tuning.switch_back_cost * in->latencies_s[clock] / top_s;
        while (s.rung[clock]-- > 0)
            power->work[clock][s.rung[clock]] += cost * (1.0 - usual / time_at(d, curves, &s));
    }
}

double tmpc_heat_power_of(const design *d, const setting *s)
{
    double power = 0.0, top = 0.0;
    for (int clock = 0; clock < d->clock_count; clock++) {
        const ladder *l = &d->ladders[clock];
        power += l->power[s->rung[clock]];
        top += l->power[l->count - 1];
    }
    return power / top;
}

/* The temperature limit beats the budget. The cap's scale and the power model's are matched at the
 * lowest setting and at the top. */
static void keep_cap(planner *p, const plan_inputs *in, const setting *floor)
{
    const design *d = in->design;
    power_curves power;
    tmpc_power_model_curves(in->power, d, in->work, &p->curves, false, &power);
    operating_point top = point_at(d, &p->curves, &power, &p->top);
    operating_point lowest = point_at(d, &p->curves, &power, floor);
    double least = lesser(tmpc_heat_power_of(d, floor), 0.9);
    double share = (in->heat_cap - least) / (1.0 - least);
    double cap = share * top.energy / top.time + (1.0 - share) * lowest.energy / lowest.time;
    mixture cool = tmpc_allocate_power(&(choices){d, &p->curves, &power, *floor, p->top}, cap);
    if (cool.time > p->mixture.time || in->budget->repaying)
        p->mixture = cool, p->limit = TMPC_LIMIT_TEMPERATURE;
}

static void allocate(planner *p, const choices *c)
{
    double allowed = (1.0 + p->allowance) * time_at(c->design, c->time, &c->top);
    p->mixture = tmpc_allocate_time(c, allowed);
    p->limit = p->mixture.time < allowed - 1e-6 ? TMPC_LIMIT_ENERGY : TMPC_LIMIT_BUDGET;
    double top_energy = point_at(c->design, c->time, c->power, &c->top).energy;
    p->energy = greater(p->mixture.faster.energy, p->mixture.slower.energy) / top_energy;
}

/* Whether a clock that has seldom been lowered is below the top in this setting. */
static bool tries_a_clock(const planner *p, const plan_inputs *in, const setting *s)
{
    const design *d = in->design;
    for (int clock = 0; clock < d->clock_count; clock++)
        if (s->rung[clock] < p->top.rung[clock] && in->time->trials[clock] < d->tuning.least_trials)
            return true;
    return false;
}

/* A clock that the prior finds not worth lowering may be free on this device. Decoding's steps are
 * cheap, so budget that is left over goes to finding out. One trial may meet a burst of load. */
static bool is_bold(const planner *p, const plan_inputs *in)
{
    return p->limit == TMPC_LIMIT_ENERGY && in->time->phase == TMPC_DECODE &&
           tries_a_clock(p, in, &(setting){{0}});
}

void tmpc_planner_plan(planner *p, const plan_inputs *in, uint64_t *seed)
{
    const design *d = in->design;
    const tuning *t = &d->tuning;
    p->size = in->size;
    p->top = top_of(d, in->clocks);
    p->allowance = in->allowance;
    p->steps_left = lesser(in->time->noise.samples / 8.0, t->plan_steps);

    /* Only asking below a reported floor can show that it has lifted. */
    bool heeds_floor = random_uniform(seed) > FLOOR_TEST_CHANCE;
    setting floor = {{0}}, lowest = {{0}};
    for (int clock = 0; clock < d->clock_count; clock++) {
        const actuator *a = &in->clocks[clock];
        floor.rung[clock] = heeds_floor * (int)lesser(a->floor, a->ceiling);
        lowest.rung[clock] =
            (int)clip(tmpc_time_model_reach(in->time, d, clock), floor.rung[clock], a->ceiling);
    }

    bool bold = is_bold(p, in);
    double spread = bold ? t->first_exploration : t->time_exploration;
    time_curves guess;
    power_curves power;
    tmpc_time_model_curves(in->time, d, in->size, 0.0, NULL, &p->curves);
    tmpc_time_model_curves(in->time, d, in->size, spread, seed, &guess);
    tmpc_power_model_curves(in->power, d, in->work, &p->curves, true, &power);
    if (in->decode) price_switching_back(in, &power);
    allocate(p, &(choices){d, &guess, &power, lowest, p->top});

    /* A guess so hopeful that even its faster setting is out of reach would only hold the top. */
    double reach = (1.0 + (1.0 + t->slack) * p->allowance) * time_at(d, &p->curves, &p->top);
    if (time_at(d, &p->curves, &p->mixture.faster.setting) > reach)
        allocate(p, &(choices){d, &p->curves, &power, lowest, p->top});
    if (bold && tries_a_clock(p, in, &p->mixture.slower.setting))
        p->steps_left = lesser(p->steps_left, TRIAL_STEPS);
    if (in->heat_cap < 1.0) keep_cap(p, in, &floor);
}

double tmpc_planner_target(const planner *p, const plan_inputs *in)
{
    if (p->limit == TMPC_LIMIT_TEMPERATURE) return p->mixture.time;
    return (1.0 + in->allowance) * time_at(in->design, &p->curves, &p->top);
}

setting tmpc_planner_next(const planner *p, const plan_inputs *in, double hold_s,
                          double usual_step_s)
{
    const design *d = in->design;
    const setting *slower = &p->mixture.slower.setting, *faster = &p->mixture.faster.setting;
    double scale_s = hold_s / time_at(d, &p->curves, &p->top), target = tmpc_planner_target(p, in);
    double slack_s = d->tuning.slack * in->budget->slowdown * greater(hold_s, usual_step_s);
    if (scale_s * (time_at(d, &p->curves, slower) - target) <= greater(p->unspent_s, 1e-12))
        return *slower;
    bool affordable = scale_s * (time_at(d, &p->curves, faster) - target) <=
                      greater(p->unspent_s + slack_s, 1e-12);
    return affordable || p->limit == TMPC_LIMIT_TEMPERATURE ? *faster : p->top;
}

void tmpc_planner_settle(planner *p, const budget *b, double unspent_s, double turn_s)
{
    double span = fabs(p->mixture.slower.time - p->mixture.faster.time) + b->slowdown;
    p->unspent_s = clip(p->unspent_s + unspent_s, -2.0 * span * turn_s, 2.0 * span * turn_s);
}

void tmpc_planner_explain(const planner *p, const design *d, const power_model *power, int work,
                          tmpc_phase_summary *out)
{
    const mixture *m = &p->mixture;
    for (int clock = 0; clock < d->clock_count; clock++) {
        const ladder *l = &d->ladders[clock];
        int top = l->count - 1;
        out->faster_levels[clock] = l->level[plan_exists(p) ? m->faster.setting.rung[clock] : top];
        out->slower_levels[clock] = l->level[plan_exists(p) ? m->slower.setting.rung[clock] : top];
    }
    if (!plan_exists(p)) return;

    power_curves curves;
    tmpc_power_model_curves(power, d, work, &p->curves, false, &curves);
    operating_point top = point_at(d, &p->curves, &curves, &p->top);
    operating_point faster = point_at(d, &p->curves, &curves, &m->faster.setting);
    operating_point slower = point_at(d, &p->curves, &curves, &m->slower.setting);
    double span = m->slower.time - m->faster.time;
    double share = out->slower_share = span > 0.0 ? (m->time - m->faster.time) / span : 0.0;
    out->slowdown = (faster.time + share * (slower.time - faster.time)) / top.time - 1.0;
    out->saving = 1.0 - (faster.energy + share * (slower.energy - faster.energy)) / top.energy;
}
