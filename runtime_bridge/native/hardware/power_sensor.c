/* The device's power: the sum of the plan's `power` rows. A node that cannot be read costs only the
 * reading, so that is not reported until then. */
#include "parts.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "nvml.h"

#define MAX_TERMS 16
#define MAX_NODES 3
#define MOST_MILLIVOLTS 1e5 /* a battery that shows more counts in uV */
#define STALLED_S 2.0       /* a counter that stands still for longer has stopped */

typedef struct term term;

/* Gives NaN for no reading. Returns NULL, or `error` with a message. */
typedef const char *term_reader(term *t, double *watts, char *error);

struct term {
    term_reader *read;
    const tmpc_row *row;
    double scale;
    double milliamps_under; /* a battery's current that shows less is in mA, and not uA */
    size_t node_count;
    const char *const *paths;
    tmpc_handle nodes[MAX_NODES];
    tmpc_part *gpu;
    bool is_drained; /* a battery, at its latest reading */

    /* A counter, when it was last seen to move. */
    double time_s, joules, watts;
};

typedef struct {
    tmpc_part part;
    size_t count;
    term terms[MAX_TERMS];
} sensor;

static const char *read_text(term *t, size_t node, char *text, size_t room, char *error)
{
    tmpc_handle *handle = &t->nodes[node];
    const char *path = t->paths[node];
    int code = handle->is_open ? 0 : tmpc_handle_keep(handle, tmpc_sensor_open(path));
    ssize_t size = code ? 0 : pread(tmpc_handle_fd(handle), text, room - 1, 0);
    if (size < 0) code = errno;
    if (code) return tmpc_node_error(error, path, "read", code);
    text[size] = '\0';
    tmpc_node_trim(text);
    return NULL;
}

/* An empty node is between two values, and gives NaN. */
static const char *read_number(term *t, size_t node, double *number, char *error)
{
    char text[TMPC_NODE_BYTES];
    if (read_text(t, node, text, sizeof text, error)) return error;
    *number = tmpc_node_number(text);
    return *text && isnan(*number) ? tmpc_say(error, "%s: is not a number", t->paths[node]) : NULL;
}

/* Gauges differ on the sign of a current. A node that is not named counts as 1. */
static const char *read_factors(term *t, size_t first, double factors[2], char *error)
{
    for (size_t i = 0; i < 2; i++) {
        factors[i] = 1.0;
        if (first + i < t->node_count && read_number(t, first + i, &factors[i], error))
            return error;
        factors[i] = fabs(factors[i]);
    }
    return NULL;
}

static const char *read_gauge(term *t, double *watts, char *error)
{
    double factors[2];
    if (read_factors(t, 0, factors, error)) return error;
    *watts = t->scale * factors[0] * factors[1];
    return NULL;
}

/* A laptop drains its packs one after the other. Units show only while a battery is in use. */
static const char *read_battery(term *t, double *watts, char *error)
{
    char status[TMPC_NODE_BYTES];
    double shown[2];
    *watts = 0.0;
    if (read_text(t, 0, status, sizeof status, error)) return error;
    if (!(t->is_drained = !strcasecmp(status, "Discharging"))) return NULL;
    if (read_factors(t, 1, shown, error)) return error;
    *watts = t->scale * shown[0] * shown[1];
    if (t->node_count < 3) return NULL;
    if (shown[0] >= t->milliamps_under) t->milliamps_under = 0.0; /* for good */
    *watts *= (t->milliamps_under > 0.0 ? 1e3 : 1.0) * (shown[1] < MOST_MILLIVOLTS ? 1e3 : 1.0);
    return NULL;
}

/* The mean power since the counter last moved. Unless its range is known, a fall is a reset. */
static double rate(term *t, double time_s, double joules, double range_j)
{
    double rise_j = joules - t->joules + (joules < t->joules ? range_j : 0.0);
    if (isnan(joules)) return NAN;
    if (rise_j == 0.0) return time_s - t->time_s < STALLED_S ? t->watts : NAN;
    t->watts = rise_j > 0.0 && time_s > t->time_s ? rise_j / (time_s - t->time_s) : NAN;
    t->time_s = time_s;
    t->joules = joules;
    return t->watts;
}

static const char *read_energy(term *t, double *watts, char *error)
{
    double count = NAN, range = NAN;
    if (read_number(t, 0, &count, error)) return error;
    if (count * t->scale < t->joules && t->node_count > 1) read_number(t, 1, &range, error);
    *watts = rate(t, tmpc_now_s(), count * t->scale, range * t->scale);
    return NULL;
}

