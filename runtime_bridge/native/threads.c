#define _DEFAULT_SOURCE
#include "threads.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned forks, own_threads;

static void start_afresh_in_child(void)
{
    forks++;
    own_threads = 0;
    pthread_mutex_init(&lock, NULL);
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, start_afresh_in_child); }

unsigned tmpc_fork_count(void)
{
    pthread_once(&once, watch_forks);
    return forks;
}

static void count(int change)
{
    pthread_mutex_lock(&lock);
    own_threads += (unsigned)change;
    pthread_mutex_unlock(&lock);
}

static void *run_counted(void *thread)
{
    const tmpc_thread *self = thread;
    count(1);
    self->run(self->context);
    count(-1);
    return NULL;
}

bool tmpc_thread_start(tmpc_thread *thread)
{
    sigset_t all, before;
    pthread_once(&once, watch_forks);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool has_started = pthread_create(&thread->id, NULL, run_counted, thread) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_started;
}

void tmpc_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

void tmpc_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double time_s)
{
    time_s = fmin(time_s, INT32_MAX);
    struct timespec until = {(time_t)time_s, (long)(1e9 * (time_s - floor(time_s)))};
    pthread_cond_timedwait(condition, mutex, &until);
}

/* By proc(5), `exe` goes with the main thread, which stays in `task`. A folder has two links of its
 * own. Neither call takes a descriptor whose number the host might be counting on. */
bool tmpc_host_has_ended(void)
{
    struct stat tasks;
    if (readlink("/proc/self/exe", &(char){0}, 1) >= 0 || errno != ENOENT) return false;
    pthread_mutex_lock(&lock);
    bool has_ended = stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 2 + 1 + own_threads;
    pthread_mutex_unlock(&lock);
    return has_ended;
}
