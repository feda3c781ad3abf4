/* Runs the service's core in virtual time, on a simulated board with three clocks.
 *
 *     service_driver PLAN STATE_DIR TASK
 */
#include "hardware/nodes.h"

#include <assert.h>
#include <malloc.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "service/service.h"

#define CLOCKS 3
#define SWITCH_S 0.005

typedef struct {
    const char *name;
    double shares[CLOCKS]; /* of a step's time at the top that each clock stretches */
    double step_s;
    bool only_starts; /* it reports no step, and so holds the top */
    int place, steps;
    double start_s, due_s, stretch, spent_s, top_s;
} program;

static service s;
static tmpc_plan_design design;
static double now_s = 100.0, tick_s, acts_s[CLOCKS];
static int32_t written[CLOCKS], in_force[CLOCKS];

static program *running;
static int running_count;

static double speed(int clock)
{
    tmpc_further_clock ladder = design_clock(&design.config, clock);
    if (in_force[clock] == NO_LEVEL) return 1.0;
    return ladder.frequencies_hz[in_force[clock]] / ladder.frequencies_hz[ladder.level_count - 1];
}

/* What is left of a step takes longer, or less long, at the levels that are now in force. */
static void restretch(program *p)
{
    double before = p->stretch;
    p->stretch = 1.0;
    for (int clock = 0; clock < CLOCKS; clock++)
        p->stretch += p->shares[clock] * (1.0 / speed(clock) - 1.0);
    p->due_s = now_s + (p->due_s - now_s) * p->stretch / before;
}

/* It stops early when a level changes. */
static void advance(double until_s)
{
    for (;;) {
        double next_s = tick_s;
        for (int clock = 0; clock < CLOCKS; clock++) {
            if (s.wanted[clock] != written[clock] && !acts_s[clock])
                written[clock] = s.wanted[clock], acts_s[clock] = now_s + SWITCH_S;
            if (acts_s[clock]) next_s = fmin(next_s, acts_s[clock]);
        }
        now_s = fmax(now_s, fmin(next_s, until_s));
        if (next_s > until_s) return;
        for (int clock = 0; clock < CLOCKS; clock++) {
            if (!acts_s[clock] || acts_s[clock] > now_s) continue;
            acts_s[clock] = 0.0;
            in_force[clock] = written[clock];
            service_take_reading(&s, &(tmpc_event){EVENT_LEVEL_READ, .time_s = now_s,
                                                   .clock = clock, .level = in_force[clock]});
        }
        for (int i = 0; i < running_count; i++) restretch(&running[i]);
        if (now_s < tick_s) return;
        double watts = 3.0;
        for (int clock = 0; clock < CLOCKS; clock++) watts += 4.0 * pow(speed(clock), 3.0);
        if (service_is_busy(&s))
            service_take_reading(&s, &(tmpc_event){EVENT_POWER, .time_s = now_s, .watts = watts});
        service_tick(&s, now_s);
        tick_s = now_s + (service_is_busy(&s) ? SERVICE_TICK_S : 1.5);
    }
}

static void send_record(program *p, wire_record_kind kind)
{
    wire_message m = {.header = {WIRE_MAGIC, WIRE_VERSION, WIRE_EVENTS}};
    double tokens = kind == WIRE_PREFILL_START ? 32 : 1;
    m.body.records[0] = (wire_record){kind, -1, now_s, tokens, p->steps, 0.0, 7};
    size_t size = sizeof m.header + sizeof(wire_record);
    assert(service_receive(&s, p->place, &m, size, now_s) == GO_ON);
    tick_s = fmin(tick_s, now_s + SERVICE_TICK_S);
}

static void connect_as(program *p, uint32_t uid)
{
    static long pid;
    wire_message m = {.header = {WIRE_MAGIC, WIRE_VERSION, WIRE_HELLO}};
    strcpy(m.body.name, p->name);
    p->place = service_admit(&s, ++pid, uid, "program", now_s);
    assert(service_receive(&s, p->place, &m, sizeof m.header + strlen(p->name), now_s) == GO_ON);
}