/* A rail's line is `CH3(T=MILLISECONDS)[NAME], MICROJOULES`. Each keeps its own time. */
static const char *read_rail(term *t, double *watts, char *error)
{
    char text[TMPC_PAGE_BYTES + 1], name[64];
    unsigned long long ms, uj;
    if (read_text(t, 0, text, sizeof text, error)) return error;
    for (const char *line = text; (line = strstr(line, "(T=")); line++) {
        if (sscanf(line, "(T=%llu)[%63[^]]], %llu", &ms, name, &uj) != 3 ||
            strcmp(name, t->row->fields[2]))
            continue;
        *watts = rate(t, 1e-3 * (double)ms, 1e-6 * (double)uj, NAN);
        return NULL;
    }
    return tmpc_say(error, "%s: has no rail named %s", t->paths[0], t->row->fields[2]);
}

static const char *read_gpu(term *t, double *watts, char *error)
{
    double joules;
    if (tmpc_nvml_read_power(t->gpu, &joules, watts)) return tmpc_say(error, "%s", t->gpu->message);
    if (!isnan(joules)) *watts = rate(t, tmpc_now_s(), joules, NAN);
    return NULL;
}

static const char *read_watts(void *context, double *watts)
{
    sensor *all = context;
    bool has_battery = false, is_drained = false;
    double sum = 0.0;
    *watts = NAN;
    for (term *t = all->terms; t < all->terms + all->count; t++) {
        double own;
        if (t->read(t, &own, all->part.message)) return all->part.message;
        sum += own;
        has_battery |= t->read == read_battery;
        is_drained |= t->is_drained;
    }
    if (is_drained || !has_battery) *watts = sum;
    return NULL;
}

static void close_sensor(void *context)
{
    sensor *all = context;
    for (term *t = all->terms; t < all->terms + all->count; t++) {
        for (size_t node = 0; node < t->node_count; node++) tmpc_handle_close(&t->nodes[node]);
        tmpc_part_close(t->gpu);
    }
}

static const struct {
    const char *name;
    term_reader *read;
    bool has_scale;
    size_t least_fields, most_fields, most_nodes;
} kinds[] = {
    {"gauge", read_gauge, true, 3, 4, 2},   {"battery", read_battery, true, 4, 5, 3},
    {"energy", read_energy, true, 3, 4, 2}, {"rail", read_rail, false, 3, 3, 1},
    {"nvml", read_gpu, false, 2, 2, 0},
};

static bool parse(term *t, const tmpc_row *row)
{
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (row->count < kinds[i].least_fields || row->count > kinds[i].most_fields ||
            strcmp(row->fields[0], kinds[i].name))
            continue;
        size_t first = 1 + kinds[i].has_scale, rest = row->count - first;
        *t = (term){kinds[i].read, row, .paths = row->fields + first, .joules = NAN, .watts = NAN};
        t->scale = kinds[i].has_scale ? tmpc_row_number(row, 1) : 1.0;
        t->node_count = rest < kinds[i].most_nodes ? rest : kinds[i].most_nodes;
        return t->scale > 0.0 && isfinite(t->scale);
    }
    return false;
}

const char *tmpc_power_sensor_open(const tmpc_plan *plan, tmpc_power_sensor *port, char *error)
{
    if (!tmpc_plan_next(plan, "power", NULL)) return NULL;
    sensor *all = port->context = tmpc_part_new(sizeof *all, close_sensor);
    if (!all) return tmpc_say(error, TMPC_OUT_OF_MEMORY);
    port->read = read_watts;
    for (const tmpc_row *row = NULL; (row = tmpc_plan_next(plan, "power", row));) {
        term *t = &all->terms[all->count];
        if (all->count == MAX_TERMS || !parse(t, row))
            return tmpc_bad_row(error, "power", "a kind of sensor and its nodes, at most 16 times");
        all->count++;
        t->milliamps_under = tmpc_plan_number(plan, "power.milliamps_under", 0.0);
        if (t->read == read_gpu && !(t->gpu = tmpc_nvml_power_open(plan, row->fields[1])))
            return tmpc_say(error, TMPC_OUT_OF_MEMORY);
        /* Now, while the program may still be root, and is not counting on its descriptors. */
        for (size_t node = 0; node < t->node_count; node++)
            tmpc_handle_keep(&t->nodes[node], tmpc_sensor_open(t->paths[node]));
    }
    return NULL;
}
