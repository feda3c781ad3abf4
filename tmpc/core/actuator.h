/* What one clock was at when, and how long a request takes to act. */
#ifndef TMPC_ACTUATOR_H
#define TMPC_ACTUATOR_H

#include "design.h"

#define CHANGES 256

typedef struct {
    double time_s;
    int32_t level; /* asked for */
    int32_t rung;  /* expected, or reported */
} clock_change;

typedef struct {
    int level;          /* the latest that was asked for */
    int shared_level;   /* below which another user of the clock keeps it from going */
    int floor, ceiling; /* the rungs to which reports have shown it to be clamped */
    double latency_s;
    bool measured; /* by reports; otherwise the latency is only assumed */

    /* Private */
    clock_change changes[CHANGES];
    uint64_t count, answered;
    double last_latency_s;
    int reported_level;
} actuator;

/* What a span of time ran at. A request is taken to act at the very end of its latency. */
typedef struct {
    int rung;           /* at its end */
    int earlier;        /* the slowest other rung in it, or `rung` if there was none */
    double unsettled_s; /* how much of it ran at another rung */
} exposure;

void tmpc_actuator_init(actuator *a, const ladder *l, double assumed_latency_s);
void tmpc_actuator_report(actuator *a, const ladder *l, double time_s, int level, bool timed);
void tmpc_actuator_share(actuator *a, const ladder *l, double now_s, int level);

static inline bool actuator_has_moved(const actuator *a) { return a->count > 1; }

/* The highest setting that the hardware allows. */
static inline setting top_of(const design *d, const actuator *clocks)
{
    setting top = {{0}};
    for (int clock = 0; clock < d->clock_count; clock++) top.rung[clock] = clocks[clock].ceiling;
    return top;
}

static inline int actuator_written_level(const actuator *a)
{
    return a->level > a->shared_level ? a->level : a->shared_level;
}

static inline int rung_at(const ladder *l, int level)
{
    int rung = l->count - 1;
    while (l->level[rung] > level) rung--;
    return rung;
}

static inline void actuator_record(actuator *a, double time_s, int rung)
{
    time_s = greater(time_s, a->changes[(a->count - 1) % CHANGES].time_s);
    a->changes[a->count++ % CHANGES] = (clock_change){time_s, actuator_written_level(a), rung};
}

static inline void actuator_expect(actuator *a, double now_s, int rung)
{
    actuator_record(a, now_s, rung > a->ceiling ? a->ceiling : rung < a->floor ? a->floor : rung);
}

static inline void actuator_request(actuator *a, const ladder *l, double now_s, int rung)
{
    /* Asking past a ceiling is the only way to learn that it has lifted. */
    int level = l->level[rung >= a->ceiling ? l->count - 1 : rung];
    if (level == a->level) return;
    int before = actuator_written_level(a);
    a->level = level;
    if (actuator_written_level(a) == before) return;
    actuator_expect(a, now_s, level < a->shared_level ? rung_at(l, a->shared_level) : rung);
}

static inline exposure actuator_exposure(const actuator *a, double start_s, double end_s,
                                         double latency_s)
{
    uint64_t oldest = a->count > CHANGES ? a->count - CHANGES : 0, index = a->count - 1;
    while (index > oldest && a->changes[index % CHANGES].time_s >= end_s) index--;
    int rung = a->changes[index % CHANGES].rung;
    exposure e = {rung, rung, 0.0};
    for (double acted_s; (acted_s = a->changes[index % CHANGES].time_s + latency_s) > start_s;) {
        if (index == oldest) return (exposure){rung, 0, end_s - start_s};
        int before = a->changes[--index % CHANGES].rung;
        if (before == rung) continue;
        if (e.earlier == rung || before < e.earlier) e.earlier = before;
        e.unsettled_s = greater(e.unsettled_s, lesser(acted_s, end_s) - start_s);
    }
    return e;
}

#endif
