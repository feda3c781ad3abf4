/* When a step runs at the top, so that the budget rests on measurements. */
#ifndef TMPC_PROBING_H
#define TMPC_PROBING_H

#include "design.h"

typedef struct {
    double share; /* of the steps */
    double doubt; /* of late, in the slowdown of the steps between probes */

    /* Private */
    double earned_steps, threshold;
} probing;

void tmpc_probing_init(probing *p, const design *d);

/* A step below the top has run, with this `doubt` in its slowdown and this `energy` over the
 * top's. */
void tmpc_probing_count(probing *p, const design *d, tmpc_phase phase, double doubt, double budget,
                        double energy);

/* A step has been timed wholly at the top, as a probe or by chance. */
void tmpc_probing_done(probing *p, uint64_t *seed);

bool tmpc_probing_due(const probing *p, double probe_steps);

#endif
