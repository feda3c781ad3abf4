/* The writes that move a file clock, from the plan's `clock.up` and `clock.down` rows. */
#ifndef TMPC_ROUTES_H
#define TMPC_ROUTES_H

#include "nodes.h"

#define TMPC_MAX_NODES 8

/* Nodes whose descriptors are kept, since opening costs more than using one. */
typedef struct {
    size_t count;
    const char *paths[TMPC_MAX_NODES];
    tmpc_handle handles[TMPC_MAX_NODES];
} tmpc_node_set;

/* Opens for reading the path of each row with this key. */
const char *tmpc_inputs_open(tmpc_node_set *set, const tmpc_plan *plan, const char *key,
                             char *error);
bool tmpc_node_set_has(const tmpc_node_set *set, const char *path);
void tmpc_node_set_close(tmpc_node_set *set);

/* The writes that reach one level from one side. */
typedef struct {
    size_t count;
    size_t nodes[TMPC_MAX_NODES];
    const char *texts[TMPC_MAX_NODES];
} tmpc_route;

typedef struct {
    const tmpc_plan *plan;
    tmpc_node_set outputs;
    tmpc_route up[TMPC_MAX_LEVELS], down[TMPC_MAX_LEVELS];
} tmpc_routes;

/* Checks the rows, and that their nodes can be written. It writes nothing. */
const char *tmpc_routes_read(tmpc_routes *routes, const tmpc_plan *plan, int32_t level_count,
                             char *error);

/* Makes the `clock.take` writes, and opens the outputs, which those may create. */
const char *tmpc_routes_take(tmpc_routes *routes, char *error);

/* `from` is -1 after taking. */
const char *tmpc_routes_follow(const tmpc_routes *routes, int32_t from, int32_t to, char *error);

#endif
