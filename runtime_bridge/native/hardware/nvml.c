/* An NVIDIA GPU's clock and sensors. NVML is loaded at run time, so building needs no SDK. */
#include "parts.h"

#include <dlfcn.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "guard.h"
#include "nvml.h"

enum { NOT_SUPPORTED = 3, NO_PERMISSION = 4, DRIVER_NOT_LOADED = 9, FUNCTION_NOT_FOUND = 13 };
enum { GRAPHICS_CLOCK = 0, DIE_SENSOR = 0 };

typedef struct {
    unsigned version;
    int sensor, celsius;
} temperature_query;

typedef struct {
    int (*init)(void), (*shutdown)(void);
    int (*find)(unsigned index, void **device);
    int (*lock)(void *device, unsigned min_mhz, unsigned max_mhz);
    int (*unlock)(void *device);
    int (*clock)(void *device, int kind, unsigned *mhz);
    /* Either may be missing: NVML is replacing the first by the second. */
    int (*old_temperature)(void *device, int sensor, unsigned *celsius);
    int (*temperature)(void *device, temperature_query *query);
    /* Old GPUs have only the second. */
    int (*energy)(void *device, unsigned long long *millijoules);
    int (*power)(void *device, unsigned *milliwatts);
    const char *library, *index;
    void *device;
    pid_t owner; /* the process that has to shut NVML down, or 0 */
} connection;

typedef struct {
    tmpc_part part;
    connection nvml;
    tmpc_ladder ladder;
    tmpc_guard guard;
    int32_t level;
} gpu;

static const char *check(const connection *nvml, int code, const char *action, char *error)
{
    const char *remedy = "check the GPU with nvidia-smi, and run `tmpc probe` again";
    if (code == NO_PERMISSION) remedy = "permission denied; run as root";
    if (code == DRIVER_NOT_LOADED) remedy = "the NVIDIA driver is not loaded; load it";
    if (code == NOT_SUPPORTED)
        remedy = "not supported; it needs Volta or newer, and on a Jetson use the devfreq clock";
    if (!code) return NULL;
    return tmpc_say(error, "NVML cannot %s GPU %s (error %d): %s", action, nvml->index, code,
                    remedy);
}

static bool look_up(void *library, const char *name, void *function)
{
    void *symbol = dlsym(library, name);
    memcpy(function, &symbol, sizeof symbol);
    return symbol != NULL;
}

/* The library stays loaded, since it may have started threads. */
static const char *attach(connection *nvml, const char *path, const char *index, char *error)
{
    double number = tmpc_node_number(index);
    if (!(number >= 0 && number < 1024)) return tmpc_bad_row(error, "nvml", "a GPU's index");
    *nvml = (connection){.library = path, .index = index};
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library || !look_up(library, "nvmlInit_v2", &nvml->init) ||
        !look_up(library, "nvmlShutdown", &nvml->shutdown) ||
        !look_up(library, "nvmlDeviceGetHandleByIndex_v2", &nvml->find) ||
        !look_up(library, "nvmlDeviceSetGpuLockedClocks", &nvml->lock) ||
        !look_up(library, "nvmlDeviceResetGpuLockedClocks", &nvml->unlock) ||
        !look_up(library, "nvmlDeviceGetClockInfo", &nvml->clock))
        return tmpc_say(error, "NVML cannot be loaded: %s; install or update the NVIDIA driver",
                        dlerror());
    look_up(library, "nvmlDeviceGetTemperature", &nvml->old_temperature);
    look_up(library, "nvmlDeviceGetTemperatureV", &nvml->temperature);
    look_up(library, "nvmlDeviceGetTotalEnergyConsumption", &nvml->energy);
    look_up(library, "nvmlDeviceGetPowerUsage", &nvml->power);
    if (check(nvml, nvml->init(), "reach", error)) return error;
    nvml->owner = getpid();
    return check(nvml, nvml->find((unsigned)number, &nvml->device), "find", error);
}

static void detach(connection *nvml)
{
    if (nvml->owner == getpid()) nvml->shutdown();
}

const char *tmpc_nvml_unlock(const char *library, const char *index, char *error)
{
    connection nvml = {0};
    const char *failure = attach(&nvml, library, index, error);
    if (!failure) failure = check(&nvml, nvml.unlock(nvml.device), "unlock the clock of", error);
    detach(&nvml);
    return failure;
}

