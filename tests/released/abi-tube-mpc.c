/* The header of `export_c`, frozen, for two states, one input, one output and an observer. */
#include "tube_mpc.h"

#define HOLDS(condition) extern char holds[(condition) ? 1 : -1]

HOLDS(TUBE_MPC_STATES == 2);
HOLDS(TUBE_MPC_INPUTS == 1);
HOLDS(TUBE_MPC_OUTPUTS == 1);
HOLDS(TUBE_MPC_UNKNOWNS > 0);
HOLDS(TUBE_MPC_HAS_OBSERVER == 1);
HOLDS(TUBE_MPC_SUCCESS == 0);
HOLDS(TUBE_MPC_INFEASIBLE == 1);
HOLDS(TUBE_MPC_ILL_CONDITIONED == 2);
HOLDS(TUBE_MPC_NOT_FINITE == 3);
HOLDS(sizeof tube_mpc_estimate == 2 * sizeof(double));

extern double tube_mpc_estimate[2];
int tube_mpc_control(const double *x, double *u);
int tube_mpc_track(const double *x, const double *reference, double *u);
int tube_mpc_observe(const double *y, const double *u);
