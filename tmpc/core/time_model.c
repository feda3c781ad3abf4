#include "time_model.h"

#include <string.h>

#include "time_equations.h"

#define UNKNOWN_PROMPT_VARIANCE 1.0 /* of its log time */
#define BRIEFEST_LOAD_S 0.1
#define YOUNG_SAMPLES 500.0 /* beyond these, updates are small */

static double depth(const ladder *l, int rung) { return 1.0 / l->speed[rung] - 1.0; }

/* ---- The prior ---- */

typedef struct {
    double mean, deviation;
} belief;

static belief prior(const design *d, tmpc_phase phase, int state)
{
    bool prefill = phase == TMPC_PREFILL;
    double spread = d->tuning.shape_spread;
    switch (state) {
    case SIZE:
        return (belief){-3.0, 0.2};
    case SIZE + 1:
        return (belief){prefill ? 0.8 : 0.3, 0.3};
    case COMPUTE:
        return (belief){prefill ? 1.2 : -0.3, spread};
    case MEMORY:
        return (belief){0.0, spread};
    case FIXED:
        return (belief){-3.0, 1.5 * spread};
    case SHARPNESS:
        return (belief){0.7, spread};
    case COMPUTE_PER_TOKENS:
        return (belief){prefill ? 0.8 : 0.5, 0.4 * spread};
    case HOST_PER_TOKENS:
        return (belief){0.2, 0.4 * spread};
    case MEMORY_PER_CONTEXT:
        return (belief){0.0, 0.4 * spread};
    default:
        return state >= HOST ? (belief){-1.2, 1.2 * spread} : (belief){0.0, d->tuning.size_spread};
    }
}

/* Residuals have a slope against 1 / x, a random walk down the ladder, and a little for each rung.
 * The filter is exact for them, so they still learn where the physical form has gone astray. A
 * prefill comes too seldom to pay for much of that freedom. */
static double residual_covariance(const time_model *m, const tuning *t, const ladder *l, int i,
                                  int j)
{
    double depth_i = depth(l, i), depth_j = depth(l, j);
    double slope = m->phase == TMPC_DECODE ? t->slope_residual : t->prefill_slope_residual;
    return square(slope) * depth_i * depth_j +
           square(t->ladder_residual) * lesser(depth_i, depth_j) +
           (i == j) * square(t->rung_residual);
}

static void add_prior_covariance(time_model *m, const design *d, double share)
{
    kalman *k = &m->filter;
    for (int state = SIZE; state < HOST + d->clock_count; state++)
        COVARIANCE(k, state, state) += share * square(prior(d, m->phase, state).deviation);
    for (int clock = 0; clock < d->clock_count; clock++) {
        const ladder *l = &d->ladders[clock];
        for (int i = 0; i < l->count - 1; i++)
            for (int j = 0; j < l->count - 1; j++)
                COVARIANCE(k, residual(d, clock, i), residual(d, clock, j)) +=
                    share * residual_covariance(m, &d->tuning, l, i, j);
    }
}

void tmpc_time_model_init(time_model *m, const design *d, tmpc_phase phase)
{
    m->phase = phase;
    m->load_time_s = d->tuning.load_time_s;
    m->deepest = highest_setting(d);
    memset(m->trials, 0, sizeof m->trials);
    /* Decode steps are alike, but for bursts of load. Prompts differ in ways that it cannot see. */
    m->noise = phase == TMPC_DECODE ? (noise_levels){square(0.01), square(0.06), 0.0, 0.0}
                                    : (noise_levels){square(0.03), square(0.03), 0.0, 0.0};
    tmpc_kalman_init(&m->filter, HOST + d->clock_count + d->lower_rungs);
    for (int state = SIZE; state < HOST + d->clock_count; state++)
        m->filter.mean[state] = prior(d, phase, state).mean;
    add_prior_covariance(m, d, 1.0);
    COVARIANCE(&m->filter, SIZE, SIZE) = 25.0; /* unknown at first, but it drifts as the rest do */
    tmpc_time_model_restart(m);
}

void tmpc_time_model_restart(time_model *m)
{
    tmpc_kalman_fade(&m->filter, CREDIT, 0.0, 0.0);
    m->last_end_s = -INFINITY;
    m->last_stretch = 1.0;
    m->last_log_tokens = m->unforgotten_s = 0.0;
    m->last_setting = (setting){{0}};
    m->suspecting = false;
}