static const char *set(void *context, int32_t level)
{
    gpu *card = context;
    const connection *nvml = &card->nvml;
    char *error = card->part.message;
    bool is_first = !card->guard.is_armed;
    if (tmpc_ladder_check(&card->ladder, level, error)) return error;
    if (tmpc_guard_check(&card->guard, error)) return error;
    if (!is_first && level == card->level) return NULL;
    if (is_first) {
        tmpc_journal_start(&card->guard.journal, card->guard.id);
        tmpc_journal_add(&card->guard.journal, "nvml", nvml->library, nvml->index);
        if (tmpc_guard_arm(&card->guard, error)) return error;
    }
    unsigned mhz = (unsigned)(card->ladder.hz[level] / 1e6 + 0.5);
    int code = nvml->lock(nvml->device, mhz, mhz);
    if (!code) card->level = level;
    else if (is_first) tmpc_guard_disarm(&card->guard);
    return check(nvml, code, "lock the clock of", error);
}

static const char *get(void *context, int32_t *level)
{
    gpu *card = context;
    unsigned mhz;
    if (card->nvml.clock(card->nvml.device, GRAPHICS_CLOCK, &mhz)) mhz = 0;
    *level = tmpc_ladder_nearest(&card->ladder, card->ladder.hz, mhz * 1e6);
    return tmpc_guard_check(&card->guard, card->part.message);
}

static const char *restore(void *context)
{
    gpu *card = context;
    return tmpc_guard_restore(&card->guard, card->part.message);
}

static const char *read_celsius(void *context, double *celsius)
{
    gpu *card = context;
    const connection *nvml = &card->nvml;
    temperature_query query = {sizeof query | 1u << 24, DIE_SENSOR, 0};
    int code = FUNCTION_NOT_FOUND;
    if (nvml->temperature) code = nvml->temperature(nvml->device, &query);
    else if (nvml->old_temperature)
        code = nvml->old_temperature(nvml->device, DIE_SENSOR, (unsigned *)&query.celsius);
    *celsius = code ? NAN : (double)query.celsius;
    return check(&card->nvml, code, "read the temperature of", card->part.message);
}

static void close_gpu(void *context)
{
    gpu *card = context;
    tmpc_guard_close(&card->guard);
    detach(&card->nvml);
}

static const char *open_gpu(const tmpc_plan *plan, const char *index, void **context, char *error)
{
    gpu *card = *context = tmpc_part_new(sizeof *card, close_gpu);
    if (!card) return tmpc_say(error, TMPC_OUT_OF_MEMORY);
    const char *library =
        tmpc_plan_text(tmpc_plan_whole(plan), "nvml.library", "libnvidia-ml.so.1");
    return attach(&card->nvml, library, index, error);
}

const char *tmpc_nvml_clock_open(const tmpc_plan *plan, const tmpc_ladder *ladder, tmpc_clock *port,
                                 char *error)
{
    if (open_gpu(plan, tmpc_plan_text(plan, "clock.device", ""), &port->context, error))
        return error;
    gpu *card = port->context;
    card->ladder = *ladder;
    port->get = get;
    if (tmpc_plan_is_shadow(plan)) return NULL;
    port->set = set;
    port->restore = restore;
    return tmpc_guard_open(&card->guard, tmpc_plan_text(plan, "clock.id", ""), error);
}

tmpc_part *tmpc_nvml_power_open(const tmpc_plan *plan, const char *index)
{
    char error[TMPC_MESSAGE_BYTES];
    void *context;
    const char *failure = open_gpu(plan, index, &context, error);
    gpu *card = context;
    if (card && failure) {
        card->nvml.device = NULL;
        tmpc_say(card->part.message, "%s", failure);
    }
    return context;
}

const char *tmpc_nvml_read_power(tmpc_part *part, double *joules, double *watts)
{
    const connection *nvml = &((gpu *)part)->nvml;
    unsigned long long millijoules;
    unsigned milliwatts = 0;
    if (!nvml->device) return part->message;
    *joules = *watts = NAN;
    if (nvml->energy && !nvml->energy(nvml->device, &millijoules)) {
        *joules = 1e-3 * (double)millijoules;
        return NULL;
    }
    int code = nvml->power ? nvml->power(nvml->device, &milliwatts) : FUNCTION_NOT_FOUND;
    *watts = 1e-3 * milliwatts;
    return check(nvml, code, "read the power of", part->message);
}

const char *tmpc_nvml_thermometer_open(const tmpc_plan *plan, const tmpc_row *row,
                                       tmpc_thermometer *port, char *error)
{
    double celsius;
    if (open_gpu(plan, row->fields[1], &port->context, error)) return error;
    port->read = read_celsius;
    const char *failure = read_celsius(port->context, &celsius);
    return failure ? tmpc_say(error, "%s", failure) : NULL;
}
