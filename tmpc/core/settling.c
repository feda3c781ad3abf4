#include "settling.h"

#define LEAST_SWITCHES 6.0
#define LATE_SHARE 0.35 /* of a switch: early steps must lag by less, by two sigmas */

latency tmpc_latency_of(const settling *s, const design *d, const actuator *clocks, int clock)
{
    const actuator *a = &clocks[clock];
    const tuning *t = &d->tuning;
    /* An assumed latency is never taken to be shorter than the usual. */
    double assumed_s = a->measured ? a->latency_s : greater(a->latency_s, t->least_latency_s);
    if (a->measured || s->passed) return (latency){assumed_s, assumed_s};
    /* A declared one is believed within a factor, unless it is too short for a usual driver. */
    bool likely = d->ladders[clock].declared_latency_s >= 0.1 * t->least_latency_s;
    double longest_s = lesser(t->longest_latency_s, likely ? 3.0 * assumed_s : INFINITY);
    return (latency){assumed_s, greater(a->latency_s, longest_s)};
}

latency tmpc_slowest_latency(const settling *s, const design *d, const actuator *clocks)
{
    latency most = {0.0, 0.0};
    for (int clock = 0; clock < d->clock_count; clock++) {
        if (!actuator_has_moved(&clocks[clock])) continue;
        latency own = tmpc_latency_of(s, d, clocks, clock);
        most.assumed_s = greater(most.assumed_s, own.assumed_s);
        most.proven_s = greater(most.proven_s, own.proven_s);
    }
    return most;
}

bool tmpc_settling_expose(const settling *s, const design *d, const actuator *clocks,
                          double expected_s, timed_step *step)
{
    double start_s = step->end_s - step->duration_s;
    bool proven = true;
    for (int clock = 0; clock < d->clock_count; clock++) {
        const actuator *a = &clocks[clock];
        latency own = tmpc_latency_of(s, d, clocks, clock);
        exposure *e = &step->clocks[clock];
        *e = actuator_exposure(a, start_s, step->end_s, own.assumed_s);
        step->unsettled_share = greater(step->unsettled_share, e->unsettled_s / expected_s);
        /* An unknown latency may be anything up to the one that is assumed. */
        if (!a->measured && isnan(d->ladders[clock].declared_latency_s)) e->unsettled_s *= 0.5;
        exposure worst = actuator_exposure(a, start_s, step->end_s, own.proven_s);
        proven &= worst.unsettled_s <= d->tuning.settled_share * expected_s;
    }
    return proven;
}

void tmpc_settling_switch(settling *s, double contrast)
{
    s->contrast = contrast;
    s->before_log_s = s->last_log_s;
    s->early_log_s = s->last_log_s = NAN;
}

/* How far the early step was still behind, against how far the switch really went. The expected
 * contrast only weighs them, since a model that overrates it must not pass the test. */
void tmpc_settling_take(settling *s, double log_s, bool proven)
{
    if (!proven) {
        if (isnan(s->early_log_s)) s->early_log_s = log_s;
        return;
    }
    double behind = s->early_log_s - log_s, went = s->before_log_s - log_s;
    double excess = s->contrast * (behind - LATE_SHARE * went);
    s->last_log_s = log_s;
    s->contrast = NAN;
    if (isnan(excess)) return;
    s->count++;
    s->sum += excess;
    s->squares += square(excess);
    s->passed |= s->count >= LEAST_SWITCHES && s->sum + 2.0 * sqrt(s->squares) < 0.0;
}
