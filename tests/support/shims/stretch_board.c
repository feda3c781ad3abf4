/* A preload that makes llama.cpp run as on the board of stretched_board.py. Each batch takes the
 * time that it would at the three clocks in force, and the board's power goes to its sensor. The
 * time is real, unless virtual_time.c is preloaded; then $BOARD_IDLE_S passes before each prompt.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <llama.h>
#include <pthread.h>

#include "stretch.h"

#define BASE_W 2.0
#define SENSOR_LAG_S 0.3
#define SENSOR_PERIOD_S 0.05
#define DRAFT_SIZE 0.1 /* of a second model, against the first */

enum { GPU, CPU, MEMORY, CLOCKS };

static struct {
    const char *variable; /* "TOP PATH": the node, and what it holds at the top level */
    double latency_s, top_w;
    int node;
    double top, asked, asked_s, in_force; /* the last two levels are shares of the top */
} clocks[CLOCKS] = {
    {"BOARD_GPU", 5e-3, 8.0}, {"BOARD_CPU", 1e-3, 3.0}, {"BOARD_MEMORY", 8e-3, 2.0}};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* held while a batch runs */
static FILE *log_file;
static int sensor;
static double now_s, shown_s, lagged_w = BASE_W;

static double step_s(double size, int tokens, int context, double *watts)
{
    double busy_s[CLOCKS] = {0.008 * (0.8 + 0.2 * tokens), 0.003, 0.024 * (1 + context / 8000.0)};
    for (int i = 0; i < CLOCKS; i++) busy_s[i] *= size / clocks[i].in_force;
    double time_s =
        fmax(busy_s[GPU], busy_s[MEMORY]) + 0.15 * fmin(busy_s[GPU], busy_s[MEMORY]) + busy_s[CPU];
    *watts = BASE_W;
    for (int i = 0; i < CLOCKS; i++) {
        double share = clocks[i].in_force, volts = 0.55 + 0.45 * share;
        *watts += clocks[i].top_w * share * volts * volts * (0.4 + 0.6 * busy_s[i] / time_s);
    }
    return time_s;
}

/* A read in the middle of a write keeps the last level. */
static void follow_nodes(void)
{
    for (int i = 0; i < CLOCKS; i++) {
        char text[32] = "";
        double found = pread(clocks[i].node, text, 31, 0) > 0 ? atof(text) / clocks[i].top : 0.0;
        if (found > 0.1 && found <= 1.0 && found != clocks[i].asked)
            clocks[i].asked = found, clocks[i].asked_s = now_s;
        if (now_s >= clocks[i].asked_s + clocks[i].latency_s - 1e-9)
            clocks[i].in_force = clocks[i].asked;
    }
}

/* Returns the time that passed, which real sleep makes a little longer. */
static double draw(double watts, double seconds)
{
    double before_s = pass_time(0.0);
    now_s = before_s;
    follow_nodes();
    now_s = pass_time(seconds);
    lagged_w += (watts - lagged_w) * -expm1((before_s - now_s) / SENSOR_LAG_S);
    if (now_s >= shown_s + SENSOR_PERIOD_S) {
        char text[16];
        double milliamps = lagged_w / 5e-3 * (0.98 + 0.04 * uniform());
        pwrite(sensor, text, (size_t)sprintf(text, "%-12.0f\n", milliamps), 0);
        shown_s = now_s;
    }
    return now_s - before_s;
}

static void *idle_in_real_time(void *unused)
{
    for (;; usleep(10000)) {
        pthread_mutex_lock(&lock);
        bool is_idle = pass_time(0.0) > now_s + 5 * SLICE_S;
        if (is_idle) {
            lagged_w += (BASE_W - lagged_w) * -expm1((now_s - pass_time(0.0)) / SENSOR_LAG_S);
            draw(BASE_W, 0.0);
        }
        pthread_mutex_unlock(&lock);
    }
}

static void switch_on(void)
{
    for (int i = 0; i < CLOCKS; i++) {
        char *path;
        clocks[i].top = strtod(getenv(clocks[i].variable), &path);
        clocks[i].node = open(path + 1, O_RDONLY | O_CLOEXEC);
        clocks[i].asked = clocks[i].in_force = 1.0;
    }
    sensor = open(getenv("BOARD_SENSOR"), O_WRONLY | O_CLOEXEC);
    log_file = fopen(getenv("BOARD_LOG"), "ae");
    setlinebuf(log_file);
    if (!pass_virtual_time) pthread_create(&(pthread_t){0}, NULL, idle_in_real_time, NULL);
}

static void run_batch(double size, int tokens, int context)
{
    double noise = 0.98 + 0.04 * uniform(), time_s = 0.0, energy_j = 0.0, watts;
    for (double left = 1.0; left > 1e-6;) {
        double whole_s = noise * step_s(size, tokens, context, &watts);
        double passed_s = draw(watts, fmin(SLICE_S, left * whole_s));
        passed_s = fmin(passed_s, left * whole_s);
        left -= passed_s / whole_s;
        time_s += passed_s;
        energy_j += passed_s * watts;
    }
    fprintf(log_file, "%g %d %d %.9f %.9f %.9f\n", size, tokens, context, noise, time_s, energy_j);
}

/* As on a GPU, the time passes between the batch's submission and the wait for it. */
int32_t llama_decode(struct llama_context *context, struct llama_batch batch)
{
    static struct llama_context *first;
    static bool has_replied;
    __typeof__(&llama_decode) decode = dlsym(RTLD_NEXT, __func__);
    if (!batch.pos) return decode(context, batch); /* the server's trials as it starts */
    if (!first) first = context, switch_on();
    pthread_mutex_lock(&lock);
    if (context == first) {
        bool is_prompt = !batch.logits[0];
        if (is_prompt && has_replied && pass_virtual_time)
            for (double left_s = atof(getenv("BOARD_IDLE_S")); left_s > 0.0;)
                left_s -= draw(BASE_W, 10 * SLICE_S);
        has_replied = !is_prompt;
    }
    int32_t status = decode(context, batch);
    run_batch(context == first ? 1.0 : DRAFT_SIZE, batch.n_tokens, batch.pos[0]);
    pthread_mutex_unlock(&lock);
    return status;
}
