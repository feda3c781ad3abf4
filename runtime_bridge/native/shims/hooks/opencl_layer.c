/* The OpenCL hook is both a preload and a layer. Once a loader takes it as a layer, the preloaded
 * functions go straight to the layer below, so a call is hooked once whichever way it comes. */
#include <string.h>

#include "opencl.h"

static opencl_function next[OPENCL_SLOT_COUNT];

static intptr_t missing(void) { return CL_INVALID_OPERATION; }
static void *missing_object(void) { return NULL; }

opencl_function opencl_next(int slot)
{
#define NAME(name, slot) [slot] = #name,
    static const char *const names[OPENCL_SLOT_COUNT] = {OPENCL_FUNCTIONS(NAME)};
    opencl_function found = LOAD(next[slot]);
    if (!found && (found = shim_find(names[slot], NULL))) STORE(next[slot], found);
    if (found) return found;
    bool gives_object = strstr(names[slot], "Create") || strstr(names[slot], "EnqueueMap");
    return gives_object ? (opencl_function)missing_object : (opencl_function)missing;
}

EXPORT int32_t clGetLayerInfo(uint32_t what, size_t size, void *value, size_t *used)
{
    static const uint32_t version = CL_LAYER_API_VERSION_100;
    static const char name[] = "tmpc";
    if (what != CL_LAYER_API_VERSION && what != CL_LAYER_NAME) return CL_INVALID_VALUE;
    size_t needed = what == CL_LAYER_NAME ? sizeof name : sizeof version;
    if (value && size < needed) return CL_INVALID_VALUE;
    if (value) memcpy(value, what == CL_LAYER_NAME ? (const void *)name : &version, needed);
    if (used) *used = needed;
    return CL_SUCCESS;
}

static int32_t init_layer(uint32_t count, const opencl_function *below, uint32_t *our_count,
                          const opencl_function **ours)
{
    static opencl_function table[OPENCL_SLOT_COUNT]; /* the loader fills its gaps */
    static bool is_layer;
    if (!below || !our_count || !ours) return CL_INVALID_VALUE;
    /* A process may hold two loaders, but either one can dispatch any object. */
    if (!SWAP(is_layer, true)) {
        for (uint32_t slot = 0; slot < count && slot < OPENCL_SLOT_COUNT; slot++)
            STORE(next[slot], below[slot]);
        opencl_kernels_install(table);
        opencl_steps_install(table);
    }
    *our_count = OPENCL_SLOT_COUNT;
    *ours = table;
    return CL_SUCCESS;
}

EXPORT __typeof__(init_layer) clInitLayer __attribute__((alias("init_layer")));

/* Newer loaders call these two instead, and pass over a layer that lacks them. */
EXPORT int32_t clInitLayerWithProperties(uint32_t count, const opencl_function *below,
                                         uint32_t *our_count, const opencl_function **ours,
                                         const uint64_t *properties)
{
    (void)properties;
    return init_layer(count, below, our_count, ours);
}

EXPORT int32_t clDeinitLayer(void)
{
    launches_collect();
    return CL_SUCCESS;
}
