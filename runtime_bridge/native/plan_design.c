/* What a plan's `design` rows mean to the core and to the hooks. */
#include "plan.h"

#include <math.h>
#include <string.h>

#define FAST_SWITCH_S 200e-6 /* as in plan.py */

static bool is_designed(const tmpc_plan *clock)
{
    return clock && tmpc_plan_next(clock, "design.level", NULL);
}

tmpc_hooks tmpc_plan_hooks(const tmpc_plan *plan)
{
    const char *name = tmpc_plan_text(plan, "hooks", "");
    if (!strcmp(name, "tokens")) return TMPC_HOOK_TOKENS;
    if (!strcmp(name, "kernels")) return TMPC_HOOK_KERNELS;
    if (!strcmp(name, "synchronous")) return TMPC_HOOK_SYNCHRONOUS;
    if (tmpc_plan_next(plan, "service", NULL)) return TMPC_HOOK_TOKENS;
    bool only_records = tmpc_plan_is_shadow(plan) || !tmpc_plan_next(plan, "design.law", NULL);
    bool is_fast = !is_designed(tmpc_plan_clock(plan, 1)) &&
                   tmpc_plan_number(plan, "design.switch_latency_s", NAN) <= FAST_SWITCH_S;
    return only_records || is_fast ? TMPC_HOOK_KERNELS : TMPC_HOOK_TOKENS;
}

/* Anything but a small whole number becomes one that the core refuses. */
static uint32_t whole(double value)
{
    return value >= 0.0 && value <= TMPC_MAX_KERNELS ? (uint32_t)value : UINT32_MAX;
}

/* Here and below, rows past an array are counted but not kept, so that the core refuses them. */
static void read_clock(const tmpc_plan *rows, tmpc_plan_design *d, int index)
{
    tmpc_further_clock *clock = &d->clocks[index];
    *clock = (tmpc_further_clock){
        .kind = whole(tmpc_plan_number(rows, "design.kind", TMPC_KIND_GPU)),
        .frequencies_hz = d->frequencies_hz[index],
        .powers = d->powers[index],
        .switch_latency_s = tmpc_plan_number(rows, "design.switch_latency_s", NAN),
    };
    d->names[index] = tmpc_plan_text(rows, "design.name", NULL);
    for (const tmpc_row *row = NULL; (row = tmpc_plan_next(rows, "design.level", row));) {
        uint32_t level = clock->level_count++;
        if (level >= TMPC_MAX_LEVELS) continue;
        d->frequencies_hz[index][level] = tmpc_row_number(row, 0);
        d->powers[index][level] = tmpc_row_number(row, 1);
    }
}

const tmpc_config *tmpc_plan_config(const tmpc_plan *plan, tmpc_plan_design *d)
{
    if (!tmpc_plan_next(plan, "design.law", NULL)) return NULL;
    int count = 0;
    do read_clock(tmpc_plan_clock(plan, count), d, count);
    while (is_designed(tmpc_plan_clock(plan, ++count)));
#define READ(name) .name = tmpc_plan_number(plan, "design." #name, NAN)
    d->law = (tmpc_scalar_law){
        .size = sizeof d->law,
        .pieces = d->pieces,
        READ(gain),
        READ(tube_lower),
        READ(tube_upper),
        READ(nominal_lower),
        READ(nominal_upper),
        READ(state_setpoint),
        READ(input_setpoint),
    };
    d->config = (tmpc_config){
        .size = sizeof d->config,
        .abi_version = TMPC_ABI_VERSION,
        .law = whole(tmpc_plan_number(plan, "design.law", NAN)),
        .kernel_capacity = whole(tmpc_plan_number(plan, "design.kernel_capacity", NAN)),
        .kind = d->clocks[0].kind,
        .level_count = d->clocks[0].level_count,
        .frequencies_hz = d->clocks[0].frequencies_hz,
        .powers = d->clocks[0].powers,
        .switch_latency_s = d->clocks[0].switch_latency_s,
        .further_clock_count = (uint32_t)count - 1,
        .further_clocks = d->clocks + 1,
        .mpc = &d->law,
        READ(stall_power_ratio),
        READ(temperature_limit_c),
        READ(heating_c_per_s),
        READ(sweet_spot),
        READ(jump_limit),
        READ(max_slowdown),
        READ(max_token_s),
        READ(hook_cost_s),
        READ(base_power),
        READ(max_prefill_slowdown),
    };
    d->config.prefill_differs = !isnan(d->config.max_prefill_slowdown);
#undef READ
    for (const tmpc_row *row = NULL; (row = tmpc_plan_next(plan, "design.piece", row));) {
        uint32_t index = d->law.piece_count++;
        if (index >= TMPC_MAX_PIECES) continue;
        d->pieces[index] =
            (tmpc_piece){tmpc_row_number(row, 0), tmpc_row_number(row, 1), tmpc_row_number(row, 2)};
    }
    return &d->config;
}
