/* The calls that hooks make. Each stamps an event, reads the counter, and charges its own time. */
#define _DEFAULT_SOURCE
#include <math.h>

#include "session.h"

/* Lets go of the session meanwhile. If another thread is at the counter, there is no reading. */
static double read_counter(tmpc_session *s)
{
    const tmpc_counter *counter = &s->device.counter;
    double total = NAN;
    if (!counter->read || pthread_mutex_trylock(&s->counter_lock)) return total;
    pthread_mutex_unlock(&s->lock);
    const char *error = counter->read(counter->context, &total);
    pthread_mutex_lock(&s->lock);
    tmpc_session_set_failure(s, error);
    pthread_mutex_unlock(&s->counter_lock);
    return total;
}

/* A read may wake the GPU, so there is one only at the two ends of a running kernel. */
static double count_at(tmpc_session *s, event_kind kind)
{
    if (!ends_kernel(kind)) return NAN;
    bool was_counting = s->is_counting && kind != EVENT_KERNEL_DROPPED;
    s->is_counting = kind == EVENT_KERNEL_START;
    return was_counting || s->is_counting ? read_counter(s) : NAN;
}

static void charge(tmpc_session *s, double now_s, double cost_s)
{
    tmpc_session_deliver(s, &(tmpc_event){EVENT_CHARGE, .time_s = now_s, .cost_s = cost_s});
}

/* An event's own time, if it has one, must be past. */
static void report(tmpc_session *s, tmpc_event event)
{
    double called_s = tmpc_now_s();
    if (!(event.time_s > 0.0 && event.time_s < called_s)) event.time_s = called_s;
    if (!tmpc_session_enter(s)) return;
    event.instructions = count_at(s, event.kind);
    tmpc_session_deliver(s, &event);
    if (s->governor.controller && event.kind != EVENT_REQUEST_END) {
        double now_s = tmpc_now_s();
        charge(s, now_s, now_s - called_s);
    }
    pthread_mutex_unlock(&s->lock);
}

void tmpc_session_step_start_at(tmpc_session *s, double time_s, tmpc_phase phase, double tokens,
                                double context, uint64_t model)
{
    report(s, (tmpc_event){EVENT_STEP_START, .time_s = time_s, .phase = (int32_t)phase,
                           .tokens = tokens, .context = context, .model = model});
}

void tmpc_session_step_end_at(tmpc_session *s, double time_s, int32_t generated)
{
    report(s, (tmpc_event){EVENT_STEP_END, .time_s = time_s, .generated = generated});
}

void tmpc_session_step_start(tmpc_session *s, tmpc_phase phase, double tokens, double context,
                             uint64_t model)
{
    tmpc_session_step_start_at(s, NAN, phase, tokens, context, model);
}

void tmpc_session_step_end(tmpc_session *s, int32_t generated)
{
    tmpc_session_step_end_at(s, NAN, generated);
}

void tmpc_session_request_start(tmpc_session *s)
{
    report(s, (tmpc_event){.kind = EVENT_REQUEST_START});
}

void tmpc_session_kernel_start(tmpc_session *s, uint64_t id)
{
    report(s, (tmpc_event){.kind = EVENT_KERNEL_START, .kernel_id = id});
}

void tmpc_session_kernel_submitted(tmpc_session *s, uint64_t id)
{
    report(s, (tmpc_event){.kind = EVENT_KERNEL_SUBMITTED, .kernel_id = id});
}

void tmpc_session_kernel_end(tmpc_session *s) { report(s, (tmpc_event){.kind = EVENT_KERNEL_END}); }

void tmpc_session_drop_kernel(tmpc_session *s)
{
    report(s, (tmpc_event){.kind = EVENT_KERNEL_DROPPED});
}

void tmpc_session_observe(tmpc_session *s, uint64_t id, double start_s, double end_s)
{
    report(s,
           (tmpc_event){EVENT_KERNEL_TIMES, .kernel_id = id, .start_s = start_s, .end_s = end_s});
}

void tmpc_session_token_end(tmpc_session *s) { report(s, (tmpc_event){.kind = EVENT_TOKEN_END}); }

void tmpc_session_request_end(tmpc_session *s)
{
    report(s, (tmpc_event){.kind = EVENT_REQUEST_END});
}

void tmpc_session_charge(tmpc_session *s, double seconds)
{
    if (!tmpc_session_enter(s)) return;
    charge(s, tmpc_now_s(), seconds);
    pthread_mutex_unlock(&s->lock);
}

void tmpc_session_name(tmpc_session *s, uint64_t id, const char *name)
{
    if (!tmpc_session_enter(s)) return;
    tmpc_recorder_name(&s->governor.recorder, id, name);
    pthread_mutex_unlock(&s->lock);
}
