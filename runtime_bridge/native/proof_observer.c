#include <math.h>

#include "governor.h"
#include "proof.h"

void tmpc_proof_observer(void *proof, tmpc_governor *g, const tmpc_event *e)
{
    switch (e->kind) {
    case EVENT_REQUEST_START:
        tmpc_proof_request_start(proof, e->time_s);
        break;
    case EVENT_STEP_END:
        tmpc_proof_step_start(proof, e->start_s);
        tmpc_proof_step(proof, e->time_s, e->model, (tmpc_phase)e->phase, e->tokens, e->context);
        break;
    case EVENT_TOKEN_END:
        if (g->has_steps) return;
        tmpc_proof_step(proof, e->time_s, e->model, TMPC_DECODE, NAN, NAN);
        break;
    case EVENT_REQUEST_END:
        tmpc_proof_request_end(proof, e->time_s);
        return;
    case EVENT_POWER:
        tmpc_proof_power(proof, e->time_s, e->watts);
        return;
    default:
        return;
    }
    g->is_stock = tmpc_proof_is_stock(proof);
}
