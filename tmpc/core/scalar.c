/* The exact solution of the one-state tube QP. */
#include <math.h>

#include "tmpc.h"

static double clip(double value, double lower, double upper)
{
    return value < lower ? lower : value > upper ? upper : value;
}

tmpc_status tmpc_scalar_control(const tmpc_scalar_law *law, double state, double *input)
{
    if (!isfinite(state)) return TMPC_BAD_READING;
    double x = state - law->state_setpoint;

    /* The cost is convex in z and least at zero, so the best z is the allowed one nearest zero. */
    double lower = x - law->tube_upper, upper = x - law->tube_lower;
    if (lower < law->nominal_lower) lower = law->nominal_lower;
    if (upper > law->nominal_upper) upper = law->nominal_upper;
    /* A state that rides a constraint must not be refused for a rounding error. */
    double width = law->tube_upper - law->tube_lower;
    double rounding = 1e-12 * (fabs(x) + fabs(law->state_setpoint) + width);
    if (lower > upper + rounding) return TMPC_INFEASIBLE;
    double z = lower > 0.0 ? lower : upper < 0.0 ? upper : 0.0;

    /* That allowance, and the rounding of a large x, must not reach the input. */
    z = clip(z, law->nominal_lower, law->nominal_upper);
    double error = clip(x - z, law->tube_lower, law->tube_upper);

    const tmpc_piece *piece = law->pieces + law->piece_count - 1;
    while (piece > law->pieces && z < piece->start) piece--;
    *input = law->input_setpoint + (piece->slope * z + piece->offset - law->gain * error);
    return TMPC_OK;
}
