/* `check`. */
#include "launcher.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#define COUNTING_US 100000 /* an energy counter needs two readings */

static void print_clock(const tmpc_plan *rows, double hz)
{
    int readback = tmpc_node_open(tmpc_plan_text(rows, "clock.readback", ""), O_RDONLY);
    fputs("\"hz\":", stdout);
    json_number(stdout, hz);
    printf(",\"plain_file\":%s", tmpc_node_is_plain(readback) ? "true" : "false");
    tmpc_node_close(&readback);
}

int command_check(const options *given)
{
    device target;
    device_read_plan(&target, given);
    device_open(&target);
    const tmpc_device found = target.hardware;
    double celsius = NAN, hz[TMPC_MAX_CLOCKS], watts = device_watts(&target);
    for (int clock = 0; clock < TMPC_MAX_CLOCKS; clock++)
        hz[clock] = device_hz(&target, clock, device_level(&target, clock));
    if (found.thermometer.read)
        device_check(&target, found.thermometer.read(found.thermometer.context, &celsius));
    if (found.power_sensor.read && isnan(watts)) {
        usleep(COUNTING_US);
        watts = device_watts(&target);
    }
    device_begin_answer(&target);
    putchar(',');
    print_clock(target.plan, hz[0]);
    fputs(",\"clocks\":[", stdout);
    for (int clock = 0; clock < found.clock_count; clock++) {
        fputs(clock ? ",{" : "{", stdout);
        print_clock(tmpc_plan_clock(target.plan, clock), hz[clock]);
        putchar('}');
    }
    fputs("],\"celsius\":", stdout);
    json_number(stdout, celsius);
    fputs(",\"watts\":", stdout);
    json_number(stdout, watts);
    printf(",\"counter\":%s", found.counter.read ? "true" : "false");
    return device_end_answer(&target);
}
