/* A thermal zone. One whose hardware is powered down answers EAGAIN or -256 C for a while. */
#include "parts.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define COLDEST_C -100.0
#define HOTTEST_C 250.0

typedef struct {
    tmpc_part part;
    const char *path;
    tmpc_handle node;
    bool must_answer;
    double scale;
} zone;

static const char *unreadable(zone *sensor, const char *cause)
{
    return tmpc_say(sensor->part.message,
                    "%s: gives no temperature: %s; choose another sensor from `tmpc probe`",
                    sensor->path, cause);
}

static const char *read_celsius(void *context, double *celsius)
{
    zone *sensor = context;
    char text[TMPC_NODE_BYTES];
    int code = tmpc_node_read(tmpc_handle_fd(&sensor->node), text);
    *celsius = code ? NAN : tmpc_node_number(text) * sensor->scale;
    if (*celsius > COLDEST_C && *celsius < HOTTEST_C) {
        sensor->must_answer = false;
        return NULL;
    }
    bool may_pass = code ? code == EAGAIN || code == ENODATA || code == EINTR : !isnan(*celsius);
    *celsius = NAN;
    if (may_pass && !sensor->must_answer) return NULL;
    if (code == EBADF) return tmpc_node_error(sensor->part.message, sensor->path, "read", code);
    if (code) return unreadable(sensor, strerror(code));
    return unreadable(sensor, may_pass ? "it is offline, or its scale is wrong" : "not a number");
}

static void close_zone(void *context) { tmpc_handle_close(&((zone *)context)->node); }

const char *tmpc_zone_thermometer_open(const tmpc_plan *plan, const tmpc_row *row,
                                       tmpc_thermometer *port, char *error)
{
    double celsius;
    zone *sensor = port->context = tmpc_part_new(sizeof *sensor, close_zone);
    if (!sensor) return tmpc_say(error, TMPC_OUT_OF_MEMORY);
    sensor->path = row->fields[1];
    sensor->scale = tmpc_row_number(row, 2);
    int code = tmpc_handle_keep(&sensor->node, tmpc_sensor_open(sensor->path));
    /* A limit is not entrusted to a zone that has never answered. */
    sensor->must_answer = isfinite(tmpc_plan_number(plan, "design.temperature_limit_c", NAN));
    port->read = read_celsius;
    if (code) return tmpc_node_error(error, sensor->path, "read", code);
    return read_celsius(sensor, &celsius) ? tmpc_say(error, "%s", sensor->part.message) : NULL;
}
