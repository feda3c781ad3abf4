/* Works a plan's hardware by lines on standard input, and answers each with one line. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "plan.h"

static tmpc_device hardware;

/* Uses 30 ms of this thread's CPU time, once the pipe has a byte. */
static void *burn(void *pipe_ends)
{
    struct timespec used = {0};
    if (read(((int *)pipe_ends)[0], &(char){0}, 1) != 1) abort();
    while (used.tv_nsec < 30000000) clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return NULL;
}

/* A forked child that lives until it is killed, or one that closes the hardware. */
static double fork_child(int lingers)
{
    pid_t child = fork();
    if (child && !lingers) waitpid(child, NULL, 0);
    if (child) return child;
    if (lingers) pause();
    hardware.clocks[0].set(hardware.clocks[0].context, 0);
    hardware.clocks[0].restore(hardware.clocks[0].context);
    tmpc_device_close(&hardware);
    _exit(0);
}

static const char *obey(const tmpc_plan *plan, const char *verb, int32_t level, double *answer)
{
    static char error[TMPC_MESSAGE_BYTES];
    static pthread_t threads[8];
    static int thread_count, go[2];
    static const tmpc_clock *clock = hardware.clocks;
    const char *failure = NULL;
    if (!strcmp(verb, "open")) return tmpc_device_open(plan, &hardware, error) ? error : NULL;
    if (!strcmp(verb, "set")) return clock->set(clock->context, level);
    if (!strcmp(verb, "restore")) return clock->restore(clock->context);
    if (!strcmp(verb, "count")) return hardware.counter.read(hardware.counter.context, answer);
    if (!strcmp(verb, "celsius"))
        return hardware.thermometer.read(hardware.thermometer.context, answer);
    if (!strcmp(verb, "watts"))
        return hardware.power_sensor.read(hardware.power_sensor.context, answer);
    if (!strcmp(verb, "clock")) clock = &hardware.clocks[level];
    else if (!strcmp(verb, "close")) tmpc_device_close(&hardware);
    else if (!strcmp(verb, "get")) {
        failure = clock->get(clock->context, &level);
        *answer = level;
    } else if (!strcmp(verb, "can-set")) *answer = clock->set != NULL;
    else if (!strcmp(verb, "fork")) *answer = fork_child(level);
    else if (!strcmp(verb, "exec")) execlp("cat", "cat", (char *)NULL);
    else if (!strcmp(verb, "thread")) {
        if (!thread_count && pipe(go)) abort();
        pthread_create(&threads[thread_count++], NULL, burn, go);
    } else if (!strcmp(verb, "burn")) {
        if (write(go[1], "12345678", (size_t)thread_count) < 0) abort();
        while (thread_count) pthread_join(threads[--thread_count], NULL);
    } else failure = "no such verb";
    return failure;
}

int main(int count, char **words)
{
    char line[64], verb[32], error[TMPC_MESSAGE_BYTES];
    tmpc_plan *plan = tmpc_plan_read(words[count - 1], error);
    while (plan && fgets(line, sizeof line, stdin)) {
        int level = 0;
        double answer = 0;
        sscanf(line, "%31s %d", verb, &level);
        const char *failure = obey(plan, verb, level, &answer);
        if (failure) fputs("! ", stdout);
        else printf("%.17g", answer);
        for (; failure && *failure; failure++) putchar(*failure == '\n' ? ' ' : *failure);
        putchar('\n');
        fflush(stdout);
    }
    tmpc_device_close(&hardware);
    tmpc_plan_free(plan);
    return 0;
}
