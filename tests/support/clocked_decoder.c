/* A decoder on a fake GPU, whose time and power follow the clock that a fake tree's nodes ask for.
 * Built with -DLIBRARY it is the GPU, behind the few ggml functions that token hooks need.
 * Usage: decoder orin|board ROOT TOKENS|serve */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

int ggml_backend_sched_graph_compute_async(void *scheduler, void *graph);
void ggml_backend_sched_synchronize(void *scheduler);

#ifdef LIBRARY
#define SLICES 20
#define RAILS "sys/bus/i2c/drivers/ina3221/1-0040/hwmon/hwmon1/"

/* A plain file is empty for a moment while it is rewritten. */
static double number(const char *path)
{
    for (int tries = 0; tries < 10000; tries++) {
        double value;
        FILE *file = fopen(path, "r");
        int found = file ? fscanf(file, "%lf", &value) : 0;
        if (file) fclose(file);
        if (found == 1) return value;
        usleep(100);
    }
    exit(3);
}

static void show(const char *path, double value)
{
    int fd = open(path, O_WRONLY);
    if (dprintf(fd, "%-12.0f\n", value) < 0) exit(4);
    close(fd);
}

/* The time of a whole token at the clocks now. A board of fake_boards.py works that out itself.
 * For a plain Orin it is done here, and the power is shown too. */
static double token_s(int is_orin)
{
    if (!is_orin) return number("token_s");
    double share = number("sys/class/devfreq/17000000.gpu/max_freq") / 1020e6;
    show(RAILS "curr1_input", (2 + 6 * share * share * share) / 5 * 1e3);
    return 0.01 * (share < 0.7 ? 0.7 / share : 1); /* memory-bound above 0.7 */
}

/* In slices, since a real clock changes in the middle of a token. */
int ggml_backend_sched_graph_compute_async(void *scheduler, void *graph)
{
    (void)graph;
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (int slice = 0; slice < SLICES; slice++) {
        due.tv_nsec += (long)(1e9 * token_s(!strcmp(scheduler, "orin")) / SLICES) + 1;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
    return 0;
}

void ggml_backend_sched_synchronize(void *scheduler) { (void)scheduler; }
int ggml_graph_n_nodes(void *graph) { return graph != NULL; }
void *ggml_graph_node(void *graph, int index) { return (char *)graph + index; }
const char *ggml_get_name(const void *node) { return node; }
int64_t ggml_nrows(const void *node) { return node != NULL; }

#else

static void decode(char *device, int tokens)
{
    for (; tokens > 0; tokens--) {
        ggml_backend_sched_graph_compute_async(device, "result_output");
        ggml_backend_sched_synchronize(device);
    }
}

static void end_serving(int number) { _exit(number != SIGTERM || unlink("ready")); }

/* Reads counts of tokens from the pipe `requests`, and answers each on `replies`. */
static void serve(char *device)
{
    FILE *requests = fopen("requests", "r+"), *replies = fopen("replies", "r+");
    signal(SIGTERM, end_serving);
    close(creat("ready", 0600));
    for (int tokens; fscanf(requests, "%d", &tokens) == 1;) {
        decode(device, tokens);
        dprintf(fileno(replies), "done\n");
    }
}

int main(int count, char **words)
{
    if (count != 4 || chdir(words[2])) return 2;
    if (strcmp(words[3], "serve")) decode(words[1], atoi(words[3]));
    else serve(words[1]);
    return 0;
}
#endif
