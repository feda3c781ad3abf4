/* One device of a file clock: a GPU, or one of the CPU policies that are set together. */
#ifndef TMPC_MEMBER_H
#define TMPC_MEMBER_H

#include "parts.h"
#include "routes.h"
#include "settings.h"

typedef struct {
    tmpc_ladder ladder;
    tmpc_routes routes;
    tmpc_settings stock;
    tmpc_node_set readback, caps, ceiling;
    int32_t level;      /* the last one written, or -1 while the clock is not taken */
    int32_t wanted;     /* before others' limits */
    int32_t mode_level; /* the fastest that the power mode allows */
    int32_t standing_floor,
        raised_floor;                 /* the lowest that others have left, and theirs if higher */
    int32_t least_level;              /* that the driver accepts */
    bool may_linger[TMPC_MAX_LEVELS]; /* earlier levels that the ceiling's node may still show */
    double throttle;                  /* a reading of that node known to be the kernel's, or NaN */
} tmpc_member;

/* Checks its nodes, and writes nothing. */
const char *tmpc_member_open(tmpc_member *m, const tmpc_plan *plan, bool only_reads, char *error);
void tmpc_member_close(tmpc_member *m);

/* Its stock settings must have been saved. */
const char *tmpc_member_take(tmpc_member *m, char *error);
const char *tmpc_member_move(tmpc_member *m, int32_t level, char *error);

/* Before its settings are put back. */
void tmpc_member_let_go(tmpc_member *m);

/* Each makes what another program wrote to that limit the stock setting. Later moves keep within
 * it. */
const char *tmpc_member_heed_ceiling(tmpc_member *m, char *error);
const char *tmpc_member_heed_floor(tmpc_member *m, char *error);

/* Whether another program has changed a node that is no limit, such as the governor. If so, all
 * that it wrote becomes the stock settings. */
const char *tmpc_member_heed_takeover(tmpc_member *m, bool *is_taken_over, char *error);

/* The level in force, or -1. */
int32_t tmpc_member_level(const tmpc_member *m);

#endif
