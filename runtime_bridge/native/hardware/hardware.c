/* Opens the back ends that a plan names. */
#include "parts.h"

#include <string.h>

static const char *open_clock(const tmpc_plan *plan, tmpc_clock *clock, char *error)
{
    const char *kind = tmpc_plan_text(plan, "clock", "");
    tmpc_ladder ladder;
    if (tmpc_ladder_read(plan, &ladder, error)) return error;
    if (!tmpc_plan_text(plan, "clock.id", NULL)) return tmpc_bad_row(error, "clock.id", "given");
    clock->settle_s = tmpc_plan_number(plan, "clock.settle_s", 0);
    if (!(clock->settle_s >= 0)) return tmpc_bad_row(error, "clock.settle_s", "0 or more");
    clock->is_fast = tmpc_plan_number(plan, "clock.is_fast", !strcmp(kind, "module")) == 1;
    if (!strcmp(kind, "files")) return tmpc_file_clock_open(plan, clock, error);
    if (!strcmp(kind, "nvml")) return tmpc_nvml_clock_open(plan, &ladder, clock, error);
    if (!strcmp(kind, "module")) return tmpc_module_clock_open(plan, &ladder, clock, error);
    return tmpc_bad_row(error, "clock", "files, nvml or module");
}

static const char *open_thermometer(const tmpc_plan *plan, tmpc_thermometer *sensor, char *error)
{
    const tmpc_row *row = tmpc_plan_next(plan, "thermometer", NULL);
    if (!row) return NULL;
    if (row->count == 3 && !strcmp(row->fields[0], "file") && tmpc_row_number(row, 2) > 0)
        return tmpc_zone_thermometer_open(plan, row, sensor, error);
    if (row->count == 2 && !strcmp(row->fields[0], "nvml"))
        return tmpc_nvml_thermometer_open(plan, row, sensor, error);
    return tmpc_bad_row(error, "thermometer", "file PATH SCALE, or nvml INDEX");
}

static const char *open_counter(const tmpc_plan *plan, tmpc_counter *counter, char *error)
{
    const char *kind = tmpc_plan_text(plan, "counter", NULL);
    if (!kind) return NULL;
    if (!strcmp(kind, "kgsl")) return tmpc_kgsl_counter_open(plan, counter, error);
    if (!strcmp(kind, "perf")) return tmpc_perf_counter_open(plan, counter, error);
    return tmpc_bad_row(error, "counter", "kgsl or perf");
}

static const char *open_clocks(const tmpc_plan *plan, tmpc_device *device, char *error)
{
    bool has_design = tmpc_plan_next(plan, "design.level", NULL);
    for (const tmpc_plan *rows; (rows = tmpc_plan_clock(plan, device->clock_count));) {
        if (!tmpc_plan_next(rows, "clock", NULL)) break;
        if (has_design && !tmpc_plan_next(rows, "design.level", NULL)) break;
        if (open_clock(rows, &device->clocks[device->clock_count++], error)) return error;
    }
    return NULL;
}

/* The counter goes last: it alone may change a setting, and so a failure changes nothing. */
int tmpc_device_open(const tmpc_plan *plan, tmpc_device *device, char error[TMPC_MESSAGE_BYTES])
{
    *device = (tmpc_device){0};
    if (open_thermometer(plan, &device->thermometer, error) ||
        tmpc_power_sensor_open(plan, &device->power_sensor, error) ||
        open_clocks(plan, device, error) || open_counter(plan, &device->counter, error)) {
        tmpc_device_close(device);
        return -1;
    }
    return 0;
}

void tmpc_device_keep_counter(tmpc_device *device)
{
    for (int i = 0; i < device->clock_count; i++) tmpc_part_close(device->clocks[i].context);
    tmpc_part_close(device->thermometer.context);
    tmpc_part_close(device->power_sensor.context);
    *device = (tmpc_device){.counter = device->counter};
}

void tmpc_device_close(tmpc_device *device)
{
    tmpc_device_keep_counter(device);
    tmpc_part_close(device->counter.context);
    *device = (tmpc_device){0};
}
