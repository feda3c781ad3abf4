/* The CPU's counters for this whole process, through perf_event_open. An event follows one thread
 * and those that it starts later, so each thread that exists already gets its own. */
#include "parts.h"

#include <dirent.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "countables.h"

typedef struct {
    uint64_t value, enabled_ns, running_ns;
} reading;

typedef struct stream {
    struct stream *next;
    tmpc_handle event;
    double weight;
    reading last;
} stream;

typedef struct {
    tmpc_part part;
    stream *streams;
    double total;
} process_counter;

static const char *explain(int code, char *error)
{
    const char *remedy = "this CPU, or virtual machine, does not offer the event";
    if (code == EACCES || code == EPERM)
        remedy = "set kernel.perf_event_paranoid to 2 or less (on Android, security.perf_harden "
                 "to 0)";
    if (code == EMFILE) remedy = "raise `ulimit -n`";
    return tmpc_say(error,
                    "perf_event_open failed: %s; %s. Without the counter in its profile, tmpc "
                    "governs by timing alone",
                    strerror(code), remedy);
}

static const char *read_total(void *context, double *instructions)
{
    process_counter *counter = context;
    *instructions = NAN;
    for (stream *each = counter->streams; each; each = each->next) {
        reading now;
        if (read(tmpc_handle_fd(&each->event), &now, sizeof now) != (ssize_t)sizeof now)
            return NULL;
        if (now.running_ns <= each->last.running_ns) continue;
        /* Events that outnumber the hardware's counters take turns, so scale by time counted. */
        double share = (double)(now.running_ns - each->last.running_ns) /
                       (double)(now.enabled_ns - each->last.enabled_ns);
        counter->total += each->weight * (double)(now.value - each->last.value) / fmin(share, 1);
        each->last = now;
    }
    *instructions = counter->total;
    return NULL;
}

static int follow(process_counter *counter, const tmpc_countables *events, pid_t thread)
{
    for (uint32_t i = 0; i < events->count; i++) {
        struct perf_event_attr event = {
            .size = sizeof event,
            .type = events->each[i].group,
            .config = events->each[i].number,
            .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
            .inherit = 1,
            .exclude_kernel = 1,
            .exclude_hv = 1,
        };
        stream *added = malloc(sizeof *added);
        if (!added) return ENOMEM;
        *added = (stream){.next = counter->streams, .weight = events->each[i].weight};
        int fd = (int)syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
        int code = tmpc_handle_keep(&added->event, fd);
        if (code) {
            free(added);
            return code == ESRCH ? 0 : code;
        }
        counter->streams = added;
    }
    return 0;
}

static void close_counter(void *context)
{
    process_counter *counter = context;
    for (stream *each; (each = counter->streams); free(each)) {
        counter->streams = each->next;
        tmpc_handle_close(&each->event);
    }
}

const char *tmpc_perf_counter_open(const tmpc_plan *plan, tmpc_counter *port, char *error)
{
    static const tmpc_countables instructions = {
        1, {{PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 1}}};
    process_counter *counter = port->context = tmpc_part_new(sizeof *counter, close_counter);
    tmpc_countables events;
    if (!counter) return tmpc_say(error, TMPC_OUT_OF_MEMORY);
    if (tmpc_countables_read(plan, &events, error)) return error;
    port->read = read_total;
    DIR *threads = opendir("/proc/self/task");
    if (!threads) return tmpc_node_error(error, "/proc/self/task", "read", errno);
    int code = 0;
    for (const struct dirent *entry; !code && (entry = readdir(threads));)
        if (entry->d_name[0] != '.')
            code = follow(counter, events.count ? &events : &instructions, atoi(entry->d_name));
    closedir(threads);
    return code ? explain(code, error) : NULL;
}
