#include "countables.h"

#include <math.h>

#include "parts.h"

const char *tmpc_countables_read(const tmpc_plan *plan, tmpc_countables *events, char *error)
{
    events->count = 0;
    for (const tmpc_row *row = NULL; (row = tmpc_plan_next(plan, "counter.event", row));) {
        double group = tmpc_row_number(row, 0), number = tmpc_row_number(row, 1);
        double weight = tmpc_row_number_or(row, 2, 1);
        if (events->count == TMPC_MAX_COUNTABLES || !(group >= 0 && group <= UINT32_MAX) ||
            !(number >= 0 && number <= 0x1p53) || !(weight > 0 && isfinite(weight)))
            return tmpc_bad_row(error, "counter.event",
                                "two whole numbers and a positive weight, at most 16 times");
        events->each[events->count].group = (uint32_t)group;
        events->each[events->count].number = (uint64_t)number;
        events->each[events->count++].weight = weight;
    }
    return NULL;
}
