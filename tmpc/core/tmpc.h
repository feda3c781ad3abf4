/* The online half of tmpc: C99, with no allocation, I/O, globals or dependency beyond libm.
 *
 * Levels are indices into the ladder, slowest first. Times are monotonic seconds. A reading that
 * is missing is NaN. A controller is single-threaded. */
#ifndef TMPC_H
#define TMPC_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TMPC_ABI_VERSION 1

typedef enum {
    TMPC_OK = 0,
    TMPC_INFEASIBLE = 1,  /* no plan keeps the constraints; a step gives the safe level */
    TMPC_BAD_READING = 2, /* an argument was ignored; a step still gives a usable level */
    TMPC_BAD_CONFIG = 3
} tmpc_status;

/* ---- The tube MPC with one state ---- */

/* From start up to the next piece's start, the optimal nominal input is slope * z + offset. */
typedef struct {
    double start, slope, offset;
} tmpc_piece;

/* The QP's explicit solution, made offline. All but the set points are deviations from them. */
typedef struct {
    uint32_t size; /* sizeof(tmpc_scalar_law) */
    uint32_t piece_count;
    const tmpc_piece *pieces;            /* ascending; the first also serves below its start */
    double gain;                         /* u = v - gain * (x - z) */
    double tube_lower, tube_upper;       /* the range of x - z */
    double nominal_lower, nominal_upper; /* the nominal states z from which a plan exists */
    double state_setpoint, input_setpoint;
} tmpc_scalar_law;

/* Writes the input to apply, unless the status is TMPC_INFEASIBLE or TMPC_BAD_READING. */
tmpc_status tmpc_scalar_control(const tmpc_scalar_law *law, double state, double *input);

#ifdef __cplusplus
}
#endif
#endif
