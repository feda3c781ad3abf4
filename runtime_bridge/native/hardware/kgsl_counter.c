/* The Adreno's performance counters, through the KGSL driver's ioctls. */
#include "parts.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>

#include "countables.h"
#include "guard.h"

typedef struct {
    uint32_t group, countable, offset, offset_high, padding;
} reservation;

typedef struct {
    uint32_t group, countable;
    uint64_t value;
} reading;

typedef struct {
    reading *readings;
    uint32_t count, padding[2];
} read_request;

#define PERFCOUNTER_GET _IOWR(0x09, 0x38, reservation)
#define PERFCOUNTER_READ _IOWR(0x09, 0x3B, read_request)
#define TIMING_ONLY "or remove the counter from the profile, to govern by timing alone"

typedef struct {
    tmpc_part part;
    tmpc_countables events;
    tmpc_guard guard;
    tmpc_handle device; /* closing it releases the reservations */
    const char *path, *gate;
    reading readings[TMPC_MAX_COUNTABLES];
    double read_at_s, max_per_s;
} pmu;

static int call(const pmu *counter, unsigned long request, void *argument)
{
    while (ioctl(tmpc_handle_fd(&counter->device), request, argument) != 0)
        if (errno != EINTR) return errno;
    return 0;
}

/* All in one call, since each wakes the GPU and takes the device's mutex. */
static int sample(pmu *counter)
{
    read_request request = {.readings = counter->readings, .count = counter->events.count};
    counter->read_at_s = tmpc_now_s();
    return call(counter, PERFCOUNTER_READ, &request);
}

static const char *read_error(const pmu *counter, int code, char *error)
{
    if (code == EBADF) return tmpc_node_error(error, counter->path, "read", code);
    if (code == EPERM)
        return tmpc_say(error, "%s: refuses to read counters; as root write 1 to %s, " TIMING_ONLY,
                        counter->path, counter->gate ? counter->gate : "its `perfcounter` node");
    return tmpc_say(error, "%s: cannot read counters: %s; run `tmpc probe` again, " TIMING_ONLY,
                    counter->path, strerror(code));
}

/* A fall is a reset at power-down. A leap is a torn read: the driver takes the two halves of a
 * value at different times. Either way the sample is dropped, and the next starts from it. */
static const char *read_total(void *context, double *instructions)
{
    pmu *counter = context;
    reading before[TMPC_MAX_COUNTABLES];
    double before_s = counter->read_at_s, total = 0;
    memcpy(before, counter->readings, sizeof before);
    *instructions = NAN;
    int code = sample(counter);
    if (code) return read_error(counter, code, counter->part.message);
    double most = counter->max_per_s * (tmpc_now_s() - before_s);
    for (uint32_t i = 0; i < counter->events.count; i++) {
        uint64_t value = counter->readings[i].value;
        if (value < before[i].value || (double)(value - before[i].value) > most) return NULL;
        total += counter->events.each[i].weight * (double)value;
    }
    *instructions = total;
    return NULL;
}

/* A READ of a countable that nobody reserved succeeds, and gives 0 for ever. */
static const char *reserve(pmu *counter, char *error)
{
    for (uint32_t i = 0; i < counter->events.count; i++) {
        reservation slot = {.group = counter->events.each[i].group,
                            .countable = (uint32_t)counter->events.each[i].number};
        counter->readings[i] = (reading){.group = slot.group, .countable = slot.countable};
        int code = call(counter, PERFCOUNTER_GET, &slot);
        if (code)
            return tmpc_say(error, "%s: cannot count %u in group %u: %s; %s, " TIMING_ONLY,
                            counter->path, counter->readings[i].countable,
                            counter->readings[i].group, strerror(code),
                            code == EBUSY ? "close other profilers" : "choose another countable");
    }
    return NULL;
}

/* Only a real READ shows whether the gate is shut: GET succeeds either way. */
static const char *open_gate(pmu *counter, char *error)
{
    /* Locking first undoes a dead run's change. If a live run has the gate, it is open. */
    const char *busy =
        counter->gate ? tmpc_guard_open(&counter->guard, counter->gate, error) : NULL;
    int code = sample(counter);
    if (code == EPERM && counter->gate) {
        if (busy) return busy;
        tmpc_journal_start(&counter->guard.journal, counter->gate);
        tmpc_journal_add(&counter->guard.journal, "write", counter->gate, "0\n");
        if (tmpc_guard_arm(&counter->guard, error)) return error;
        if (!tmpc_path_write(counter->gate, "1")) code = sample(counter);
    }
    return code ? read_error(counter, code, error) : NULL;
}

/* Only the paper's law decides by counts. A plan with no design is for timing the counter. */
static bool needs_counts(const tmpc_plan *plan)
{
    return !tmpc_plan_is_shadow(plan) && tmpc_plan_number(plan, "design.law", NAN) != TMPC_LAW_TMPC;
}

static void close_counter(void *context)
{
    pmu *counter = context;
    tmpc_handle_close(&counter->device);
    tmpc_guard_close(&counter->guard);
}

const char *tmpc_kgsl_counter_open(const tmpc_plan *plan, tmpc_counter *port, char *error)
{
    pmu *counter = port->context = tmpc_part_new(sizeof *counter, close_counter);
    if (!counter) return tmpc_say(error, TMPC_OUT_OF_MEMORY);
    counter->path = tmpc_plan_text(plan, "counter.device", "/dev/kgsl-3d0");
    counter->gate = tmpc_plan_text(plan, "counter.gate", NULL);
    counter->max_per_s = tmpc_plan_number(plan, "counter.max_per_s", 1e13);
    port->read = read_total;
    if (tmpc_countables_read(plan, &counter->events, error)) return error;
    if (!counter->events.count) return tmpc_bad_row(error, "counter.event", "given");
    int code = tmpc_handle_open(&counter->device, AT_FDCWD, counter->path, O_RDWR);
    if (code) return tmpc_node_error(error, counter->path, "opened", code);
    if (reserve(counter, error)) return error;
    if (needs_counts(plan)) return open_gate(counter, error);
    /* A write to the gate power-cycles the GPU, which a mere recording is not worth. */
    if (sample(counter) == EPERM) port->read = NULL;
    return NULL;
}