static void start_step(program *p)
{
    double top_s = p->steps ? p->step_s : 4.0 * p->step_s;
    if (p->only_starts) send_record(p, WIRE_REQUEST_START);
    else send_record(p, p->steps ? WIRE_DECODE_START : WIRE_PREFILL_START);
    p->steps++;
    p->start_s = now_s;
    p->due_s = now_s + top_s * (0.99 + 0.02 * drand48());
    p->stretch = 1.0;
    restretch(p);
}

static void rest_until(double time_s)
{
    running_count = 0;
    while (now_s < time_s) advance(time_s);
}

/* One request of each, all at once. */
static void serve_requests(program *programs, int count, double work_s)
{
    double end_s = now_s + work_s;
    running = programs, running_count = count;
    for (int i = 0; i < count; i++) programs[i].steps = 0, start_step(&programs[i]);
    for (int left = count; left;) {
        program *p = programs;
        for (int i = 1; i < count; i++)
            if (programs[i].due_s < p->due_s) p = &programs[i];
        if (now_s < p->due_s) {
            advance(p->due_s);
            continue;
        }
        send_record(p, WIRE_STEP_END);
        if (p->steps > 1) p->spent_s += now_s - p->start_s, p->top_s += p->step_s;
        if (now_s < end_s) start_step(p);
        else send_record(p, WIRE_REQUEST_END), p->due_s = INFINITY, left--;
    }
}

/* Each since the start, as a budget is: what it leaves unspent may be spent later. */
static void print_slowdowns(const char *label, program *programs, int count, int requests)
{
    while (requests--) serve_requests(programs, count, 5.0), rest_until(now_s + 3.0);
    for (program *p = programs; p < programs + count; p++)
        printf("%s_%s=%.4f\n", label, p->name, p->spent_s / p->top_s - 1.0);
}

static void share(void)
{
    program programs[] = {{.name = "a", .shares = {0.2, 0.1, 0.7}, .step_s = 0.04},
                          {.name = "b", .shares = {0.6, 0.05, 0.1}, .step_s = 0.025}};
    for (int i = 0; i < 2; i++) connect_as(&programs[i], 1000);
    print_slowdowns("together", programs, 2, 30);
    for (int i = 0; i < 2; i++) print_slowdowns("alone", &programs[i], 1, 60);
    programs[1].only_starts = true;
    programs[0].spent_s = programs[0].top_s = 0.0;
    print_slowdowns("held", programs, 2, 30);
}

/* A request every five minutes, from a new process, for 3 users' 100 models, of which 3 are
 * popular. */
static void week(void)
{
    char names[2][16];
    for (int minute = 5; minute <= 7 * 1440; minute += 5) {
        program programs[2];
        int count = 1 + (minute % 25 == 0);
        double start_s = now_s;
        for (int i = 0; i < count; i++) {
            sprintf(names[i], "model %ld", lrand48() % (drand48() < 0.8 ? 3 : 100));
            programs[i] = (program){.name = names[i], .shares = {0.2, 0.1, 0.6}, .step_s = 0.05};
            connect_as(&programs[i], (uint32_t)(lrand48() % 3));
        }
        serve_requests(programs, count, 2.0);
        for (int i = 0; i < count; i++) service_dismiss(&s, programs[i].place, now_s);
        rest_until(start_s + 300.0);
        for (int clock = 0; clock < CLOCKS; clock++) assert(in_force[clock] == NO_LEVEL);
        struct mallinfo2 heap = mallinfo2();
        if (minute % 1440 == 0) printf("bytes=%zu\n", heap.uordblks + heap.hblkhd);
    }
    printf("tokens=%llu\n", (unsigned long long)s.tokens);
}

int main(int count, char **words)
{
    char error[TMPC_MESSAGE_BYTES];
    settings none;
    assert(count == 4);
    tmpc_plan *plan = tmpc_plan_read(words[1], error);
    bool is_week = !strcmp(words[3], "week");
    service_options options = {tmpc_plan_config(plan, &design), words[2], is_week, 1};
    assert(!service_open(&s, &options, now_s, error));
    settings_parse(&none, (char[1]){0}, 0, error);
    service_configure(&s, &none, false);
    for (int clock = 0; clock < CLOCKS; clock++) written[clock] = in_force[clock] = NO_LEVEL;
    puts(words[3]); /* so that the output's buffer is there from the first day */
    if (is_week) week();
    else share();
    service_close(&s, now_s);
    tmpc_plan_free(plan);
    return 0;
}
