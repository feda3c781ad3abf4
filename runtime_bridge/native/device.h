/* The hardware that is governed, and a design's clocks, each as one list. */
#ifndef TMPC_DEVICE_H
#define TMPC_DEVICE_H

#include "tmpc_session.h"

typedef struct {
    int clock_count;
    tmpc_clock clocks[TMPC_MAX_CLOCKS];
    tmpc_counter counter;
    tmpc_thermometer thermometer;
    tmpc_power_sensor power_sensor;
} tmpc_device;

/* `config` is valid, of any version, or NULL. */
static inline int design_clock_count(const tmpc_config *config)
{
    if (!config) return 0;
    size_t needed = offsetof(tmpc_config, further_clocks) + sizeof config->further_clocks;
    return 1 + (config->size >= needed ? (int)config->further_clock_count : 0);
}

/* All but the kind, which only the law needs. */
static inline tmpc_further_clock design_clock(const tmpc_config *config, int clock)
{
    if (clock) return config->further_clocks[clock - 1];
    return (tmpc_further_clock){0, config->level_count, config->frequencies_hz, config->powers,
                                config->switch_latency_s};
}

#endif
