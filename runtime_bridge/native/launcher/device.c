/* A plan and its hardware. Any failure gives the hardware back before it ends the launcher. */
#include "launcher.h"

#include <math.h>

void device_read_plan(device *target, const options *given)
{
    char error[TMPC_MESSAGE_BYTES];
    *target = (device){.plan = tmpc_plan_read(given->plan, error)};
    if (!target->plan) quit("%s", error);
}

void device_open(device *target)
{
    char error[TMPC_MESSAGE_BYTES];
    if (tmpc_device_open(target->plan, &target->hardware, error)) device_check(target, error);
}

void device_check(device *target, const char *failure)
{
    char message[TMPC_MESSAGE_BYTES];
    if (!failure) return;
    tmpc_say(message, "%s", failure);
    tmpc_device_close(&target->hardware);
    quit("%s", message);
}

void device_close(device *target)
{
    for (int index = 0; index < target->hardware.clock_count; index++) {
        const tmpc_clock *clock = &target->hardware.clocks[index];
        if (clock->restore) device_check(target, clock->restore(clock->context));
    }
    tmpc_device_close(&target->hardware);
}

int32_t device_level(device *target, int index)
{
    const tmpc_clock *clock = &target->hardware.clocks[index];
    int32_t level = -1;
    return clock->get && !clock->get(clock->context, &level) ? level : -1;
}

double device_hz(const device *target, int clock, int32_t level)
{
    const tmpc_plan *rows = tmpc_plan_clock(target->plan, clock);
    for (const tmpc_row *row = NULL; rows && (row = tmpc_plan_next(rows, "clock.level", row));)
        if (level-- == 0) return tmpc_row_number(row, 0);
    return NAN;
}

double device_watts(device *target)
{
    const tmpc_power_sensor *sensor = &target->hardware.power_sensor;
    double watts = NAN;
    return sensor->read && !sensor->read(sensor->context, &watts) ? watts : NAN;
}

void device_begin_answer(device *target)
{
    device_close(target);
    fputs("{\"version\":1", stdout);
}

int device_end_answer(device *target)
{
    tmpc_plan_free(target->plan);
    return puts("}") < 0 ? STATUS_FAILED : 0;
}
