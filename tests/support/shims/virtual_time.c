/* A preload that makes a governed run the same on any machine, however busy.
 *
 * For tmpc's shims, monotonic time stands still until the test's GPU calls `pass_virtual_time`. The
 * session's threads run only within that call, one at a time, when they are signalled or at the
 * instants that they asked to be woken. All other code keeps real time. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_S 1000000000LL
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

#define MAX_THREADS 8

typedef struct {
    pthread_t id;
    void *(*run)(void *), *context;
    const pthread_cond_t *waits_on;
    long long wake_ns;
    bool is_freed;
    sem_t resumed;
} managed;

static long long now_ns = 1000 * NS_PER_S;
static managed threads[MAX_THREADS];
static int thread_count;
static __thread managed *self;
static sem_t parked;

static bool is_tmpc(const void *caller)
{
    Dl_info library;
    return dladdr(caller, &library) && strstr(library.dli_fname, "libtmpc_hooks");
}

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore)) continue;
}

static void *run_managed(void *thread)
{
    self = thread;
    wait_for(&self->resumed);
    void *result = self->run(self->context);
    if (self->is_freed) return result;
    self->is_freed = true; /* it has failed, within `pass_virtual_time` */
    sem_post(&parked);
    return result;
}

/* The session's threads are the first that tmpc starts, and it starts them before it tells the
 * time. */
static bool has_worked;

int pthread_create(pthread_t *id, const pthread_attr_t *how, void *(*run)(void *), void *context)
{
    if (!is_tmpc(__builtin_return_address(0)) || has_worked)
        return REAL(pthread_create)(id, how, run, context);
    managed *thread = &threads[thread_count++];
    *thread = (managed){.run = run, .context = context};
    sem_init(&thread->resumed, 0, 0);
    if (thread_count == 1) sem_init(&parked, 0, 0);
    int code = REAL(pthread_create)(id, how, run_managed, thread);
    thread->id = *id;
    return code;
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (clock != CLOCK_MONOTONIC || !is_tmpc(__builtin_return_address(0)))
        return (int)syscall(SYS_clock_gettime, clock, time);
    has_worked |= thread_count > 0;
    *time = (struct timespec){now_ns / NS_PER_S, now_ns % NS_PER_S};
    return 0;
}

#define REAL_CONDITION(name)                                                                       \
    ((__typeof__(&name))(dlvsym(RTLD_NEXT, #name, "GLIBC_2.3.2") ?: dlsym(RTLD_NEXT, #name)))

int pthread_cond_signal(pthread_cond_t *wake)
{
    for (managed *each = threads; each < threads + thread_count; each++)
        if (each->waits_on == wake) each->wake_ns = 0;
    return REAL_CONDITION(pthread_cond_signal)(wake);
}

int pthread_cond_timedwait(pthread_cond_t *wake, pthread_mutex_t *lock,
                           const struct timespec *until)
{
    if (!self || self->is_freed) return REAL_CONDITION(pthread_cond_timedwait)(wake, lock, until);
    self->wake_ns = until->tv_sec * NS_PER_S + until->tv_nsec + 2; /* it was rounded down */
    self->waits_on = wake;
    pthread_mutex_unlock(lock);
    sem_post(&parked);
    wait_for(&self->resumed);
    pthread_mutex_lock(lock);
    return ETIMEDOUT;
}

/* A session that is stopping needs no more order. */
int pthread_join(pthread_t id, void **result)
{
    for (managed *each = threads; each < threads + thread_count; each++) {
        if (each->is_freed || !pthread_equal(id, each->id)) continue;
        each->is_freed = true;
        sem_post(&each->resumed);
    }
    return REAL(pthread_join)(id, result);
}

static managed *soonest(long long end_ns)
{
    managed *found = NULL;
    for (managed *each = threads; each < threads + thread_count; each++)
        if (!each->is_freed && each->wake_ns <= end_ns &&
            (!found || each->wake_ns < found->wake_ns))
            found = each;
    return found;
}

/* Returns the time. */
double pass_virtual_time(double seconds)
{
    long long end_ns = now_ns + (long long)(1e9 * seconds);
    for (managed *next; (next = soonest(end_ns));) {
        if (next->wake_ns > now_ns) now_ns = next->wake_ns;
        sem_post(&next->resumed);
        wait_for(&parked);
    }
    now_ns = end_ns;
    return 1e-9 * (double)now_ns;
}
