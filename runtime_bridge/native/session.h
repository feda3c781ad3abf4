/* A session joins three parts under one lock:
 *
 *     events.c  --events-->  governor.c  --levels-->  writer.c
 *
 * worker.c passes things between them, and session.c opens and closes the whole. */
#ifndef TMPC_SESSION_INTERNAL_H
#define TMPC_SESSION_INTERNAL_H

#include "governor.h"
#include "plan.h"
#include "proof.h"
#include "threads.h"
#include "writer.h"

/* Where the program's events go if a service governs. Each is called with the session's lock. */
typedef struct {
    void *context;
    tmpc_event_handler *send;
    void (*poll)(void *context, double now_s); /* ten times a second, on the session's thread */
    void (*close)(void *context);
} tmpc_sink;

struct tmpc_session {
    /* Fixed once it is open. */
    tmpc_session_options options; /* its pointers to the config and to text are stale */
    unsigned forks; /* a forked child has the session's memory, but not its thread or its locks */
    tmpc_file_id standard_error; /* the host may put a file of its own in its place */
    tmpc_plan *plan;
    tmpc_device owned;  /* what the plan opened */
    tmpc_device device; /* what is used: the caller's parts, and else those */
    tmpc_sink sink;

    pthread_mutex_t lock, counter_lock;
    pthread_cond_t wake;
    tmpc_thread worker;
    bool has_worker, stopping, has_warned_of_power;
    bool has_wound_up; /* under `counter_lock`; only the counter is still open, until the stop */
    double worker_due_s;
    char failure[TMPC_MESSAGE_BYTES];

    bool is_counting; /* a kernel runs, so the next boundary reads the counter */
    tmpc_writers writers;
    tmpc_governor governor;
    tmpc_proof proof;
};

/* Takes `lock` and returns true, unless the session has nothing more to do. */
bool tmpc_session_enter(tmpc_session *s);

/* Forgets the kernel that has just started, since its launch was refused. */
void tmpc_session_drop_kernel(tmpc_session *s);

/* These need `lock`. */
static inline bool is_over(const tmpc_session *s) { return s->stopping || s->failure[0]; }
void tmpc_session_set_failure(tmpc_session *s, const char *message); /* NULL is none */
void tmpc_session_check_recorder(tmpc_session *s);
void tmpc_session_deliver(tmpc_session *s, const tmpc_event *event);
tmpc_event_handler tmpc_session_take_reading;

void tmpc_session_warn(const tmpc_session *s, const char *cause, const char *outcome);

/* The thread. When the session is over it winds up. */
void tmpc_session_work(void *session);
/* Restores the clocks, lets go of the hardware, ends the trace, and warns of any failure. */
void tmpc_session_wind_up(tmpc_session *s);

#endif
