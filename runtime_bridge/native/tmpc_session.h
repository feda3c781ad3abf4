/* A session joins a controller to clocks, sensors and a trace. C99 and POSIX.
 *
 * Every call may come from any thread, and does nothing if the session is NULL, has failed, or
 * belongs to the parent of a forked process. After a failure the session restores the clocks and
 * warns once. Times are seconds of `tmpc_now_s`. */
#ifndef TMPC_SESSION_H
#define TMPC_SESSION_H

#include "tmpc.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The hardware. Each function returns NULL, or a message that says what to do, which stays
 * valid until the next call on that context. A struct of zeros means there is no such part. ---- */

typedef struct {
    void *context;
    /* The first call, and the first after `restore`, takes the clock from its stock governor. */
    const char *(*set)(void *context, int32_t level);
    /* Optional: the level in force, or -1 if that cannot be told just now. */
    const char *(*get)(void *context, int32_t *level);
    /* Gives the clock back. It may be called at any time, and twice. */
    const char *(*restore)(void *context);
    double settle_s;  /* from the return of `set` until the level acts */
    uint32_t is_fast; /* `set` takes microseconds, so the inference thread calls it itself */
} tmpc_clock;

typedef struct {
    void *context;
    /* A running total of instructions, or NaN to skip. A fall counts as a reset. */
    const char *(*read)(void *context, double *instructions);
} tmpc_counter;

typedef struct {
    void *context;
    /* NaN skips this reading. Called off the inference thread. */
    const char *(*read)(void *context, double *celsius);
} tmpc_thermometer;

typedef struct {
    void *context;
    /* The whole device's power. NaN skips this reading. A failure is warned of once, and governing
     * goes on. Called off the inference thread. */
    const char *(*read)(void *context, double *watts);
} tmpc_power_sensor;

/* It has no `size`, so it is frozen with its parts. Further hardware is in the options. */
typedef struct {
    tmpc_clock clock;
    tmpc_counter counter;
    tmpc_thermometer thermometer;
} tmpc_hardware;

/* ---- The session ---- */

/* What a session asks of the code that hooks a stack. */
typedef enum {
    TMPC_HOOK_TOKENS = 0,     /* steps or token ends alone; never wait for the device */
    TMPC_HOOK_KERNELS = 1,    /* kernels too, in the cheapest way that gives true times */
    TMPC_HOOK_SYNCHRONOUS = 2 /* wait for the device at every kernel; the counter is read there */
} tmpc_hooks;

/* Zero it, then set `size` and what you need. Later versions only append fields, and take any
 * `size` from version 1's up. */
typedef struct {
    uint32_t size;             /* sizeof(tmpc_session_options) */
    uint32_t hooks;            /* a tmpc_hooks */
    const tmpc_config *config; /* with no config or no clock, the session only records */
    tmpc_hardware hardware;
    const char *trace_path, *source; /* `source` goes in the trace's header */
    uint32_t append;                 /* continue the trace, as a script's later programs do */
    double idle_s; /* if not 0, this long a silence after a token ends the request */
    void (*warn)(void *context, const char *message); /* by default, to standard error */
    void *warn_context;

    /* Appended to version 1 */
    const tmpc_clock *further_clocks; /* one for each of the config's; each has its own thread */
    const char *const *clock_names;   /* optional, for the trace: one for every clock */
    tmpc_power_sensor power_sensor;
    const char *service; /* the socket of `tmpc serve`, which then governs in the session's place */
    const char *model;   /* optional: the name under which the service keeps what it learns */
    uint32_t compare;    /* give some requests to the stock governors, to measure the saving */
} tmpc_session_options;

#define TMPC_MESSAGE_BYTES 512

typedef struct {
    uint32_t size;
    int32_t level; /* the first clock's latest known to be in force, or -1 */
    uint64_t kernels, tokens, switches;
    double hook_s;                    /* governing time that was charged to the budget */
    char failure[TMPC_MESSAGE_BYTES]; /* empty if there was none */

    /* Appended to version 1 */
    uint64_t steps;
    int32_t levels[TMPC_MAX_CLOCKS];   /* as `level`, for each clock */
    char findings[TMPC_MESSAGE_BYTES]; /* JSON as in docs/status.md, or empty unless it compares */
} tmpc_session_stats;

typedef struct tmpc_session tmpc_session;

double tmpc_now_s(void);

/* An id from a name or a shape. Start from 0, and pass the result on to mix in more. */
uint64_t tmpc_hash(uint64_t id, const void *bytes, size_t size);

/* NULL only if memory ran out. Any other failure gives a session that has failed. */
tmpc_session *tmpc_session_open(const tmpc_session_options *options);

/* The same from a plan file, which Python writes. The session owns the hardware that it names. */
tmpc_session *tmpc_session_open_plan(const char *path, const char *source);

/* Restores the clocks and ends the trace. Later calls do nothing, so it is safe at exit. */
void tmpc_session_stop(tmpc_session *session);

/* Stops and frees it. No other thread may still use it. */
void tmpc_session_close(tmpc_session *session);

tmpc_hooks tmpc_session_hooks(const tmpc_session *session);

/* Names an id in the trace. Call it once for each id, before its first launch. */
void tmpc_session_name(tmpc_session *session, uint64_t kernel_id, const char *name);

/* Work begins. Within a request it only says that a silence may last 30 times `idle_s`. */
void tmpc_session_request_start(tmpc_session *session);

/* A step is one pass over the model, as in tmpc.h. A start also ends a step that is open. Kernels
 * may be reported within it.
 *
 * `generated` is how many tokens it gave. Usually a decode step gives as many as it took in, and a
 * prefill gives one if it is a prompt's last chunk, which is judged by what follows it. */
#define TMPC_USUAL_TOKENS (-1)
void tmpc_session_step_start(tmpc_session *session, tmpc_phase phase, double tokens, double context,
                             uint64_t model);
void tmpc_session_step_end(tmpc_session *session, int32_t generated);

/* The same for a caller that learns the times late. Give them in order. */
void tmpc_session_step_start_at(tmpc_session *session, double time_s, tmpc_phase phase,
                                double tokens, double context, uint64_t model);
void tmpc_session_step_end_at(tmpc_session *session, double time_s, int32_t generated);

/* The true boundaries of a kernel, as they happen. A start also ends a kernel that is open. */
void tmpc_session_kernel_start(tmpc_session *session, uint64_t kernel_id);
void tmpc_session_kernel_end(tmpc_session *session);

/* For an asynchronous queue, in place of those two: the launch, and later, in any order, its
 * true times. Only `observe` counts and records the kernel. */
void tmpc_session_kernel_submitted(tmpc_session *session, uint64_t kernel_id);
void tmpc_session_observe(tmpc_session *session, uint64_t kernel_id, double start_s, double end_s);

/* For a caller that reports no steps. Among steps it counts a token, unless TMPC_USUAL_TOKENS has.
 */
void tmpc_session_token_end(tmpc_session *session);

/* Idle time follows. If it lasts, the clocks go back to their stock governors until more work. */
void tmpc_session_request_end(tmpc_session *session);

/* Charges time that the hook cost outside the session to the budget. The session times itself. */
void tmpc_session_charge(tmpc_session *session, double seconds);

/* A failure that the hook found. */
void tmpc_session_fail(tmpc_session *session, const char *message);

/* Set `size` first. It works after a stop or a failure too. */
void tmpc_session_read_stats(tmpc_session *session, tmpc_session_stats *stats);

#ifdef __cplusplus
}
#endif
#endif
