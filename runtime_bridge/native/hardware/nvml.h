#ifndef TMPC_NVML_H
#define TMPC_NVML_H

#include "parts.h"

/* Frees the locked clocks of one GPU, for a journal. NULL, or `error` with a message. */
const char *tmpc_nvml_unlock(const char *library, const char *index, char *error);

/* NULL only if memory ran out. Any other failure is left for the readings. */
tmpc_part *tmpc_nvml_power_open(const tmpc_plan *plan, const char *index);

/* The energy so far if the GPU counts it, and else NaN and the power. NULL, or a message. */
const char *tmpc_nvml_read_power(tmpc_part *part, double *joules, double *watts);

#endif
