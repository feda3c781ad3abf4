/* OpenCL has no steps. One starts with a launch, and ends with a token when the host has waited to
 * read what kernels wrote. */
#include <math.h>
#include <pthread.h>

#include "opencl.h"

#define WEIGHTS_BYTES (1 << 20) /* a smaller buffer may hold the prompt */
#define IDLE_S 1.0

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool in_step, read_is_queued;
static uint64_t weights_bytes;     /* as the model's id: the large buffers made before any launch */
static uint64_t first_launches[2]; /* of the last step, and the one before */
static double ended_s = -INFINITY;

HOOK(void *, clCreateBuffer,
     (void *context, uint64_t flags, size_t size, void *host, int32_t *error))
{
    if (size >= WEIGHTS_BYTES && !shim_session()) ADD(weights_bytes, size);
    return REAL(clCreateBuffer)(context, flags, size, host, error);
}

/* Decode steps all begin alike. So a prompt comes after idle time, or breaks a run of them. */
static bool is_prompt(uint64_t first_launch)
{
    bool breaks_run = first_launches[0] == first_launches[1] && first_launch != first_launches[0];
    first_launches[1] = first_launches[0];
    first_launches[0] = first_launch;
    return breaks_run || tmpc_now_s() - ended_s > IDLE_S;
}

void opencl_steps_note_launch(uint32_t dimensions, const size_t *global)
{
    if (LOAD(in_step)) return;
    pthread_mutex_lock(&lock);
    if (!SWAP(in_step, true)) {
        uint64_t sizes =
            tmpc_hash(0, global, global && dimensions <= 3 ? dimensions * sizeof *global : 0);
        tmpc_phase phase = is_prompt(sizes) ? TMPC_PREFILL : TMPC_DECODE;
        if (phase == TMPC_PREFILL) tmpc_session_request_end(shim_session());
        tmpc_session_step_start(shim_session(), phase, NAN, NAN, LOAD(weights_bytes));
    }
    pthread_mutex_unlock(&lock);
}

static void after_wait(bool ends_step)
{
    if (!shim_session()) return;
    launches_collect();
    ends_step |= SWAP(read_is_queued, false);
    pthread_mutex_lock(&lock);
    if (ends_step && SWAP(in_step, false)) {
        tmpc_session_step_end(shim_session(), 1);
        ended_s = tmpc_now_s();
        shim_report_now();
    } else if (LOAD(in_step)) {
        shim_report();
    }
    pthread_mutex_unlock(&lock);
}

static void after_read(bool succeeded, uint32_t blocking)
{
    bool ends_step = succeeded && LOAD(in_step) && !shim_finish_ends_token();
    if (blocking) after_wait(ends_step);
    else if (ends_step) STORE(read_is_queued, true);
}

HOOK(int32_t, clFinish, (void *queue))
{
    int32_t status = REAL(clFinish)(queue);
    if (status == CL_SUCCESS) after_wait(shim_finish_ends_token());
    return status;
}

HOOK(int32_t, clWaitForEvents, (uint32_t count, void *const *events))
{
    int32_t status = REAL(clWaitForEvents)(count, events);
    if (status == CL_SUCCESS) after_wait(shim_finish_ends_token());
    return status;
}

HOOK(int32_t, clEnqueueReadBuffer,
     (void *queue, void *buffer, uint32_t blocking, size_t at, size_t size, void *to, EVENTS))
{
    int32_t status = REAL(clEnqueueReadBuffer)(queue, buffer, blocking, at, size, to, PASS_EVENTS);
    after_read(status == CL_SUCCESS, blocking);
    return status;
}

HOOK(int32_t, clEnqueueReadBufferRect,
     (void *queue, void *buffer, uint32_t blocking, const size_t *at, const size_t *host_at,
      const size_t *region, size_t row, size_t slice, size_t host_row, size_t host_slice, void *to,
      EVENTS))
{
    int32_t status =
        REAL(clEnqueueReadBufferRect)(queue, buffer, blocking, at, host_at, region, row, slice,
                                      host_row, host_slice, to, PASS_EVENTS);
    after_read(status == CL_SUCCESS, blocking);
    return status;
}

HOOK(int32_t, clEnqueueReadImage,
     (void *queue, void *image, uint32_t blocking, const size_t *at, const size_t *region,
      size_t row, size_t slice, void *to, EVENTS))
{
    int32_t status =
        REAL(clEnqueueReadImage)(queue, image, blocking, at, region, row, slice, to, PASS_EVENTS);
    after_read(status == CL_SUCCESS, blocking);
    return status;
}

HOOK(void *, clEnqueueMapBuffer,
     (void *queue, void *buffer, uint32_t blocking, uint64_t flags, size_t at, size_t size, EVENTS,
      int32_t *error))
{
    void *mapped =
        REAL(clEnqueueMapBuffer)(queue, buffer, blocking, flags, at, size, PASS_EVENTS, error);
    after_read(mapped && flags & CL_MAP_READ, blocking);
    return mapped;
}

HOOK(void *, clEnqueueMapImage,
     (void *queue, void *image, uint32_t blocking, uint64_t flags, const size_t *at,
      const size_t *region, size_t *row, size_t *slice, EVENTS, int32_t *error))
{
    void *mapped = REAL(clEnqueueMapImage)(queue, image, blocking, flags, at, region, row, slice,
                                           PASS_EVENTS, error);
    after_read(mapped && flags & CL_MAP_READ, blocking);
    return mapped;
}

HOOK(int32_t, clEnqueueSVMMap,
     (void *queue, uint32_t blocking, uint64_t flags, void *at, size_t size, EVENTS))
{
    int32_t status = REAL(clEnqueueSVMMap)(queue, blocking, flags, at, size, PASS_EVENTS);
    after_read(status == CL_SUCCESS && flags & CL_MAP_READ, blocking);
    return status;
}

void opencl_steps_install(opencl_function *table)
{
    INSTALL(table, clCreateBuffer);
    INSTALL(table, clFinish);
    INSTALL(table, clWaitForEvents);
    INSTALL(table, clEnqueueReadBuffer);
    INSTALL(table, clEnqueueReadBufferRect);
    INSTALL(table, clEnqueueReadImage);
    INSTALL(table, clEnqueueMapBuffer);
    INSTALL(table, clEnqueueMapImage);
    INSTALL(table, clEnqueueSVMMap);
}
