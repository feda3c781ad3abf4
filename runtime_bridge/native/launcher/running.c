/* `run` and `hold`. */
#include "launcher.h"

#include <math.h>
#include <unistd.h>

#include "hardware/parts.h"

#define SHORTEST_PERIOD_S 1e-3
#define LONGEST_PERIOD_S 3600.0

static void complain_of_failure(void *context, tmpc_outcome outcome, const char *text)
{
    (void)context;
    if (outcome == TMPC_NOT_RESTORED) complain(text);
}

static int run_reported(const options *given, device *target, char **settings, const int32_t *held)
{
    double period_s = tmpc_plan_number(target->plan, "sample.period_s", 0.1);
    period_s = fmin(fmax(period_s, SHORTEST_PERIOD_S), LONGEST_PERIOD_S);
    bool samples = given->report && (tmpc_plan_next(target->plan, "sample", NULL) ||
                                     target->hardware.power_sensor.read);
    if (!samples && !held) period_s = LONGEST_PERIOD_S; /* let the CPU sleep */
    report out;
    report_open(&out, given->report, target);
    report_sample(&out);
    double start_s = tmpc_now_s();
    ending end = run_child(given, settings, period_s, report_sample, &out);
    report_sample(&out);
    return report_close(&out, start_s, &end, held) || end.status ? end.status : STATUS_FAILED;
}

/* The command's own session takes the hardware. It is tried here first, since that session would
 * only warn, and let the command run ungoverned. A counter's gate is kept open from here, since to
 * write it while the GPU works would power-cycle the GPU. */
static void prepare(device *target, const options *given)
{
    char error[TMPC_MESSAGE_BYTES];
    tmpc_plan_design design;
    const tmpc_config *config = tmpc_plan_config(target->plan, &design);
    if (!given->skips_check && config && !tmpc_controller_size(config))
        quit("%s: its design is not valid; export it again", given->plan);
    if (tmpc_device_open(target->plan, &target->hardware, error) && !given->skips_check)
        quit("%s", error);
    if (tmpc_plan_next(target->plan, "counter.gate", NULL))
        tmpc_device_keep_counter(&target->hardware);
    else tmpc_device_close(&target->hardware);
}

int command_run(const options *given)
{
    device target;
    device_read_plan(&target, given);
    trace_claim(target.plan);
    shim_status seen = shim_status_create(given);
    char **settings = shim_settings(given, given->plan, seen.path);
    prepare(&target, given);
    int status = run_reported(given, &target, settings, NULL);
    device_close(&target);
    /* This waits for a killed command's watchers. */
    if (!tmpc_plan_is_shadow(target.plan) && !tmpc_plan_next(target.plan, "service", NULL))
        tmpc_restore_all(complain_of_failure, NULL);
    shim_status_finish(&seen);
    tmpc_plan_free(target.plan);
    return status;
}

static int32_t level_at(device *target, int clock, double hz)
{
    if (!target->hardware.clocks[clock].set)
        device_check(target, clock ? formatted("--hz: the plan has no clock number %d", clock + 1)
                                   : "--hz: the plan has no clock to set");
    const char *listed = "";
    int32_t level = 0;
    for (double offered; !(fabs((offered = device_hz(target, clock, level)) - hz) < 1); level++) {
        if (isnan(offered))
            device_check(target, formatted("--hz: must be one of%s, not %.0f", listed, hz));
        listed = formatted("%s %.0f", listed, offered);
    }
    return level;
}

/* Every level is checked before any is set. */
static void pin(device *target, const double *hz, int32_t *held)
{
    double settle_s = 0.0;
    for (int index = 0; index < TMPC_MAX_CLOCKS; index++)
        held[index] = hz[index] ? level_at(target, index, hz[index]) : -1;
    for (int index = 0; index < TMPC_MAX_CLOCKS; index++) {
        const tmpc_clock *clock = &target->hardware.clocks[index];
        if (held[index] < 0) continue;
        device_check(target, clock->set(clock->context, held[index]));
        settle_s = fmax(settle_s, clock->settle_s);
    }
    usleep((useconds_t)(1e6 * fmin(settle_s, 1)));
}

int command_hold(const options *given)
{
    char error[TMPC_MESSAGE_BYTES];
    device target;
    int32_t held[TMPC_MAX_CLOCKS];
    bool pins = false;
    for (int clock = 0; clock < TMPC_MAX_CLOCKS; clock++) pins |= given->hz[clock] != 0;
    device_read_plan(&target, given);
    /* Otherwise a dead run's pin could pass for the stock governor. */
    if (!pins) tmpc_restore_all(complain_of_failure, NULL);
    shim_status seen = {0};
    char **settings = NULL;
    if (given->status) {
        seen = shim_status_create(given);
        settings = shim_settings(given, shim_counting_plan(target.plan), seen.path);
    }
    if (pins) device_open(&target);
    else
        device_check(&target,
                     tmpc_power_sensor_open(target.plan, &target.hardware.power_sensor, error));
    pin(&target, given->hz, held);
    int status = run_reported(given, &target, settings, pins ? held : NULL);
    device_close(&target);
    if (given->status) shim_status_finish(&seen);
    tmpc_plan_free(target.plan);
    return status;
}
