/* Turns events into the levels that are wanted, and into a trace. It reads no time, touches no
 * hardware and has no thread, so the same events always give the same levels. */
#ifndef TMPC_GOVERNOR_H
#define TMPC_GOVERNOR_H

#include "device.h"
#include "event.h"
#include "recorder.h"

typedef enum {
    NO_KERNEL,
    RUNNING_KERNEL,  /* between its true start and end */
    SUBMITTED_KERNEL /* its true times will come later, if at all */
} kernel_state;

typedef struct tmpc_governor {
    /* For its owner to read. */
    int clock_count;
    int32_t wanted[TMPC_MAX_CLOCKS];  /* NO_LEVEL leaves a clock to its stock governor */
    int32_t applied[TMPC_MAX_CLOCKS]; /* the latest known to be in force, or NO_LEVEL */
    uint64_t kernels, steps, tokens;
    double charged_s;
    bool in_request, has_steps; /* the latter, once the program has reported one */
    recorder recorder;
    tmpc_controller *controller; /* NULL if it only records */

    /* Optional, and set after opening. It sees all that a trace holds: each request's start and
     * end, each step at its end, a token end for each token, and the readings. At a request's
     * start, or a step's or token's end, it may change `is_stock`. While that is set the stock
     * governors run the work, unknown to the controller. */
    void (*observer)(void *context, struct tmpc_governor *g, const tmpc_event *event);
    void *observer_context;
    bool is_stock;

    int32_t level_counts[TMPC_MAX_CLOCKS];
    bool is_unanswered[TMPC_MAX_CLOCKS]; /* no reading has come since the latest request */
    bool holds_clocks, has_heat_limit;
    double idle_s, celsius, now_s, active_s;
    double read_s,
        lateness_s; /* the latest temperature's time, and how far work has been behind it */
    double stock_work_s, stock_power_until_s; /* the sensor shows stock work for a while */
    bool is_mid_token, is_decoding;           /* the latter, once the request has given a token */

    tmpc_event step; /* the latest, as its end is announced */
    bool in_step, may_owe_token;
    int64_t tokens_ahead; /* those that the step is taken to give, less the token ends since */

    kernel_state kernel;
    uint64_t kernel_id, untimed_kernels;
    double kernel_start_s, instructions_before;
} tmpc_governor;

/* For one of zeros. Returns NULL or a failure. Unless it `governs`, it only counts and records. */
const char *tmpc_governor_open(tmpc_governor *g, const tmpc_session_options *options, bool governs);
void tmpc_governor_free(tmpc_governor *g);

void tmpc_governor_take(tmpc_governor *g, const tmpc_event *event);

/* When a tick is due, or NaN. */
double tmpc_governor_deadline_s(const tmpc_governor *g);
void tmpc_governor_tick(tmpc_governor *g, double now_s);

/* Ends a request that has fallen silent, and later releases the clocks. Call it now and then. */
void tmpc_governor_check_idleness(tmpc_governor *g, double now_s);
void tmpc_governor_release(tmpc_governor *g);

#endif
