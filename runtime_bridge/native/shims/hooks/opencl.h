/* The little of OpenCL that the hook needs. Its objects are all `void *` here. */
#ifndef TMPC_OPENCL_H
#define TMPC_OPENCL_H

#include "../opencl_slots.h"
#include "shim.h"

#define CL_COMPLETE 0
#define CL_MAP_READ 1
#define CL_QUEUE_PROPERTIES 0x1093
#define CL_QUEUE_PROFILING_ENABLE 2
#define CL_KERNEL_FUNCTION_NAME 0x1190
#define CL_EVENT_COMMAND_EXECUTION_STATUS 0x11D3
#define CL_PROFILING_COMMAND_QUEUED 0x1280
#define CL_PROFILING_COMMAND_START 0x1282
#define CL_PROFILING_COMMAND_END 0x1283
#define CL_LAYER_API_VERSION 0x4240
#define CL_LAYER_API_VERSION_100 100
#define CL_LAYER_NAME 0x4241

typedef int32_t opencl_query(void *object, uint32_t what, size_t size, void *value, size_t *used);
typedef int32_t opencl_action(void *object);

/* How every enqueue ends. */
#define EVENTS uint32_t wait_count, void *const *waits, void **event
#define PASS_EVENTS wait_count, waits, event

/* Defines a hook twice over: exported for the preload, and hidden for the layer's table, where the
 * exported name could mean the loader's own function. */
#define HOOK(result, name, parameters)                                                             \
    typedef result name##_type parameters;                                                         \
    static name##_type hook_##name;                                                                \
    EXPORT name##_type name __attribute__((alias("hook_" #name)));                                 \
    static result hook_##name parameters
#define INSTALL(table, name) table[SLOT_##name] = (opencl_function)hook_##name

/* ---- opencl_layer.c ---- */

/* The next layer's function, or else the library's that our preload hides. */
opencl_function opencl_next(int slot);
#define NEXT(type, name) ((type *)opencl_next(SLOT_##name))
#define REAL(name) NEXT(name##_type, name)

/* ---- opencl_kernels.c ---- */

void opencl_kernels_install(opencl_function *table);

/* ---- opencl_steps.c ---- */

void opencl_steps_install(opencl_function *table);

/* Starts a step, unless one is open. Never called under llama.cpp, which knows its own steps. */
void opencl_steps_note_launch(uint32_t dimensions, const size_t *global);

/* ---- opencl_launches.c ---- */

/* Takes over one reference to the event of a launch that was enqueued between these times. */
void launches_add(void *event, uint64_t kernel_id, double before_s, double after_s);

/* The device's time for a finished launch, or NaN. */
double launch_duration_s(void *event);

#endif
