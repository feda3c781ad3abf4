/* Which rung was in force when, and how long a request takes. Twin: tmpc/twin/actuator.py. */
#include "budget.h"

#define MAX_PENDING 256
#define MAX_PENDING_S 0.5
#define OUTLIER 8.0
#define RELEASE 0.2

static change *at(actuator *a, int64_t index) { return a->changes + (index & (CHANGES - 1)); }

static void record(actuator *a, double time_s, int level, int rung)
{
    if (a->count > 0) time_s = greater(time_s, at(a, a->count - 1)->time_s);
    *at(a, a->count++) = (change){time_s, level, rung};
}

void tmpc_actuator_init(actuator *a, const ladder *l, double latency_s)
{
    a->latency_s = latency_s;
    a->ceiling = l->count - 1;
    a->level = l->level[a->ceiling];
    a->reported_level = NONE;
    record(a, -INFINITY, a->level, a->ceiling);
    a->confirmed = 1;
}

void tmpc_actuator_request(actuator *a, const ladder *l, double now_s, int rung)
{
    int level = l->level[rung >= a->ceiling ? l->count - 1 : rung];
    if (level == a->level) return;
    a->level = level;
    record(a, now_s, level, rung > a->ceiling ? a->ceiling : rung < a->floor ? a->floor : rung);
}

static void measure(actuator *a, double sample_s)
{
    double latency_s = sample_s, recent_s = greater(sample_s, a->last_latency_s);
    if (a->measured && recent_s < a->latency_s / OUTLIER) latency_s = recent_s;
    else if (a->measured && sample_s < a->latency_s)
        latency_s = a->latency_s + RELEASE * (sample_s - a->latency_s);
    a->latency_s = latency_s;
    a->last_latency_s = sample_s;
    a->measured = true;
}

void tmpc_actuator_report(actuator *a, const ladder *l, double time_s, int level, bool timed)
{
    if (level == a->reported_level) return;
    bool first = a->reported_level == NONE;
    a->reported_level = level;
    int rung = l->count - 1;
    while (rung > 0 && l->level[rung] > level) rung--;
    if (rung > a->ceiling || rung < a->floor) timed = false;
    if (rung > a->ceiling) a->ceiling = l->count - 1;
    if (rung < a->floor) a->floor = 0;

    if (a->confirmed < a->count - MAX_PENDING) a->confirmed = a->count - MAX_PENDING;
    while (a->confirmed < a->count &&
           at(a, a->confirmed)->time_s < time_s - MAX_PENDING_S - 2.0 * a->latency_s)
        a->confirmed++;
    int64_t due = a->confirmed, match = a->confirmed;
    while (due < a->count && at(a, due)->time_s <= time_s) due++;
    while (match < due && at(a, match)->level != level) match++;

    if (match < due) {
        if (timed) measure(a, time_s - at(a, match)->time_s);
    } else {
        /* Nobody asked for this level: a clamp. It answers the oldest request that it cuts. */
        if (first && level == at(a, a->confirmed - 1)->level) return;
        for (match = a->confirmed; match < due && at(a, match)->level < level;) match++;
        if (match == due && due > a->confirmed) match = a->confirmed;
        int asked = at(a, match < due ? match : due - 1)->level;
        if (level < asked) a->ceiling = rung;
        if (level > asked) a->floor = rung;
    }
    if (match < due) {
        at(a, match)->rung = rung;
        a->confirmed = match + 1;
    } else if (due == a->count) {
        record(a, time_s, a->level, rung);
        a->confirmed = a->count;
    } else {
        at(a, due - 1)->rung = rung;
    }
}

/* A request takes effect at some time within the latency; the worst case is assumed. */
exposure tmpc_actuator_exposure(const actuator *a, double start_s, double end_s)
{
    int64_t oldest = a->count > CHANGES ? a->count - CHANGES : 0, index = a->count - 1;
    const change *c = a->changes + (index & (CHANGES - 1));
    while (index > oldest && c->time_s >= end_s) c = a->changes + (--index & (CHANGES - 1));
    exposure e = {c->rung, c->rung, 0.0};
    while (c->time_s + a->latency_s > start_s) {
        double settled_s = c->time_s + a->latency_s;
        if (index == oldest) return (exposure){e.rung, 0, end_s - start_s};
        c = a->changes + (--index & (CHANGES - 1));
        if (c->rung == e.rung) continue;
        e.unsettled_s = greater(e.unsettled_s, lesser(settled_s, end_s) - start_s);
        if (c->rung < e.slowest) e.slowest = c->rung;
    }
    return e;
}
