/* A preload that gives each token of opencl_decoder.c a time and a power at the clock in force.
 * The power goes to $STRETCH_SENSOR, as milliamps at 5 V. It needs virtual_time.c. */
#define _GNU_SOURCE
#include <dlfcn.h>

#include "opencl_api.h"
#include "stretch.h"

#define TOKEN_S 0.5 /* at the top clock */

static double tokens, time_s, energy_j;

int32_t clEnqueueReadBuffer(void *queue, void *buffer, uint32_t blocking, size_t at, size_t size,
                            void *to, uint32_t wait_count, void *const *waits, void **event)
{
    static int sensor;
    if (!sensor) sensor = open(getenv("STRETCH_SENSOR"), O_WRONLY | O_CLOEXEC);
    pass_time(0.0);
    double clock = read_clock(), watts = 6.0 + 4.0 * clock * clock;
    double span_s = TOKEN_S * (0.9 + 0.1 / clock) * (0.98 + 0.04 * uniform());
    char text[16];
    pwrite(sensor, text, (size_t)sprintf(text, "%-12.0f\n", watts / 5e-3), 0);
    pass_time(span_s);
    tokens++, time_s += span_s, energy_j += span_s * watts;
    __typeof__(&clEnqueueReadBuffer) next = dlsym(RTLD_NEXT, __func__);
    return next(queue, buffer, blocking, at, size, to, wait_count, waits, event);
}

__attribute__((destructor)) static void print_truth(void)
{
    if (tokens)
        fprintf(stderr, "true_saving=%f true_slowdown=%f\n",
                1.0 - energy_j / (10.0 * TOKEN_S * tokens), time_s / (TOKEN_S * tokens) - 1.0);
}
