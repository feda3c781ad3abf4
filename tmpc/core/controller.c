/* The public steps: check the readings, then hand them to the design's law.
 * Twin: tmpc/twin/controller.py. */
#include <string.h>

#include "internal.h"

#define JITTER_S 1e-3
#define MAX_TIME_S 1e12
#define MAX_INSTRUCTIONS_PER_CYCLE_RATIO 1e3

struct tmpc_controller {
    design design;
    thermal thermal;
    double now_s, offset_s, kernel_start_s, busy_s, total_s;
    int level, doubt;
    bool started, in_kernel;
    turboinfer turboinfer;
};

static bool ascending(const double *values, uint32_t count)
{
    if (!values || !(values[0] > 0.0) || !isfinite(values[count - 1])) return false;
    for (uint32_t i = 1; i < count; i++)
        if (!(values[i] > values[i - 1])) return false;
    return true;
}

static bool valid(const tmpc_config *config)
{
    if (!config || config->size < sizeof *config || config->abi_version != TMPC_ABI_VERSION)
        return false;
    const tmpc_scalar_law *mpc = config->mpc;
    return config->level_count >= 1 && config->level_count <= TMPC_MAX_LEVELS &&
           ascending(config->frequencies_hz, config->level_count) &&
           ascending(config->powers, config->level_count) && mpc && mpc->size >= sizeof *mpc &&
           mpc->pieces && mpc->piece_count >= 1 && mpc->piece_count <= TMPC_MAX_PIECES &&
           config->law == TMPC_LAW_TURBOINFER;
}

size_t tmpc_controller_size(const tmpc_config *config)
{
    return valid(config) ? sizeof(tmpc_controller) : 0;
}

tmpc_status tmpc_init(tmpc_controller *c, size_t size, const tmpc_config *config)
{
    if (!c || !valid(config) || size < tmpc_controller_size(config)) return TMPC_BAD_CONFIG;
    memset(c, 0, sizeof *c);
    design *d = &c->design;
    d->config = *config;
    d->mpc = *config->mpc;
    memcpy(d->frequencies_hz, config->frequencies_hz, config->level_count * sizeof(double));
    memcpy(d->powers, config->powers, config->level_count * sizeof(double));
    memcpy(d->pieces, d->mpc.pieces, d->mpc.piece_count * sizeof(tmpc_piece));
    d->config.frequencies_hz = d->config.powers = NULL;
    d->config.mpc = NULL;
    d->mpc.pieces = NULL;
    c->level = d->top = (int)config->level_count - 1;
    tmpc_thermal_init(&c->thermal, d);
    tmpc_turboinfer_init(&c->turboinfer, d);
    return TMPC_OK;
}

static tmpc_status advance(tmpc_controller *c, double time_s)
{
    if (!(fabs(time_s) < MAX_TIME_S)) return TMPC_BAD_READING;
    if (!c->started) c->now_s = time_s;
    c->started = true;
    double elapsed_s = time_s - c->now_s;
    c->now_s = time_s;
    if (elapsed_s < 0.0) return TMPC_BAD_READING;
    double duty = c->in_kernel ? 1.0 : c->design.config.stall_power_ratio;
    c->thermal.window_s += elapsed_s;
    c->thermal.window_energy += elapsed_s * duty * c->design.powers[c->level];
    return TMPC_OK;
}

tmpc_status tmpc_kernel_start(tmpc_controller *c, uint64_t kernel_id, double time_s, int32_t *level)
{
    (void)kernel_id;
    tmpc_status status = advance(c, time_s);
    c->kernel_start_s = time_s;
    c->in_kernel = true;
    *level = c->level = c->turboinfer.kernel_level;
    return status;
}

tmpc_status tmpc_kernel_end(tmpc_controller *c, double time_s, double instructions,
                            double temperature_c, int32_t *level)
{
    turboinfer *law = &c->turboinfer;
    tmpc_status status = advance(c, time_s);
    double duration_s = time_s - c->kernel_start_s;
    law->ran_level = law->applied_level >= 0 ? law->applied_level : c->level;
    if (tmpc_thermal_read(&c->thermal, &c->design, c->now_s, temperature_c))
        tmpc_turboinfer_cap(law, &c->design, &c->thermal, 1.0);
    if (c->in_kernel && duration_s > 0.0 && instructions > 0.0 && c->design.config.sweet_spot > 0.0)
        status = tmpc_turboinfer_track(law, &c->design, instructions, duration_s);
    c->in_kernel = false;
    *level = c->level = 0;
    return status;
}

tmpc_status tmpc_token_end(tmpc_controller *c, double time_s, double temperature_c, int32_t *level)
{
    (void)temperature_c;
    return tmpc_tick(c, time_s, level);
}

tmpc_status tmpc_request_end(tmpc_controller *c, double time_s, int32_t *level)
{
    return tmpc_tick(c, time_s, level);
}

tmpc_status tmpc_tick(tmpc_controller *c, double time_s, int32_t *level)
{
    *level = c->level;
    return advance(c, time_s);
}

double tmpc_next_deadline_s(const tmpc_controller *c)
{
    (void)c;
    return NAN;
}

tmpc_status tmpc_observe(tmpc_controller *c, uint64_t kernel_id, double start_s, double end_s,
                         double instructions)
{
    (void)c, (void)kernel_id, (void)start_s, (void)end_s, (void)instructions;
    return TMPC_OK;
}

tmpc_status tmpc_level_applied(tmpc_controller *c, double time_s, int32_t level)
{
    (void)time_s;
    if (level < 0 || level > c->design.top) return TMPC_BAD_READING;
    c->turboinfer.applied_level = level;
    return TMPC_OK;
}
