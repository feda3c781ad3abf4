/* The exact solution of the one-state tube QP. */
#include <math.h>

#include "tmpc.h"

tmpc_status tmpc_scalar_control(const tmpc_scalar_law *law, double state, double *input)
{
    if (!isfinite(state)) return TMPC_BAD_READING;
    double x = state - law->state_setpoint;

    /* The cost is convex in z and least at zero, so the best z is the allowed one nearest zero. */
    double lower = x - law->tube_upper, upper = x - law->tube_lower;
    if (lower < law->nominal_lower) lower = law->nominal_lower;
    if (upper > law->nominal_upper) upper = law->nominal_upper;
    /* A state that rides a constraint must not be refused for a rounding error. */
    double rounding = 1e-12 * (fabs(x) + fabs(law->state_setpoint));
    if (lower > upper + rounding) return TMPC_INFEASIBLE;
    double z = lower > 0.0 ? lower : upper < 0.0 ? upper : 0.0;

    const tmpc_piece *piece = law->pieces + law->piece_count - 1;
    while (piece > law->pieces && z < piece->start) piece--;
    *input = law->input_setpoint + piece->slope * z + piece->offset - law->gain * (x - z);
    return TMPC_OK;
}
