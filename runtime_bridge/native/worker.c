/* Passes events to the governor, and its levels to the writers. What is periodic is left to the
 * session's thread: ticks, the sensors and the trace. */
#include <math.h>

#include "sensors.h"
#include "session.h"

#define POLL_S 0.1 /* sensors refresh no faster; also the most trace that a kill can lose */

static void pass_levels_on(tmpc_session *s)
{
    if (!is_over(s)) tmpc_writers_want(&s->writers, s->governor.wanted);
    if (tmpc_governor_deadline_s(&s->governor) < s->worker_due_s) pthread_cond_signal(&s->wake);
    tmpc_session_check_recorder(s);
}

void tmpc_session_deliver(tmpc_session *s, const tmpc_event *event)
{
    tmpc_governor_take(&s->governor, event);
    if (s->sink.send) s->sink.send(s->sink.context, event);
    pass_levels_on(s);
}

void tmpc_session_take_reading(void *session, const tmpc_event *event)
{
    tmpc_session *s = session;
    if (!is_over(s)) tmpc_governor_take(&s->governor, event);
}

static void read_sensors(tmpc_session *s)
{
    tmpc_event_handler *take = tmpc_session_take_reading;
    tmpc_session_set_failure(s, tmpc_read_thermometer(&s->device, &s->lock, s, take));
    const char *failure = tmpc_read_power(&s->device, &s->lock, s, take);
    if (!failure || s->has_warned_of_power) return;
    s->has_warned_of_power = true;
    pthread_mutex_unlock(&s->lock);
    tmpc_session_warn(s, failure, "tmpc goes on without the power");
    pthread_mutex_lock(&s->lock);
}

static void poll_everything(tmpc_session *s, double now_s)
{
    tmpc_governor_check_idleness(&s->governor, now_s);
    if (s->governor.in_request) tmpc_writers_check(&s->writers);
    if (s->sink.poll) s->sink.poll(s->sink.context, now_s);
    read_sensors(s);
    tmpc_recorder_flush(&s->governor.recorder);
    s->stopping |= tmpc_host_has_ended();
}

void tmpc_session_work(void *session)
{
    tmpc_session *s = session;
    pthread_mutex_lock(&s->lock);
    for (double poll_s = 0.0; !is_over(s); pass_levels_on(s)) {
        double now_s = tmpc_now_s(), tick_s = tmpc_governor_deadline_s(&s->governor);
        if (now_s >= tick_s) tmpc_governor_tick(&s->governor, now_s);
        else if (now_s >= poll_s) {
            poll_everything(s, now_s);
            poll_s = tmpc_now_s() + POLL_S;
        } else {
            tmpc_wait_until(&s->wake, &s->lock, s->worker_due_s = fmin(poll_s, tick_s));
            s->worker_due_s = 0.0;
        }
    }
    pthread_mutex_unlock(&s->lock);
    tmpc_session_wind_up(s);
}