/* Devices change, so doubt returns slowly to the prior's. */
static void forget(time_model *m, const design *d, double duration_s)
{
    if ((m->unforgotten_s += duration_s) < 1.0) return;
    kalman *k = &m->filter;
    double share = lesser(m->unforgotten_s / d->tuning.time_memory_s, 0.01);
    for (int i = 0; i < k->count * k->count; i++) k->covariance[i] *= 1.0 - share;
    add_prior_covariance(m, d, share);
    tmpc_kalman_fade(k, CREDIT, exp(-m->unforgotten_s / d->tuning.credit_memory_s), 0.0);
    m->unforgotten_s = 0.0;
}

/* ---- Learning ---- */

/* Adds this variance to a rung's residual, and to the others of its ladder by their depth. */
static void doubt_rung(time_model *m, const design *d, int clock, int rung, double variance)
{
    const ladder *l = &d->ladders[clock];
    /* A C caller's ladder may repeat its top, and that rung has no depth. */
    double slope_variance = depth(l, rung) > 0.0 ? variance / square(depth(l, rung)) : 0.0;
    for (int i = 0; i < l->count - 1; i++)
        for (int j = 0; j < l->count - 1; j++)
            COVARIANCE(&m->filter, residual(d, clock, i), residual(d, clock, j)) +=
                slope_variance * lesser(depth(l, i), depth(l, rung)) *
                lesser(depth(l, j), depth(l, rung));
    COVARIANCE(&m->filter, residual(d, clock, rung), residual(d, clock, rung)) += variance;
}

/* How much lower the clocks are than at the last step. It is by their speeds, since a model that
 * has gone astray may think the lower setting the faster. */
static double deepening(const time_model *m, const design *d, const setting *ran)
{
    double sum = 0.0;
    for (int clock = 0; clock < d->clock_count; clock++) {
        const ladder *l = &d->ladders[clock];
        sum += depth(l, ran->rung[clock]) - depth(l, m->last_setting.rung[clock]);
    }
    return sum;
}

/* An error far beyond the prediction's is taken for a burst of load. But a rung that is much slower
 * than was thought would then stay hidden, as a burst that comes and goes with it. So the rungs
 * that differed are doubted too, if one is new, or if two switches in a row bring bad news. */
static void admit_surprise(time_model *m, const design *d, const setting *ran, bool bad_news,
                           double error)
{
    COVARIANCE(&m->filter, LOAD, LOAD) += square(error);
    for (int clock = 0; clock < d->clock_count; clock++) {
        int now = ran->rung[clock], before = m->last_setting.rung[clock];
        if (now != before && ((bad_news && m->suspecting) || now < m->deepest.rung[clock]))
            doubt_rung(m, d, clock, now < before ? now : before, d->tuning.blame * square(error));
    }
}

/* A step against the model, taken as linear about its mean. */
typedef struct {
    double gradient[MAX_STATES], stretch, error;
    projection projection;
} linearised;

static void linearise(const time_model *m, const design *d, const timed_step *step, linearised *out)
{
    out->stretch = tmpc_stretch_of(m, d, step, out->gradient);
    out->error =
        log(step->duration_s / out->stretch) - tmpc_log_top_s(m, step->size, out->gradient);
    tmpc_kalman_project(&m->filter, out->gradient, &out->projection);
}

/* The iterated filter: linear about where the update leads, lest a large one be overconfident. */
static void relinearise(time_model *m, const design *d, const timed_step *step, double noise,
                        linearised *l)
{
    kalman *k = &m->filter;
    double before[MAX_STATES], gain = l->error / (l->projection.variance + noise);
    memcpy(before, k->mean, sizeof before);
    for (int i = 0; i < k->count; i++) k->mean[i] += gain * l->projection.covariance[i];
    linearise(m, d, step, l);
    for (int i = 0; i < k->count; i++) l->error += l->gradient[i] * (k->mean[i] - before[i]);
    memcpy(k->mean, before, sizeof before);
}

/* Errors that undo the load that was foretold show that it fades sooner than was thought. */
static void learn_load_time(time_model *m, const tuning *t, double score, double variance)
{
    double load = m->filter.mean[LOAD];
    double agreement = clip(score, -2.5, 2.5) * load / sqrt(square(load) + variance);
    m->load_time_s =
        clip(m->load_time_s * exp(t->load_time_rate * agreement), BRIEFEST_LOAD_S, t->load_time_s);
}

