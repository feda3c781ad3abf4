/* OpenCL launches that have not finished. Their true times are polled on the program's own threads,
 * since drivers promise nothing of when, where or whether callbacks run before the exit. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "opencl.h"

#define POLL_LAUNCHES 256
#define POLL_S 0.1

typedef struct launch {
    struct launch *next;
    void *event;
    uint64_t kernel_id;
    double before_s, after_s;
} launch;

typedef struct {
    launch *first, *last;
    size_t count;
} launch_list;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static launch_list pending;
static size_t poll_at_count = POLL_LAUNCHES;
static double polled_s;
static int64_t offset_ns; /* the monotonic clock less the device's */

static void join(launch_list *list, launch_list more)
{
    if (!more.first) return;
    *(list->last ? &list->last->next : &list->first) = more.first;
    list->last = more.last;
    list->count += more.count;
}

static void append(launch_list *list, launch *added)
{
    added->next = NULL;
    join(list, (launch_list){added, added, 1});
}

static bool read_stamp(void *event, uint32_t which, int64_t *time_ns)
{
    return NEXT(opencl_query, clGetEventProfilingInfo)(event, which, sizeof *time_ns, time_ns,
                                                       NULL) == CL_SUCCESS;
}

static bool read_span(void *event, int64_t *start_ns, int64_t *end_ns)
{
    return read_stamp(event, CL_PROFILING_COMMAND_START, start_ns) &&
           read_stamp(event, CL_PROFILING_COMMAND_END, end_ns) && *end_ns >= *start_ns;
}

double launch_duration_s(void *event)
{
    int64_t start_ns, end_ns;
    return read_span(event, &start_ns, &end_ns) ? 1e-9 * (double)(end_ns - start_ns) : NAN;
}

/* The least change of the offset that puts a device's stamp between two times of ours. */
static int64_t fit(int64_t offset, int64_t stamp_ns, double earliest_s, double latest_s)
{
    int64_t least = (int64_t)(1e9 * earliest_s) - stamp_ns;
    int64_t most = (int64_t)(1e9 * latest_s) - stamp_ns;
    return offset < least ? least : offset > most ? most : offset;
}

/* The device's clock has its own zero, and drifts. But a launch was queued during its call, and
 * ran between that call and now. Returns the time spent in the session, which times itself. */
static double report(const launch *finished)
{
    int64_t queued_ns, start_ns, end_ns, offset = LOAD(offset_ns);
    if (!read_span(finished->event, &start_ns, &end_ns)) {
        shim_fail("this OpenCL queue gives no kernel times; use --hooks tokens or synchronous");
        return 0.0;
    }
    if (read_stamp(finished->event, CL_PROFILING_COMMAND_QUEUED, &queued_ns) && queued_ns)
        offset = fit(offset, queued_ns, finished->before_s, finished->after_s);
    double now_s = tmpc_now_s(), duration_s = 1e-9 * (double)(end_ns - start_ns);
    offset = fit(offset, start_ns, finished->before_s, now_s - duration_s);
    STORE(offset_ns, offset);
    double start_s = 1e-9 * (double)(start_ns + offset);
    tmpc_session_observe(shim_session(), finished->kernel_id, start_s, start_s + duration_s);
    return tmpc_now_s() - now_s;
}

void launches_collect(void)
{
    if (!shim_session()) return;
    /* The driver is called with no lock held, since its callbacks may launch kernels. */
    pthread_mutex_lock(&lock);
    launch *each = pending.first;
    pending = (launch_list){0};
    pthread_mutex_unlock(&lock);
    if (!each) return;

    double began_s = tmpc_now_s(), in_session_s = 0.0;
    launch_list unfinished = {0};
    for (launch *following; each; each = following) {
        following = each->next;
        int32_t state = CL_INVALID_VALUE;
        NEXT(opencl_query, clGetEventInfo)
        (each->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
        if (state > CL_COMPLETE) {
            append(&unfinished, each);
            continue;
        }
        if (state == CL_COMPLETE) in_session_s += report(each);
        NEXT(opencl_action, clReleaseEvent)(each->event);
        free(each);
    }
    pthread_mutex_lock(&lock);
    join(&unfinished, pending);
    pending = unfinished;
    poll_at_count = 2 * pending.count + POLL_LAUNCHES; /* so that a deep queue costs no more */
    polled_s = began_s;
    pthread_mutex_unlock(&lock);
    shim_spend(tmpc_now_s() - began_s - in_session_s);
}

void launches_add(void *event, uint64_t kernel_id, double before_s, double after_s)
{
    launch *added = malloc(sizeof *added);
    if (!added) {
        NEXT(opencl_action, clReleaseEvent)(event);
        return;
    }
    *added = (launch){NULL, event, kernel_id, before_s, after_s};
    pthread_mutex_lock(&lock);
    append(&pending, added);
    bool is_due = pending.count >= poll_at_count || after_s > polled_s + POLL_S;
    pthread_mutex_unlock(&lock);
    if (!is_due) return;
    launches_collect();
    shim_report();
}
