/* tmpc's own threads, inside someone else's program. */
#ifndef TMPC_THREADS_H
#define TMPC_THREADS_H

#include <pthread.h>
#include <stdbool.h>

typedef struct {
    void (*run)(void *context);
    void *context;
    pthread_t id;
} tmpc_thread;

/* The thread takes none of the host's signals. `thread` must outlive it. */
bool tmpc_thread_start(tmpc_thread *thread);

#define TMPC_NO_THREAD "no thread could be started"

/* A condition that is waited for until a time of `tmpc_now_s`, or with NaN for good. */
void tmpc_condition_init(pthread_cond_t *condition);
void tmpc_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double time_s);

/* Whether only ours are left, as after `pthread_exit` in `main`. Each must then return: the process
 * ends with its last thread, and until then no signal can end it. */
bool tmpc_host_has_ended(void);

/* How many forks lie between the first caller's process and this one. */
unsigned tmpc_fork_count(void);

#endif
