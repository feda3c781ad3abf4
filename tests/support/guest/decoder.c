/* decoder PLAN: governs steps that hardly need either of the test module's clocks. It says when the
 * kernel has run both below their top for a good share of them, and goes on until it is killed.
 * Steps keep to a timetable, since an emulator on a busy machine wakes late by whole steps. */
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
    double time_s = tmpc_now_s();
    for (int lowered = 0;;) {
        tmpc_session_step_start_at(session, time_s, TMPC_DECODE, 1, 0, 0);
        double gpu = stretch(STATE "clock_hz"), memory = stretch(STATE "memory_hz");
        time_s += 45e-3 + 1.5e-3 * (gpu + memory);
        while (tmpc_now_s() <= time_s) usleep(5000);
        tmpc_session_step_end_at(session, time_s, TMPC_USUAL_TOKENS);
        if (gpu > 1 && memory > 1 && ++lowered == 50) puts("both are lowered"), fflush(stdout);
    }
}
