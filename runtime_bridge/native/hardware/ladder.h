/* A clock's levels. */
#ifndef TMPC_LADDER_H
#define TMPC_LADDER_H

#include "nodes.h"

/* The plan's `clock.level` rows, slowest first. */
typedef struct {
    int32_t count;
    double hz[TMPC_MAX_LEVELS];
    double reads[TMPC_MAX_LEVELS]; /* what the read-back node shows at each level */
    double caps[TMPC_MAX_LEVELS];  /* what a cap's node shows when it stops there */
} tmpc_ladder;

const char *tmpc_ladder_read(const tmpc_plan *plan, tmpc_ladder *ladder, char *error);
const char *tmpc_ladder_check(const tmpc_ladder *ladder, int32_t level, char *error);

/* The index of the nearest of the ladder's `values`. -1 for NaN, or the 0 of a sleeping GPU. */
int32_t tmpc_ladder_nearest(const tmpc_ladder *ladder, const double *values, double value);

/* The fastest level that a cap allows. NaN allows all. */
int32_t tmpc_ladder_under(const tmpc_ladder *ladder, double cap);

#endif
