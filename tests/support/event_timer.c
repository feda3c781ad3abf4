/* Prints what one event of a step costs its caller, in microseconds of the thread's own time. That
 * holds the system calls, but no wait for a busy core.
 *
 *     event_timer STEPS STEP_S counted | bare | SOCKET
 */
#define _DEFAULT_SOURCE
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "tmpc_session.h"
#include "wire.h"

static char bytes[sizeof(wire_header) + 2 * sizeof(wire_record)];

static double cpu_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The least that any client pays: one message a step, to a process that only reads. */
static int bare_socket(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends)) exit(1);
    if (fork()) return ends[0];
    close(ends[0]);
    do poll(&(struct pollfd){ends[1], POLLIN, 0}, 1, -1);
    while (recv(ends[1], bytes, sizeof bytes, 0) > 0);
    _exit(0);
}

int main(int count, char **words)
{
    if (count != 4) return 2;
    size_t steps = strtoul(words[1], NULL, 10);
    double step_s = atof(words[2]), *costs_s = malloc(steps * sizeof *costs_s);
    int bare = strcmp(words[3], "bare") ? -1 : bare_socket();
    tmpc_session_options options = {.size = sizeof options};
    if (*words[3] == '/') options.service = words[3];
    tmpc_session *session = tmpc_session_open(&options);
    for (size_t step = 0; step < steps; step++) {
        for (double end_s = tmpc_now_s() + step_s; tmpc_now_s() < end_s;) continue;
        cpu_s(); /* the first reading is slower */
        double before_s = cpu_s(), start_s = cpu_s();
        if (bare >= 0) send(bare, bytes, sizeof bytes, 0);
        else {
            tmpc_session_step_end(session, TMPC_USUAL_TOKENS);
            tmpc_session_step_start(session, TMPC_DECODE, 1, (double)step, 0);
        }
        costs_s[step] = (cpu_s() - start_s - (start_s - before_s)) / 2;
    }
    tmpc_session_close(session);
    qsort(costs_s, steps, sizeof *costs_s, ascending);
    printf("%f\n", 1e6 * costs_s[steps / 2]);
    free(costs_s);
    return 0;
}
