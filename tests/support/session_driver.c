/* Drives a session from several threads, or a governor alone, for the sanitizers. Prints what the
 * test checks. */
#define _DEFAULT_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "governor.h"
#include "plan.h"

#define THREADS 3
#define KERNELS 20000
#define STEPS 500
#define CLOCKS 3

typedef struct {
    int is_fast, level, writes, writes_left;
} fake_clock;

static fake_clock clocks[CLOCKS];
static int warnings;
static double instructions;

static const char *set(void *context, int32_t wanted)
{
    fake_clock *clock = context;
    if (!clock->is_fast) usleep(200);
    clock->level = wanted;
    clock->writes++;
    return --clock->writes_left ? NULL : "the clock broke";
}

static const char *get(void *clock, int32_t *out)
{
    return *out = ((fake_clock *)clock)->level, NULL;
}
static const char *restore(void *clock) { return ((fake_clock *)clock)->level = -1, NULL; }
static const char *count(void *unused, double *out)
{
    return (void)unused, *out = ++instructions, NULL;
}
static const char *heat(void *unused, double *out) { return (void)unused, *out = 40.0, NULL; }
static void warn(void *unused, const char *text) { (void)unused, (void)text, warnings++; }

static void *infer_by_kernels(void *session)
{
    for (uint64_t i = 0; i < KERNELS; i++) {
        if (i < 50) tmpc_session_name(session, i, "kernel");
        tmpc_session_kernel_start(session, i % 50);
        tmpc_session_kernel_end(session);
        tmpc_session_kernel_submitted(session, 99);
        double now_s = tmpc_now_s();
        tmpc_session_observe(session, 99, now_s - 1e-4, now_s);
        if (i % 50 == 49) tmpc_session_token_end(session);
        if (i % 5000 == 4999) tmpc_session_request_end(session);
    }
    return NULL;
}

static void *infer_by_steps(void *session)
{
    for (int step = 0; step < STEPS; step++) {
        tmpc_session_step_start(session, step % 50 ? TMPC_DECODE : TMPC_PREFILL, 1, step % 50, 0);
        usleep(100);
        tmpc_session_step_end(session, 1);
        if (step % 50 == 49) tmpc_session_request_end(session);
    }
    return NULL;
}

/* Takes the plan's clocks and gives them back, over and over, until it is killed. */
static int repeat(const char *plan)
{
    for (int round = 0;; round++) {
        tmpc_session *session = tmpc_session_open_plan(plan, NULL);
        if (round == 0) puts("open"), fflush(stdout);
        for (int step = 0; step < 10; step++) {
            tmpc_session_step_start(session, TMPC_DECODE, 1, step, 0);
            usleep(1000);
        }
        tmpc_session_close(session);
    }
    return 1;
}

static void choose_arm(void *is_stock, tmpc_governor *g, const tmpc_event *event)
{
    if (event->kind == EVENT_REQUEST_START) g->is_stock = *(bool *)is_stock;
}

/* One request in virtual time. Returns how many levels were wanted in it. */
static int request(tmpc_governor *g, double now_s, double step_s, double watts)
{
    int wanted = 0;
    for (int step = 0; step < 100; step++) {
        tmpc_governor_take(g, &(tmpc_event){EVENT_STEP_START, .time_s = now_s, .tokens = 1});
        for (int clock = 0; clock < g->clock_count; clock++) {
            int32_t level = g->wanted[clock];
            wanted += level != NO_LEVEL;
            tmpc_governor_take(g, &(tmpc_event){EVENT_LEVEL_READ, clock,
                                                level == NO_LEVEL ? step % 2 : level,
                                                .time_s = now_s + 1e-3});
        }
        now_s += step_s;
        tmpc_governor_take(g, &(tmpc_event){EVENT_POWER, .time_s = now_s, .watts = watts});
        tmpc_governor_take(g, &(tmpc_event){EVENT_STEP_END, .time_s = now_s, .generated = 1});
    }
    tmpc_governor_take(g, &(tmpc_event){EVENT_REQUEST_END, .time_s = now_s});
    tmpc_governor_check_idleness(g, now_s + 2.0);
    return wanted;
}

/* Prints a hash of what is learned, and the levels wanted in governed and in stock requests. */
static int learn(const tmpc_config *config, double watts, bool has_stock_requests)
{
    static tmpc_governor g;
    static char learned[1 << 20];
    bool is_stock;
    int wanted[2] = {0};
    tmpc_governor_open(&g, &(tmpc_session_options){.config = config}, true);
    g.observer = choose_arm;
    g.observer_context = &is_stock;
    for (int turn = 0; turn < 20; turn++) {
        is_stock = turn % 2;
        if (!is_stock) wanted[0] += request(&g, 20.0 * turn, 0.02, watts);
        else if (has_stock_requests) wanted[1] += request(&g, 20.0 * turn, 0.07, 3 * watts);
    }
    size_t size = tmpc_save_learned(g.controller, learned, sizeof learned);
    printf("%llu %d %d\n", (unsigned long long)tmpc_hash(0, learned, size), wanted[0], wanted[1]);
    tmpc_governor_free(&g);
    return 0;
}

/* The last clock breaks, and only the first may be fast. */
static int race(const tmpc_config *config, const char *trace, int is_fast, int writes_left)
{
    int used = design_clock_count(config), held = 0;
    tmpc_clock ports[CLOCKS];
    for (int i = 0; i < used; i++) {
        clocks[i] = (fake_clock){is_fast && i == 0, -1, 0, i == used - 1 ? writes_left : 0};
        ports[i] = (tmpc_clock){clocks + i, set, get, restore, 0.0, (uint32_t)clocks[i].is_fast};
    }
    tmpc_session_options options = {
        .size = sizeof options,
        .config = config,
        .hardware = {ports[0], {NULL, count}, {NULL, heat}},
        .trace_path = trace,
        .warn = warn,
        .further_clocks = ports + 1,
        .power_sensor = {NULL, heat},
    };
    tmpc_session *session = tmpc_session_open(&options);

    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(threads + i, NULL, used > 1 ? infer_by_steps : infer_by_kernels, session);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    tmpc_session_stop(session);
    tmpc_session_token_end(session);
    tmpc_session_token_end(NULL);
    tmpc_session_stats stats = {.size = sizeof stats};
    tmpc_session_read_stats(session, &stats);
    tmpc_session_close(session);
    for (int i = 0; i < used; i++) held += clocks[i].level != -1;
    printf("%d %d %d %d %d\n", (int)stats.kernels, (int)stats.tokens, clocks[used - 1].writes, held,
           warnings);
    return 0;
}

/* PLAN repeat | PLAN learn WATTS HAS_STOCK_REQUESTS | PLAN fast|slow TRACE WRITES_BEFORE_FAILING */
int main(int argc, char **argv)
{
    char error[TMPC_MESSAGE_BYTES];
    static tmpc_plan_design design;
    if (argc == 3) return repeat(argv[1]);
    tmpc_plan *plan = argc == 5 ? tmpc_plan_read(argv[1], error) : NULL;
    if (!plan) return 1;
    const tmpc_config *config = tmpc_plan_config(plan, &design);
    tmpc_plan_free(plan);
    if (!strcmp(argv[2], "learn")) return learn(config, atof(argv[3]), atoi(argv[4]));
    return race(config, argv[3], !strcmp(argv[2], "fast"), atoi(argv[4]));
}
