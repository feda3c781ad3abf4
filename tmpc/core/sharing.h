/* For the service, whose controllers share the clocks. It is no part of the ABI. */
#ifndef TMPC_SHARING_H
#define TMPC_SHARING_H

#include "tmpc.h"

/* From now on another user keeps the clock at `level` or above, whatever is asked. 0 ends that. */
tmpc_status tmpc_clock_shared(tmpc_controller *controller, double time_s, uint32_t clock,
                              int32_t level);

#endif
