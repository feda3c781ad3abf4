/* A preload that makes monotonic time run faster, alike in every process that has it. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SPEED 40.0

static struct timespec scaled(const struct timespec *time, double factor)
{
    double seconds = factor * ((double)time->tv_sec + 1e-9 * (double)time->tv_nsec);
    return (struct timespec){(time_t)seconds, (long)(1e9 * (seconds - (double)(time_t)seconds))};
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int code = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_MONOTONIC) *time = scaled(time, SPEED);
    return code;
}

int nanosleep(const struct timespec *span, struct timespec *left)
{
    struct timespec real = scaled(span, 1 / SPEED);
    return (int)syscall(SYS_nanosleep, &real, NULL);
}

int poll(struct pollfd *files, nfds_t count, int timeout_ms)
{
    struct timespec real = scaled(&(struct timespec){timeout_ms, 0}, 1e-3 / SPEED);
    return ppoll(files, count, timeout_ms < 0 ? NULL : &real, NULL);
}

/* tmpc's conditions all use the monotonic clock. */
int pthread_cond_timedwait(pthread_cond_t *wake, pthread_mutex_t *lock,
                           const struct timespec *until)
{
    struct timespec real = scaled(until, 1 / SPEED);
    return pthread_cond_clockwait(wake, lock, CLOCK_MONOTONIC, &real);
}
