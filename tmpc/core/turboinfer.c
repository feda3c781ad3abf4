/* The paper's law: track one sweet spot. Twin: tmpc/twin/turboinfer.py. */
#include "internal.h"

void tmpc_turboinfer_init(turboinfer *law, const design *d)
{
    for (int level = 0; level <= d->top; level++)
        law->log_hz[level] = log(d->frequencies_hz[level]);
    law->kernel_level = law->cap_level = law->ran_level = d->top;
    law->applied_level = -1;
}

void tmpc_turboinfer_cap(turboinfer *law, const design *d, thermal *t)
{
    int level = d->top;
    while (level > 0 && d->powers[level] > t->cap) level--;
    law->cap_level = level;
    t->binding = level <= law->ran_level && level < d->top;
    if (law->kernel_level > level || !law->tracking) law->kernel_level = level;
}

/* Returns false where the QP is infeasible; the move is then the largest allowed. */
bool tmpc_turboinfer_track(turboinfer *law, const design *d, double instructions, double duration_s)
{
    if (!(duration_s > 1e-9 && d->config.sweet_spot > 0.0)) return true;
    law->tracking = true;
    int from = law->ran_level;
    double log_hz = law->log_hz[from], jump = d->config.jump_limit;
    double sensitivity = instructions / (duration_s * d->frequencies_hz[from]);
    double error = log(greater(sensitivity / d->config.sweet_spot, 1e-300)), move;
    error = clip(error, law->log_hz[0] - log_hz, law->log_hz[law->cap_level] - log_hz);
    tmpc_status status = design_control(d, error, &move);
    if (status != TMPC_OK) move = clip(error, -jump, jump);

    int best = from;
    for (int level = 0; level <= d->top; level++) {
        double step = law->log_hz[level] - log_hz;
        if (fabs(step) <= jump && fabs(step - move) < fabs(law->log_hz[best] - log_hz - move))
            best = level;
    }
    law->kernel_level = best < law->cap_level ? best : law->cap_level;
    return status == TMPC_OK;
}
