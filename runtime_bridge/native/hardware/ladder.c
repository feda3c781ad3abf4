#include "parts.h"

#include <math.h>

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
        double hz = tmpc_row_number(row, 0), reads = tmpc_row_number_or(row, 1, hz);
        double cap = tmpc_row_number_or(row, 2, reads);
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
