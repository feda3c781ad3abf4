/* Runs the service's core in virtual time, on a simulated board with three clocks.
 *
 *     service_driver PLAN STATE_DIR TASK [REQUESTS]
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
    bool only_starts;          /* it reports no step, and so holds the top */
    double behind_s, jitter_s; /* of the times that it reports */
    int place, steps;
    double start_s, due_s, stretch, spent_s, top_s;
} program;

static service s;
static tmpc_plan_design design;
static double now_s = 100.0, tick_s, acts_s[CLOCKS], work_j;
static int32_t written[CLOCKS], in_force[CLOCKS];

static double celsius = NAN, stock_speed = 1.0, stock_w = 4.0; /* the latter, for each clock */
static program *running;
static int running_count;

static double speed(int clock)
{
    tmpc_further_clock ladder = design_clock(&design.config, clock);
    if (in_force[clock] == NO_LEVEL) return stock_speed;
    return ladder.frequencies_hz[in_force[clock]] / ladder.frequencies_hz[ladder.level_count - 1];
}

static double power_w(void)
{
    double watts = 3.0;
    for (int clock = 0; running_count && clock < CLOCKS; clock++)
        watts += in_force[clock] == NO_LEVEL ? stock_w : 4.0 * pow(speed(clock), 3.0);
    return watts;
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
    static double energy_j, read_s;
    for (;;) {
        double next_s = tick_s;
        for (int clock = 0; clock < CLOCKS; clock++) {
            if (s.wanted[clock] != written[clock] && !acts_s[clock])
                written[clock] = s.wanted[clock], acts_s[clock] = now_s + SWITCH_S;
            if (acts_s[clock]) next_s = fmin(next_s, acts_s[clock]);
        }
        double span_s = fmax(0.0, fmin(next_s, until_s) - now_s);
        energy_j += span_s * power_w();
        if (running_count) work_j += span_s * power_w();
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
        tmpc_event reading = {EVENT_POWER, .time_s = now_s, .celsius = celsius,
                              .watts = energy_j / (now_s - read_s)};
        energy_j = 0.0, read_s = now_s;
        if (service_is_busy(&s)) {
            service_take_reading(&s, &reading);
            reading.kind = EVENT_TEMPERATURE;
            service_take_reading(&s, &reading);
        }
        service_tick(&s, now_s);
        tick_s = now_s + (service_is_busy(&s) ? SERVICE_TICK_S : 1.5);
    }
}

