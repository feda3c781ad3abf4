/* What the back ends share. */
#include "parts.h"

#include <math.h>
#include <stdlib.h>

void *tmpc_part_new(size_t size, void (*close)(void *context))
{
    tmpc_part *part = calloc(1, size);
    if (part) part->close = close;
    return part;
}

void tmpc_part_close(tmpc_part *part)
{
    if (part) part->close(part);
    free(part);
}

const char *tmpc_bad_row(char *error, const char *key, const char *expected)
{
    return tmpc_say(error, "the plan's `%s` must be %s; make the plan again from `tmpc probe`", key,
                    expected);
}

static double number_or(const tmpc_row *row, size_t index, double fallback)
{
    return index < row->count ? tmpc_row_number(row, index) : fallback;
}

static bool matches_design(const tmpc_plan *plan, const tmpc_ladder *ladder)
{
    int32_t level = 0;
    for (const tmpc_row *row = NULL; (row = tmpc_plan_next(plan, "design.level", row)); level++)
        if (level == ladder->count || !(fabs(tmpc_row_number(row, 0) - ladder->hz[level]) < 1))
            return false;
    return level == 0 || level == ladder->count;
}

const char *tmpc_ladder_read(const tmpc_plan *plan, tmpc_ladder *ladder, char *error)
{
    ladder->count = 0;
    for (const tmpc_row *row = NULL; (row = tmpc_plan_next(plan, "clock.level", row));) {
        int32_t level = ladder->count++;
        double hz = tmpc_row_number(row, 0), reads = number_or(row, 1, hz);
        double cap = number_or(row, 2, reads);
        if (level == TMPC_MAX_LEVELS)
            return tmpc_say(error, "the clock has over %d levels; keep fewer in the profile",
                            TMPC_MAX_LEVELS);
        if (!(hz > (level ? ladder->hz[level - 1] : 0) && hz < 1e12 && isfinite(reads + cap)))
            return tmpc_bad_row(error, "clock.level", "frequencies in Hz, ascending");
        ladder->hz[level] = hz;
        ladder->reads[level] = reads;
        ladder->caps[level] = cap;
    }
    if (!ladder->count) return tmpc_bad_row(error, "clock.level", "given for each level");
    if (!matches_design(plan, ladder))
        return tmpc_say(error, "the design's frequencies are not the clock's; design for the "
                               "levels that `tmpc probe` lists");
    return NULL;
}

const char *tmpc_ladder_check(const tmpc_ladder *ladder, int32_t level, char *error)
{
    if (level >= 0 && level < ladder->count) return NULL;
    return tmpc_say(error, "the clock has no level %d; it has 0 to %d", level, ladder->count - 1);
}

int32_t tmpc_ladder_nearest(const tmpc_ladder *ladder, const double *values, double value)
{
    int32_t best = 0;
    for (int32_t level = 1; level < ladder->count; level++)
        if (fabs(values[level] - value) < fabs(values[best] - value)) best = level;
    return value > 0 || value == values[best] ? best : -1;
}

int32_t tmpc_ladder_under(const tmpc_ladder *ladder, double cap)
{
    int32_t level = ladder->count - 1;
    double sign = ladder->caps[level] < ladder->caps[0] ? -1 : 1; /* KGSL counts from the top */
    if (sign > 0 && cap == 0) return level;                       /* 0 Hz means no request */
    while (level > 0 && sign * ladder->caps[level] > sign * cap) level--;
    return level;
}

const char *tmpc_events_read(const tmpc_plan *plan, tmpc_events *events, char *error)
{
    events->count = 0;
    for (const tmpc_row *row = NULL; (row = tmpc_plan_next(plan, "counter.event", row));) {
        double group = tmpc_row_number(row, 0), number = tmpc_row_number(row, 1);
        double weight = number_or(row, 2, 1);
        if (events->count == TMPC_MAX_EVENTS || !(group >= 0 && group <= UINT32_MAX) ||
            !(number >= 0 && number <= 0x1p53) || !(weight > 0 && isfinite(weight)))
            return tmpc_bad_row(error, "counter.event",
                                "two whole numbers and a positive weight, at most 16 times");
        events->each[events->count].group = (uint32_t)group;
        events->each[events->count].number = (uint64_t)number;
        events->each[events->count++].weight = weight;
    }
    return NULL;
}
