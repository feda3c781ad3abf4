/* Where nothing reports the clock, the kernels' own times test whether it switches fast.
 *
 * A governor that was wrong about that would credit each time to the wrong level, find every kernel
 * free to slow, and send the clock to the bottom. So first, single kernels are lowered at random:
 * if requests act in time, that kernel slows and the next does not. After a pass, a few dips are
 * left out at random, and the kernels that follow show a delay of even a small part of one. */
#ifndef TMPC_LATENCY_TEST_H
#define TMPC_LATENCY_TEST_H

#include "numeric.h"

typedef enum { TEST_RUNNING, TEST_PASSED, TEST_FAILED } test_verdict;
typedef enum { ARM_CONTROL, ARM_LOWERED, ARM_AFTER, ARM_UNDIPPED, ARMS } test_arm;

typedef struct {
    double count, sum, squares;
} tally;

typedef struct {
    test_verdict verdict;

    /* Private */
    test_arm arm;
    uint64_t seed;
    double control_error, contrast_sum;
    tally pulses[ARMS], dipped, undipped;
} latency_test;

/* Whether to run this launch at a lower rung. All others run at the top. */
bool tmpc_test_lowers(latency_test *t);

/* That launch's time over its usual time at the top, less 1. */
void tmpc_test_take_pulse(latency_test *t, double error);

/* Whether to spend this stall at the top, and not the lowest rung. */
bool tmpc_test_skips_dip(latency_test *t);

/* The launch after a stall took `error_s` longer than expected. A delay would cost it `contrast`
 * seconds for each second. Returns the latency that the stalls so far have shown, at the least. */
double tmpc_test_take_dip(latency_test *t, double error_s, double contrast);

#endif