static void send_record(program *p, wire_record_kind kind)
{
    wire_message m = {.header = {WIRE_MAGIC, WIRE_VERSION, WIRE_EVENTS}};
    double tokens = kind == WIRE_PREFILL_START ? 32 : 1;
    double time_s = now_s - p->behind_s + p->jitter_s * (2.0 * drand48() - 1.0);
    m.body.records[0] = (wire_record){kind, -1, time_s, tokens, p->steps, 0.0, 7};
    size_t size = sizeof m.header + sizeof(wire_record);
    if (!service_is_busy(&s)) tick_s = now_s + 1e-4; /* work wakes the upkeep */
    assert(service_receive(&s, p->place, &m, size, now_s) == GO_ON);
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

/* What the first learns beside the second must serve it when it is alone. */
static void wrong_times(void)
{
    program programs[] = {
        {.name = "a", .shares = {0.2, 0.1, 0.7}, .step_s = 0.04},
        {.name = "b", .shares = {0.2, 0.1, 0.7}, .step_s = 0.025, .behind_s = 40}};
    for (int i = 0; i < 2; i++) connect_as(&programs[i], 1000);
    print_slowdowns("behind", &programs[1], 1, 30);
    programs[1].jitter_s = 70.0;
    print_slowdowns("beside", programs, 2, 30);
    print_slowdowns("after", programs, 1, 60);
}

static void configure(const char *text)
{
    char error[TMPC_MESSAGE_BYTES], copy[256];
    settings chosen;
    assert(!settings_parse(&chosen, strcpy(copy, text), strlen(text), error));
    service_configure(&s, &chosen, false);
}

/* The limit comes after the learner, and the heat within a long prompt. */
static void heat(void)
{
    program p = {.name = "a", .shares = {0.9, 0.05, 0.05}, .step_s = 0.04};
    connect_as(&p, 1000);
    print_slowdowns("unlimited", &p, 1, 5);
    configure("temperature_limit_c = 70");
    for (int cooled = 0; cooled < 2; cooled++) {
        celsius = cooled ? 40.0 : 80.0;
        send_record(&p, WIRE_PREFILL_START);
        rest_until(now_s + 1.5);
        printf("%s_speed=%.3f\n", cooled ? "cooled" : "hot", speed(0));
        send_record(&p, WIRE_REQUEST_END);
        rest_until(now_s + 20.0);
    }
}

/* Prints the true saving, how many of the last 20 requests touched a clock, and the status. */
static void compare(int requests)
{
    program p = {.name = "a", .shares = {0.1, 0.1, 0.2}, .step_s = 0.04};
    double governed_j = 0.0, governed_s = 0.0;
    int touched = 0;
    connect_as(&p, 1000);
    while (requests--) {
        work_j = 0.0;
        serve_requests(&p, 1, 3.0);
        bool is_governed = in_force[0] != NO_LEVEL;
        if (is_governed) governed_j += work_j, governed_s += (p.steps + 3) * p.step_s;
        touched += is_governed && requests < 20;
        rest_until(now_s + 8.0);
    }
    printf("saving=%.4f touched=%d\n", 1.0 - governed_j / governed_s / 15.0, touched);
    service_write_status(&s, (clock_status[CLOCKS]){{"", 0}, {"", 0}, {"", 0}}, now_s, stdout);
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

/* A learner as large as any can be: the longest ladders on every clock, and every model. */
static void largest(void)
{
    double hz[TMPC_MAX_RUNGS], powers[TMPC_MAX_RUNGS];
    for (int i = 0; i < TMPC_MAX_RUNGS; i++)
        hz[i] = 1e8 * (i + 1), powers[i] = (i + 1.0) / TMPC_MAX_RUNGS;
    tmpc_further_clock further[TMPC_MAX_CLOCKS - 1];
    for (int i = 0; i < TMPC_MAX_CLOCKS - 1; i++)
        further[i] = (tmpc_further_clock){TMPC_KIND_CPU, TMPC_MAX_RUNGS, hz, powers, SWITCH_S};
    tmpc_config config = s.config;
    config.level_count = TMPC_MAX_RUNGS, config.frequencies_hz = hz, config.powers = powers;
    config.further_clock_count = TMPC_MAX_CLOCKS - 1, config.further_clocks = further;

    learner *l = learner_open(&(learner_id){0}, &config, &s.store);
    for (uint64_t model = 1; model <= TMPC_MAX_MODELS; model++) {
        int32_t levels[TMPC_MAX_CLOCKS];
        tmpc_step_start(l->governor.controller, now_s, TMPC_DECODE, 1, 0, model, levels);
        tmpc_step_end(l->governor.controller, now_s += 0.04, NAN);
    }
    l->saving.has_changed = true;
    learner_save(l, &s.store, INFINITY);
    learner_free(l);

    uint64_t steps;
    learner_limit(l = learner_open(&(learner_id){0}, &config, &s.store), &steps);
    printf("steps=%llu\n", (unsigned long long)steps);
    learner_free(l);
}

int main(int count, char **words)
{
    char error[TMPC_MESSAGE_BYTES];
    assert(count >= 4);
    tmpc_plan *plan = tmpc_plan_read(words[1], error);
    const char *task = words[3];
    service_options options = {tmpc_plan_config(plan, &design), words[2], strcmp(task, "share"), 1};
    assert(!service_open(&s, &options, now_s, error));
    configure(strcmp(task, "wrong") ? "" : "compare = false");
    for (int clock = 0; clock < CLOCKS; clock++) written[clock] = in_force[clock] = NO_LEVEL;
    puts(task); /* so that the output's buffer is there from the first day */
    if (!strcmp(task, "week")) week();
    if (!strcmp(task, "share")) share();
    if (!strcmp(task, "wrong")) wrong_times();
    if (!strcmp(task, "heat")) heat();
    if (!strcmp(task, "largest")) largest();
    if (!strcmp(task, "beaten")) stock_speed = 1.3, stock_w = 1.0;
    if (count > 4) compare(atoi(words[4]));
    service_close(&s, now_s);
    tmpc_plan_free(plan);
    return 0;
}
