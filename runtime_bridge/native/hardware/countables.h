/* What a counter counts. */
#ifndef TMPC_COUNTABLES_H
#define TMPC_COUNTABLES_H

#include "nodes.h"

#define TMPC_MAX_COUNTABLES 16

/* The plan's `counter.event` rows. */
typedef struct {
    uint32_t count;
    struct {
        uint32_t group;
        uint64_t number;
        double weight;
    } each[TMPC_MAX_COUNTABLES];
} tmpc_countables;

const char *tmpc_countables_read(const tmpc_plan *plan, tmpc_countables *events, char *error);

#endif
