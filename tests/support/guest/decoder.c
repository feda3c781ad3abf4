/* decoder PLAN: governs steps that hardly need either of the test module's clocks. It says when the
 * kernel has run both below their top for a good share of them, and goes on until it is killed. */
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <unistd.h>

#include "tmpc_session.h"

#define STATE "/sys/module/test_gpu/parameters/"
#define TOP_HZ 918e6

static double stretch(const char *path)
{
    double hz = 0.0;
    FILE *file = fopen(path, "r");
    if (fscanf(file, "%lf", &hz) != 1) _exit(1);
    fclose(file);
    return TOP_HZ / hz;
}

int main(int count, char **words)
{
    tmpc_session *session = tmpc_session_open_plan(words[count - 1], NULL);
    for (int lowered = 0;;) {
        tmpc_session_step_start(session, TMPC_DECODE, 1, 0, 0);
        usleep(15000);
        double gpu = stretch(STATE "clock_hz"), memory = stretch(STATE "memory_hz");
        usleep((useconds_t)(500 * (gpu + memory)));
        tmpc_session_step_end(session, TMPC_USUAL_TOKENS);
        if (gpu > 1 && memory > 1 && ++lowered == 50) puts("both are lowered"), fflush(stdout);
    }
}
