#include "actuator.h"

#define UNANSWERED_S 0.5 /* a request that no report has answered by then is forgotten */
#define OUTLIER 8.0      /* two measurements this many times shorter replace the latency */
#define RELEASE 0.2      /* the latency rises at once, and falls by this share of the way */

#define CHANGE(a, index) ((a)->changes[(index) % CHANGES])

void tmpc_actuator_init(actuator *a, const ladder *l, double assumed_latency_s)
{
    *a = (actuator){.ceiling = l->count - 1, .latency_s = assumed_latency_s};
    a->level = l->level[a->ceiling];
    a->reported_level = NONE;
    a->changes[0] = (clock_change){-INFINITY, a->level, a->ceiling};
    a->count = a->answered = 1;
}

/* Unlike a floor, it is known exactly and soon lifts, so plans take no heed of it. */
void tmpc_actuator_share(actuator *a, const ladder *l, double now_s, int level)
{
    int before = actuator_written_level(a);
    a->shared_level = level;
    int written = actuator_written_level(a);
    if (written != before) actuator_expect(a, now_s, rung_at(l, written));
}

static void measure(actuator *a, double sample_s)
{
    double recent_s = greater(sample_s, a->last_latency_s);
    if (!a->measured || sample_s >= a->latency_s) a->latency_s = sample_s;
    else if (recent_s < a->latency_s / OUTLIER) a->latency_s = recent_s;
    else a->latency_s += RELEASE * (sample_s - a->latency_s);
    a->last_latency_s = sample_s;
    a->measured = true;
}

/* The request before `end` that a report answers, or `end`. It is the oldest that matches, since a
 * newer one would hide a long queue. But if the newest is answered on time, reports were lost. */
static uint64_t find_request(const actuator *a, uint64_t end, double time_s, int level)
{
    uint64_t match = a->answered;
    while (match < end && CHANGE(a, match).level != level) match++;
    if (match == end || !a->measured || CHANGE(a, end - 1).level != level) return match;
    double newest_s = time_s - CHANGE(a, end - 1).time_s;
    bool on_time = 0.5 * a->latency_s <= newest_s && newest_s <= 2.0 * a->latency_s;
    return on_time && time_s - CHANGE(a, match).time_s > OUTLIER * a->latency_s ? end - 1 : match;
}

/* A report is either the answer to a request, which times it, or the sign of a clamp. */
void tmpc_actuator_report(actuator *a, const ladder *l, double time_s, int level, bool timed)
{
    if (level == a->reported_level) return; /* a caller that polls repeats itself */
    bool first = a->reported_level == NONE;
    a->reported_level = level;
    int rung = rung_at(l, level);
    timed &= a->floor <= rung && rung <= a->ceiling; /* a clamp that lifts answers late */
    if (rung > a->ceiling) a->ceiling = l->count - 1;
    if (rung < a->floor) a->floor = 0;

    if (a->count - a->answered >= CHANGES) a->answered = a->count - CHANGES + 1;
    double forgotten_s = time_s - UNANSWERED_S - 2.0 * a->latency_s;
    while (a->answered < a->count && CHANGE(a, a->answered).time_s < forgotten_s) a->answered++;
    uint64_t oldest = a->answered, end = oldest;
    while (end < a->count && CHANGE(a, end).time_s <= time_s) end++;

    uint64_t match = find_request(a, end, time_s, level);
    if (match < end) {
        if (timed) measure(a, time_s - CHANGE(a, match).time_s);
    } else if (first && level == CHANGE(a, oldest - 1).level) {
        return;
    } else {
        for (match = oldest; match < end && CHANGE(a, match).level < level;) match++;
        if (match == end) match = oldest;
        int asked = CHANGE(a, match < end ? match : end - 1).level;
        if (level < asked) a->ceiling = rung;
        if (level > asked) a->floor = rung;
    }

    if (match < end) {
        CHANGE(a, match).rung = rung;
        a->answered = match + 1;
    } else if (end == a->count) {
        actuator_record(a, time_s, rung);
        a->answered = a->count;
    } else {
        CHANGE(a, end - 1).rung = rung;
    }
}