static void learn(time_model *m, const design *d, const timed_step *step)
{
    kalman *k = &m->filter;
    double kept = exp(lesser(m->last_end_s - step->end_s, 0.0) / m->load_time_s);
    tmpc_kalman_fade(k, LOAD, kept, (1.0 - square(kept)) * m->noise.slow_variance);
    /* The size's curve is never exact, so its error at another batch is as good as new load. */
    double log_tokens = tmpc_log_tokens(m, step->size);
    if (m->phase == TMPC_DECODE)
        COVARIANCE(k, LOAD, LOAD) +=
            square(d->tuning.batch_spread * (log_tokens - m->last_log_tokens));
    m->last_log_tokens = log_tokens;
    if (m->phase == TMPC_PREFILL) m->last_setting = step->top, m->last_stretch = 1.0;
    linearised l;
    linearise(m, d, step, &l);

    /* A switch is known only roughly in time, which matters as much as the two speeds differ. */
    double contrast = l.stretch - m->last_stretch;
    double noise = m->noise.white_variance + square(0.5 * step->unsettled_share * contrast);
    if (m->phase == TMPC_PREFILL && isnan(step->size.tokens)) noise += UNKNOWN_PROMPT_VARIANCE;
    double variance = l.projection.variance + noise, score = l.error / sqrt(variance);
    learn_load_time(m, &d->tuning, score, variance);
    setting ran = {{0}};
    for (int clock = 0; clock < d->clock_count; clock++) ran.rung[clock] = step->clocks[clock].rung;
    bool prefill = m->phase == TMPC_PREFILL, bad_news = deepening(m, d, &ran) * score > 0.0;
    double excess = fabs(score) / (prefill ? d->tuning.prefill_surprise : d->tuning.surprise);
    /* A prefill has no neighbour to show a burst, so a lone surprise counts for less (Huber). */
    if (excess > 1.0 && prefill && !(bad_news && m->suspecting)) {
        noise *= excess;
    } else if (excess > 1.0) {
        admit_surprise(m, d, &ran, bad_news, l.error);
        tmpc_kalman_project(k, l.gradient, &l.projection);
    }
    if (!same_setting(d, &ran, &m->last_setting)) m->suspecting = excess > 1.0 && bad_news;
    for (int i = 0; i < d->tuning.iterations && m->noise.samples < YOUNG_SAMPLES; i++)
        relinearise(m, d, step, noise, &l);
    tmpc_kalman_update(k, &l.projection, l.error, noise);
    tmpc_noise_learn(&m->noise, score, d->tuning.noise_rate);

    m->last_end_s = step->end_s;
    m->last_stretch = l.stretch;
    for (int clock = 0; clock < d->clock_count; clock++) {
        if (ran.rung[clock] < m->deepest.rung[clock]) m->deepest.rung[clock] = ran.rung[clock];
        m->trials[clock] += ran.rung[clock] < m->last_setting.rung[clock];
    }
    m->last_setting = ran;
    forget(m, d, step->duration_s);
}

step_estimate tmpc_time_model_take(time_model *m, const design *d, const timed_step *step,
                                   bool trusted)
{
    kalman *k = &m->filter;
    timed_step uncapped = without_ceilings(d, step);
    if (trusted) learn(m, d, &uncapped);
    step_estimate e = {.revision_s = k->mean[CREDIT]};
    k->mean[CREDIT] = 0.0;

    double gradient[MAX_STATES], stretch = tmpc_stretch_of(m, d, step, gradient);
    projection p;
    tmpc_kalman_project(k, gradient, &p);
    e.doubt = sqrt(p.variance);
    /* Real tables sometimes break the bound, so measurements that are sure of that overrule it. */
    double most = greater(most_stretch(d, step), stretch - 3.0 * e.doubt);
    e.top_s = step->duration_s / clip(stretch, 1.0, most);
    /* credit -= top_s x (the error in log stretch) */
    for (int state = 0; state < k->count; state++) {
        COVARIANCE(k, CREDIT, state) -= e.top_s * p.covariance[state];
        COVARIANCE(k, state, CREDIT) -= e.top_s * p.covariance[state];
    }
    COVARIANCE(k, CREDIT, CREDIT) += square(e.top_s) * p.variance;
    return e;
}

int tmpc_time_model_reach(const time_model *m, const design *d, int clock)
{
    const double *speed = d->ladders[clock].speed;
    int deepest = m->deepest.rung[clock], rung = deepest - (deepest > 0);
    while (rung > 0 && speed[rung - 1] >= d->tuning.reach * speed[deepest]) rung--;
    return rung;
}

double tmpc_time_model_credit_doubt_s(const time_model *m)
{
    return sqrt(greater(COVARIANCE(&m->filter, CREDIT, CREDIT), 0.0));
}
