#include "routes.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "parts.h"

static size_t find(const tmpc_node_set *set, const char *path)
{
    size_t index = 0;
    while (index < set->count && strcmp(set->paths[index], path)) index++;
    return index;
}

bool tmpc_node_set_has(const tmpc_node_set *set, const char *path)
{
    return find(set, path) < set->count;
}

/* TMPC_MAX_NODES if there is no room. */
static size_t find_or_add(tmpc_node_set *set, const char *path)
{
    size_t index = find(set, path);
    if (index == set->count && index < TMPC_MAX_NODES) set->paths[set->count++] = path;
    return index;
}

static const char *open_all(tmpc_node_set *set, int access, bool may_be_absent, char *error)
{
    const char *verb = access == O_RDONLY ? "read" : "written";
    for (size_t i = 0; i < set->count; i++) {
        int code = tmpc_handle_keep(&set->handles[i], access == O_RDONLY
                                                          ? tmpc_sensor_open(set->paths[i])
                                                          : tmpc_node_open(set->paths[i], access));
        if (code && !(may_be_absent && code == ENOENT))
            return tmpc_node_error(error, set->paths[i], verb, code);
    }
    return NULL;
}

const char *tmpc_inputs_open(tmpc_node_set *set, const tmpc_plan *plan, const char *key,
                             char *error)
{
    for (const tmpc_row *row = NULL; (row = tmpc_plan_next(plan, key, row));)
        if (row->count != 1 || find_or_add(set, row->fields[0]) == TMPC_MAX_NODES)
            return tmpc_bad_row(error, key, "one of at most 8 paths");
    return open_all(set, O_RDONLY, false, error);
}

void tmpc_node_set_close(tmpc_node_set *set)
{
    for (size_t i = 0; i < set->count; i++) tmpc_handle_close(&set->handles[i]);
}

static const char *read_side(tmpc_routes *routes, const char *key, tmpc_route *side,
                             int32_t level_count, char *error)
{
    for (const tmpc_row *row = NULL; (row = tmpc_plan_next(routes->plan, key, row));) {
        double level = tmpc_row_number(row, 0);
        if (row->count != 3 || !(level >= 0 && level < level_count))
            return tmpc_bad_row(error, key, "a level, a path and a text");
        tmpc_route *route = &side[(int)level];
        size_t node = find_or_add(&routes->outputs, row->fields[1]);
        if (node == TMPC_MAX_NODES || route->count == TMPC_MAX_NODES)
            return tmpc_bad_row(error, key, "at most 8 writes for a level, to at most 8 paths");
        route->nodes[route->count] = node;
        route->texts[route->count++] = row->fields[2];
    }
    return NULL;
}

const char *tmpc_routes_read(tmpc_routes *routes, const tmpc_plan *plan, int32_t level_count,
                             char *error)
{
    routes->plan = plan;
    if (read_side(routes, "clock.up", routes->up, level_count, error) ||
        read_side(routes, "clock.down", routes->down, level_count, error))
        return error;
    for (int32_t level = 0; level < level_count; level++)
        if (!routes->up[level].count)
            return tmpc_bad_row(error, "clock.up", "given for each level");
    for (const tmpc_row *row = NULL; (row = tmpc_plan_next(plan, "clock.take", row));)
        if (row->count != 2) return tmpc_bad_row(error, "clock.take", "a path and a text");
    bool may_come_later = tmpc_plan_next(plan, "clock.take", NULL);
    const char *failure = open_all(&routes->outputs, O_WRONLY, may_come_later, error);
    tmpc_node_set_close(&routes->outputs);
    return failure;
}

static const char *write_error(char *error, const char *path, const char *text, int code)
{
    char verb[TMPC_MESSAGE_BYTES];
    return tmpc_node_error(error, path, tmpc_say(verb, "set to %s", text), code);
}

const char *tmpc_routes_take(tmpc_routes *routes, char *error)
{
    for (const tmpc_row *row = NULL; (row = tmpc_plan_next(routes->plan, "clock.take", row));) {
        int code = tmpc_path_write(row->fields[0], row->fields[1]);
        if (code) return write_error(error, row->fields[0], row->fields[1], code);
    }
    return open_all(&routes->outputs, O_WRONLY, false, error);
}

const char *tmpc_routes_follow(const tmpc_routes *routes, int32_t from, int32_t to, char *error)
{
    bool is_down = to < from && routes->down[to].count;
    const tmpc_route *route = is_down ? &routes->down[to] : &routes->up[to];
    for (size_t i = 0; i < route->count; i++) {
        size_t node = route->nodes[i];
        int code = tmpc_node_write(tmpc_handle_fd(&routes->outputs.handles[node]), route->texts[i]);
        if (code) return write_error(error, routes->outputs.paths[node], route->texts[i], code);
    }
    return NULL;
}
