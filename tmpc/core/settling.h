/* Which steps surely ran at the setting that was asked for.
 *
 * Where nothing reports the clocks, their latency is only assumed. Were it longer, a probe would
 * time the lower setting, which would then seem free. So until early steps have proved to match
 * later ones, only the slowest switch that is known counts as surely over. */
#ifndef TMPC_SETTLING_H
#define TMPC_SETTLING_H

#include "actuator.h"
#include "timed_step.h"

/* The test of the assumed latencies. */
typedef struct {
    bool passed;

    /* Private */
    double contrast, before_log_s, early_log_s, last_log_s; /* NaN if there is none */
    double sum, squares, count;
} settling;

/* After `proven_s` a clock has surely switched. */
typedef struct {
    double assumed_s, proven_s;
} latency;

latency tmpc_latency_of(const settling *s, const design *d, const actuator *clocks, int clock);

/* The longest among the clocks that have ever moved. */
latency tmpc_slowest_latency(const settling *s, const design *d, const actuator *clocks);

/* Fills in what the clocks were at during a step that should take about `expected_s`. Returns
 * whether they were settled by the proven latencies too. */
bool tmpc_settling_expose(const settling *s, const design *d, const actuator *clocks,
                          double expected_s, timed_step *step);

/* The setting has changed. `contrast` is the old one's expected log time, less the new one's. */
void tmpc_settling_switch(settling *s, double contrast);

/* A step that is settled by the assumed latency; it is `proven` if it is settled by any. */
void tmpc_settling_take(settling *s, double log_s, bool proven);

#endif
