/* OpenCL's kernel launches, and the queues that must profile them. */
#include <pthread.h>
#include <string.h>

#include "opencl.h"
#include "session.h"

#define MAX_QUEUE_PROPERTIES 32
#define MAX_NAME_BYTES 1024

#define LAUNCH                                                                                     \
    void *queue, void *kernel, uint32_t dimensions, const size_t *offset, const size_t *global,    \
        const size_t *local
#define PASS_LAUNCH queue, kernel, dimensions, offset, global, local

typedef int32_t enqueue_kernel(LAUNCH, EVENTS);

static pthread_once_t first_launch = PTHREAD_ONCE_INIT;
static bool under_ggml, saw_kernels, has_user_events;

bool opencl_hook_saw_kernels(void) { return LOAD(saw_kernels); }

HOOK(void *, clCreateCommandQueue, (void *context, void *device, uint64_t flags, int32_t *error))
{
    void *queue = NULL;
    if (shim_hooks() != TMPC_HOOK_TOKENS)
        queue =
            REAL(clCreateCommandQueue)(context, device, flags | CL_QUEUE_PROFILING_ENABLE, error);
    return queue ? queue : REAL(clCreateCommandQueue)(context, device, flags, error);
}

HOOK(void *, clCreateCommandQueueWithProperties,
     (void *context, void *device, const uint64_t *given, int32_t *error))
{
    uint64_t profiled[MAX_QUEUE_PROPERTIES + 1] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE};
    const uint64_t *pair = given;
    for (size_t used = 2; pair && *pair && used < MAX_QUEUE_PROPERTIES; pair += 2) {
        if (*pair == CL_QUEUE_PROPERTIES) profiled[1] |= pair[1];
        else profiled[used++] = pair[0], profiled[used++] = pair[1];
    }
    void *queue = NULL;
    if (shim_hooks() != TMPC_HOOK_TOKENS && !(pair && *pair))
        queue = REAL(clCreateCommandQueueWithProperties)(context, device, profiled, error);
    return queue ? queue : REAL(clCreateCommandQueueWithProperties)(context, device, given, error);
}

HOOK(void *, clCreateUserEvent, (void *context, int32_t *error))
{
    STORE(has_user_events, true);
    return REAL(clCreateUserEvent)(context, error);
}

static void begin_launches(void)
{
    under_ggml = ggml_hook_is_present();
    shim_keep_loaded(opencl_next(SLOT_clGetEventInfo)); /* it is called at the exit */
    STORE(saw_kernels, true);
}

static uint64_t identify(void *kernel, uint32_t dimensions, const size_t *global,
                         const size_t *local)
{
    static __thread uint64_t previous_name;
    double began_s = tmpc_now_s();
    char name[MAX_NAME_BYTES];
    if (NEXT(opencl_query, clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name,
                                            NULL))
        strcpy(name, "unnamed");
    uint64_t sizes[7] = {0}, name_hash = tmpc_hash(0, name, strlen(name));
    for (uint32_t axis = 0; axis < dimensions && axis < 3; axis++) {
        sizes[2 * axis] = global ? global[axis] : 0;
        sizes[2 * axis + 1] = local ? local[axis] : 0;
    }
    /* ggml passes a product's inner size as an argument; what ran before tells products apart. */
    if (under_ggml) sizes[6] = previous_name;
    previous_name = name_hash;
    uint64_t id = tmpc_hash(name_hash, sizes, sizeof sizes);
    shim_spend(tmpc_now_s() - began_s);
    shim_name(id, name);
    return id;
}

static int32_t launch_queued(LAUNCH, EVENTS)
{
    void *own = NULL, **done = event ? event : &own;
    double before_s = tmpc_now_s();
    int32_t status =
        NEXT(enqueue_kernel, clEnqueueNDRangeKernel)(PASS_LAUNCH, wait_count, waits, done);
    double after_s = tmpc_now_s();
    if (status != CL_SUCCESS) return status;
    if (event) NEXT(opencl_action, clRetainEvent)(*event);
    uint64_t id = identify(kernel, dimensions, global, local);
    tmpc_session_kernel_submitted(shim_session(), id);
    launches_add(*done, id, before_s, after_s);
    return status;
}

/* The paper's loop: the device runs this kernel alone, between two readings of the counter. */
static int32_t launch_and_wait(LAUNCH, EVENTS)
{
    void *own = NULL, **done = event ? event : &own;
    NEXT(opencl_action, clFinish)(queue);
    tmpc_session_kernel_start(shim_session(), identify(kernel, dimensions, global, local));
    double began_s = tmpc_now_s();
    int32_t status =
        NEXT(enqueue_kernel, clEnqueueNDRangeKernel)(PASS_LAUNCH, wait_count, waits, done);
    if (status != CL_SUCCESS) {
        tmpc_session_drop_kernel(shim_session());
        return status;
    }
    NEXT(opencl_action, clFinish)(queue);
    double waited_s = tmpc_now_s() - began_s;
    tmpc_session_kernel_end(shim_session());
    shim_spend(waited_s - launch_duration_s(*done)); /* the device stood idle for this long */
    if (own) NEXT(opencl_action, clReleaseEvent)(own);
    shim_report();
    return status;
}

HOOK(int32_t, clEnqueueNDRangeKernel, (LAUNCH, EVENTS))
{
    pthread_once(&first_launch, begin_launches);
    if (!shim_attach(under_ggml ? "llama.cpp" : "OpenCL", NULL) || ggml_hook_times_kernels())
        return REAL(clEnqueueNDRangeKernel)(PASS_LAUNCH, PASS_EVENTS);
    if (!under_ggml) opencl_steps_note_launch(dimensions, global);
    if (shim_hooks() == TMPC_HOOK_SYNCHRONOUS && LOAD(has_user_events))
        shim_fail(
            "this program makes OpenCL user events, so to wait for each kernel could hang it; "
            "use --hooks kernels");
    tmpc_hooks hooks = shim_hooks();
    enqueue_kernel *launch = hooks == TMPC_HOOK_SYNCHRONOUS ? launch_and_wait
                             : hooks == TMPC_HOOK_KERNELS   ? launch_queued
                                                            : REAL(clEnqueueNDRangeKernel);
    int32_t status = launch(PASS_LAUNCH, PASS_EVENTS);
    if (status == CL_SUCCESS) shim_count_kernel();
    return status;
}

HOOK(int32_t, clEnqueueTask, (void *queue, void *kernel, EVENTS))
{
    const size_t one = 1;
    return hook_clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, PASS_EVENTS);
}

void opencl_kernels_install(opencl_function *table)
{
    INSTALL(table, clCreateCommandQueue);
    INSTALL(table, clCreateCommandQueueWithProperties);
    INSTALL(table, clCreateUserEvent);
    INSTALL(table, clEnqueueNDRangeKernel);
    INSTALL(table, clEnqueueTask);
}
