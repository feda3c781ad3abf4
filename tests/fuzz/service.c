/* A libFuzzer target for all that the service reads from others. The input is tried as a settings
 * file, and then as a script: each entry is a byte for who acts and how, a byte for the time that
 * passes, a byte for the size, and a message. TMPC_FUZZ_PLAN and TMPC_FUZZ_STATE name its files. */
#include "hardware/nodes.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "service/service.h"

#define ACTORS 4

static service s;
static tmpc_plan_design design;

static void check(void)
{
    for (int clock = 0; clock < s.clock_count; clock++) {
        int32_t most = (int32_t)design_clock(&design.config, clock).level_count - 1;
        assert(s.wanted[clock] >= NO_LEVEL && s.wanted[clock] <= most);
    }
}

static void write_status(double now_s)
{
    static char text[1 << 18];
    clock_status clocks[TMPC_MAX_CLOCKS] = {{"", 0.0}};
    FILE *file = fmemopen(text, sizeof text, "w");
    service_write_status(&s, clocks, now_s, file);
    fclose(file);
    assert(strchr(text, '\n')[1] == '\0');
}

static void configure(const uint8_t *data, size_t size)
{
    char error[TMPC_MESSAGE_BYTES], *text = malloc(size + 1);
    settings chosen;
    settings_clear(&chosen);
    settings_parse(&chosen, memcpy(text, data, size), size, error);
    service_configure(&s, &chosen, size % 2);
    assert(tmpc_controller_size(&s.config));
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static tmpc_plan *plan;
    char error[TMPC_MESSAGE_BYTES];
    int places[ACTORS] = {-1, -1, -1, -1};
    double now_s = 100.0;
    if (!plan) plan = tmpc_plan_read(getenv("TMPC_FUZZ_PLAN"), error);
    service_options options = {tmpc_plan_config(plan, &design), getenv("TMPC_FUZZ_STATE"), true, 1};
    assert(!service_open(&s, &options, now_s, error));
    configure(data, size);
    for (size_t length; size >= 3 && (length = data[2]) <= size - 3;) {
        int *place = &places[data[0] % ACTORS];
        now_s += 1e-3 * data[1] * (data[0] & 4 ? 100 : 1);
        if (data[0] & 8) service_tick(&s, now_s);
        if (data[0] & 16)
            service_take_reading(&s, &(tmpc_event){EVENT_POWER, .time_s = now_s, .watts = 9.0});
        if (*place < 0) *place = service_admit(&s, 1, data[0] % 2, "program", now_s);
        void *bytes = memcpy(malloc(length + !length), data + 3, length);
        verdict next = service_receive(&s, *place, bytes, length, now_s);
        free(bytes);
        if (next == ANSWER_STATUS) write_status(now_s);
        if (next != GO_ON) service_dismiss(&s, *place, now_s), *place = -1;
        check();
        data += 3 + length, size -= 3 + length;
    }
    /* Whatever was said, silence gives the clocks back. */
    service_tick(&s, now_s + 3.0);
    service_tick(&s, now_s + 3.1);
    for (int clock = 0; clock < s.clock_count; clock++) assert(s.wanted[clock] == NO_LEVEL);
    write_status(now_s);
    service_close(&s, now_s);
    return 0;
}
