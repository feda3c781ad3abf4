#include "probing.h"

#define DOUBT_WEIGHT 0.2

void tmpc_probing_init(probing *p, const design *d)
{
    *p = (probing){.share = d->tuning.most_probing, .earned_steps = INFINITY, .doubt = NAN};
}

void tmpc_probing_count(probing *p, const design *d, tmpc_phase phase, double doubt, double budget,
                        double energy)
{
    const tuning *t = &d->tuning;
    p->doubt = isnan(p->doubt) ? doubt : p->doubt + DOUBT_WEIGHT * (doubt - p->doubt);
    double budgets = p->doubt / greater(budget, 0.01), wanted = t->probing_per_doubt * budgets;
    /* Decode steps are cheap, so a large doubt is worth ending soon. */
    if (phase == TMPC_DECODE) wanted += t->early_probing * square(budgets);
    /* The more that the lower settings save, the more a probe costs. */
    p->share =
        clip(wanted, t->least_probing, t->most_probing) * pow(clip(energy, 0.1, 1.0), t->thrift);
    p->earned_steps += p->share;
}

/* The spacing is random, so that probes fall in step with no rhythm of the load or the requests. */
void tmpc_probing_done(probing *p, uint64_t *seed)
{
    p->earned_steps = 0.0;
    p->threshold = 0.5 + random_uniform(seed);
}

/* It counts steps and not time, or the turn would always fall to a short prompt, and the long ones
 * that take most of the time would never be measured at the top. */
bool tmpc_probing_due(const probing *p, double probe_steps)
{
    return !(p->earned_steps < p->threshold * probe_steps);
}
