/* `time-switch` and `time-counter`. */
#include "launcher.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define PATIENCE_S 1.0 /* the slowest published switch takes half of this */
#define POLL_US 20

static double *new_times(const options *given)
{
    double *times_s = calloc((size_t)given->repeats, sizeof *times_s);
    if (!times_s) quit(TMPC_OUT_OF_MEMORY);
    return times_s;
}

static void print_and_free(const char *key, double *times_s, int count)
{
    printf(",\"%s\":[", key);
    for (int i = 0; i < count; i++) {
        if (i) putchar(',');
        json_number(stdout, round(times_s[i] * 1e9) / 1e9);
    }
    putchar(']');
    free(times_s);
}

/* The time at which the read-back agreed, or NaN. */
static double wait_for(device *target, int32_t level)
{
    double limit_s = tmpc_now_s() + PATIENCE_S;
    while (device_level(target, 0) != level) {
        if (tmpc_now_s() > limit_s) return NAN;
        usleep(POLL_US);
    }
    return tmpc_now_s();
}

/* Takes the first clock, and returns the fastest level that no cap forbids. */
static int32_t reach_top(device *target)
{
    const tmpc_clock *clock = &target->hardware.clocks[0];
    int32_t top = 0;
    while (!isnan(device_hz(target, 0, top + 1))) top++;
    device_check(target, clock->set(clock->context, top));
    wait_for(target, top);
    int32_t applied = device_level(target, 0);
    return applied > 0 ? applied : top;
}

/* Between the two ends of the ladder, which is the slowest case. */
int command_time_switch(const options *given)
{
    device target;
    double *write_s = new_times(given), *effect_s = new_times(given);
    device_read_plan(&target, given);
    device_open(&target);
    const tmpc_clock *clock = &target.hardware.clocks[0];
    if (!clock->set) device_check(&target, "the plan has no clock to time");
    int32_t top = reach_top(&target);
    bool follows = true;
    for (int i = 0; i < given->repeats; i++) {
        int32_t level = i % 2 ? top : 0;
        double start_s = tmpc_now_s();
        device_check(&target, clock->set(clock->context, level));
        write_s[i] = tmpc_now_s() - start_s;
        /* A read-back that is stuck would agree with every second switch at once. */
        effect_s[i] = follows ? wait_for(&target, level) - start_s : NAN;
        follows = !isnan(effect_s[i]);
        if (!follows && i == 1) effect_s[0] = NAN;
    }
    device_begin_answer(&target);
    print_and_free("write_s", write_s, given->repeats);
    print_and_free("effect_s", effect_s, given->repeats);
    return device_end_answer(&target);
}

int command_time_counter(const options *given)
{
    device target;
    double *read_s = new_times(given), total;
    device_read_plan(&target, given);
    tmpc_plan_drop(target.plan, "design.law"); /* the gate opens whichever law the plan has */
    device_open(&target);
    const tmpc_counter *counter = &target.hardware.counter;
    if (!counter->read) device_check(&target, "the plan has no counter to time");
    for (int i = 0; i < given->repeats; i++) {
        double start_s = tmpc_now_s();
        device_check(&target, counter->read(counter->context, &total));
        read_s[i] = tmpc_now_s() - start_s;
    }
    device_begin_answer(&target);
    print_and_free("read_s", read_s, given->repeats);
    return device_end_answer(&target);
}
