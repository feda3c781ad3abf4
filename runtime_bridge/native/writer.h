/* Keeps each clock at the level that is wanted: one write at a time, and then its read-back. A slow
 * clock has a thread of its own, so it holds up no other. Writers know nothing of controllers or
 * programs. Every call needs `lock`, and both callbacks are called with it. */
#ifndef TMPC_WRITER_H
#define TMPC_WRITER_H

#include "device.h"
#include "event.h"
#include "threads.h"

typedef struct {
    struct tmpc_writers *all;
    tmpc_clock clock;
    bool is_inline; /* so fast that whoever wants a level writes it */
    double least_latency_s;
    int32_t wanted, written; /* NO_LEVEL for its stock governor */
    double read_back_s;      /* when it is next to be read back, or NaN */
    bool has_thread;
    tmpc_thread thread;
    pthread_cond_t wake;
} tmpc_writer;

/* Zeros are none. They must not move once they have started. */
typedef struct tmpc_writers {
    uint64_t switches; /* for its owner to read */

    int count;
    tmpc_writer each[TMPC_MAX_CLOCKS];
    pthread_mutex_t *lock; /* let go around a slow clock, which may call into an interpreter */
    bool is_stopping;
    void *context;
    tmpc_event_handler *found;
    void (*failed)(void *context, const char *message);
} tmpc_writers;

/* `config` may be NULL. `found` gets each level that is read back. After a failure no more levels
 * are written, and the owner is to stop them. */
void tmpc_writers_start(tmpc_writers *all, const tmpc_device *device, const tmpc_config *config,
                        pthread_mutex_t *lock, void *context, tmpc_event_handler *found,
                        void (*failed)(void *context, const char *message));

/* A level for each clock. NO_LEVEL gives that one back. */
void tmpc_writers_want(tmpc_writers *all, const int32_t *levels);

/* Reads the clocks back again. If something else has moved one, it is reported, and not fought. */
void tmpc_writers_check(tmpc_writers *all);

/* Gives every clock back, and waits for that. */
void tmpc_writers_stop(tmpc_writers *all);

bool tmpc_writers_own_this_thread(const tmpc_writers *all);

#endif
