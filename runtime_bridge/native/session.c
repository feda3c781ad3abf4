/* Opening, failing and closing a session. */
#define _DEFAULT_SOURCE
#include "session.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client.h"

/* Version 1 ends with this field. Those appended since are zero for a caller that lacks them. */
#define LEAST_OPTIONS_BYTES (offsetof(tmpc_session_options, warn_context) + sizeof(void *))

static bool is_ours(const tmpc_session *s) { return s && s->forks == tmpc_fork_count(); }

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

bool tmpc_session_enter(tmpc_session *s)
{
    if (!is_ours(s)) return false;
    pthread_mutex_lock(&s->lock);
    if (!is_over(s)) return true;
    pthread_mutex_unlock(&s->lock);
    return false;
}

void tmpc_session_set_failure(tmpc_session *s, const char *message)
{
    if (!message || s->failure[0]) return;
    snprintf(s->failure, sizeof s->failure, "%s", *message ? message : "a failure");
    pthread_cond_signal(&s->wake);
}

void tmpc_session_check_recorder(tmpc_session *s)
{
    char message[TMPC_MESSAGE_BYTES];
    int error = s->governor.recorder.error;
    if (!error) return;
    snprintf(message, sizeof message, "%s: the trace cannot be written: %s",
             s->governor.recorder.path,
             error == EBUSY   ? "another process is recording to it"
             : error == EBADF ? TMPC_HANDLE_LOST
                              : strerror(error));
    tmpc_session_set_failure(s, message);
}

void tmpc_session_fail(tmpc_session *s, const char *message)
{
    if (!tmpc_session_enter(s)) return;
    tmpc_session_set_failure(s, message ? message : "");
    pthread_mutex_unlock(&s->lock);
}

void tmpc_session_warn(const tmpc_session *s, const char *cause, const char *outcome)
{
    char message[TMPC_MESSAGE_BYTES + 64];
    snprintf(message, sizeof message, "%.*s (%s)", TMPC_MESSAGE_BYTES, cause, outcome);
    if (s->options.warn) s->options.warn(s->options.warn_context, message);
    else if (tmpc_is_file(STDERR_FILENO, s->standard_error)) fprintf(stderr, "tmpc: %s\n", message);
}

void tmpc_session_wind_up(tmpc_session *s)
{
    char failure[TMPC_MESSAGE_BYTES];
    pthread_mutex_lock(&s->lock);
    tmpc_governor_release(&s->governor);
    tmpc_writers_stop(&s->writers);
    if (s->sink.close) s->sink.close(s->sink.context);
    s->sink = (tmpc_sink){0};
    pthread_mutex_unlock(&s->lock);

    pthread_mutex_lock(&s->counter_lock);
    tmpc_device_keep_counter(&s->owned);
    s->has_wound_up = true;
    pthread_mutex_unlock(&s->counter_lock);

    pthread_mutex_lock(&s->lock);
    tmpc_recorder_close(&s->governor.recorder);
    tmpc_session_check_recorder(s);
    memcpy(failure, s->failure, sizeof failure);
    pthread_mutex_unlock(&s->lock);
    if (*failure) tmpc_session_warn(s, failure, "inference goes on without tmpc");
}

static tmpc_session *allocate(void)
{
    tmpc_session *s = calloc(1, sizeof *s);
    if (!s) return NULL;
    s->forks = tmpc_fork_count();
    s->standard_error = tmpc_file_of(STDERR_FILENO);
    pthread_mutex_init(&s->lock, NULL);
    pthread_mutex_init(&s->counter_lock, NULL);
    tmpc_condition_init(&s->wake);
    return s;
}

/* Connects `s->sink` to the service that the options name. Returns NULL or a failure. */
static const char *open_sink(tmpc_session *s)
{
    char cause[TMPC_MESSAGE_BYTES];
    const char *path = s->options.service;
    int code = path ? tmpc_client_open(&s->sink, path, s->options.model) : 0;
    if (!code) return NULL;
    if (!s->sink.send) return "there is no memory for the service's client";
    snprintf(cause, sizeof cause, "%s: no service can be reached there: %s", path, strerror(code));
    tmpc_session_warn(s, cause, "inference goes on, and is governed once one can");
    return NULL;
}

/* The caller's parts take the place of the plan's. Returns NULL or a failure. */
static const char *gather_device(tmpc_session *s)
{
    const tmpc_session_options *options = &s->options;
    tmpc_device *device = &s->device;
    bool is_shadow = s->plan && tmpc_plan_is_shadow(s->plan);
    *device = s->owned;
    if (options->hardware.counter.read) device->counter = options->hardware.counter;
    if (options->hardware.thermometer.read) device->thermometer = options->hardware.thermometer;
    if (options->power_sensor.read) device->power_sensor = options->power_sensor;
    device->clock_count = s->governor.clock_count;
    for (int index = 0; index < device->clock_count; index++) {
        const tmpc_clock *own = index == 0                ? &options->hardware.clock
                                : options->further_clocks ? &options->further_clocks[index - 1]
                                                          : NULL;
        tmpc_clock *clock = &device->clocks[index];
        if (own && (own->set || own->get)) *clock = *own;
        if (is_shadow) clock->set = NULL;
        if (s->governor.controller && !clock->set)
            return "the design has more clocks than were given";
    }
    return NULL;
}

static bool governs(const tmpc_session *s)
{
    if (s->options.service || (s->plan && tmpc_plan_is_shadow(s->plan))) return false;
    return s->options.hardware.clock.set || s->owned.clocks[0].set;
}

/* A stock governor would not keep a temperature limit. */
static void attach_proof(tmpc_session *s)
{
    if (!s->options.compare || !s->governor.controller || s->governor.has_heat_limit) return;
    tmpc_proof_init(&s->proof, (uint64_t)(1e9 * tmpc_now_s()));
    s->governor.observer = tmpc_proof_observer;
    s->governor.observer_context = &s->proof;
}

static void fail_for_writer(void *session, const char *message)
{
    tmpc_session_set_failure(session, message);
}

static tmpc_session *start(tmpc_session *s)
{
    const tmpc_session_options none = {0}, *options = is_over(s) ? &none : &s->options;
    pthread_mutex_lock(&s->lock);
    tmpc_session_set_failure(s, tmpc_governor_open(&s->governor, options, governs(s)));
    tmpc_session_check_recorder(s);
    if (!is_over(s)) tmpc_session_set_failure(s, gather_device(s));
    if (!is_over(s)) tmpc_session_set_failure(s, open_sink(s));
    attach_proof(s);
    if (!is_over(s))
        tmpc_writers_start(&s->writers, &s->device, options->config, &s->lock, s,
                           tmpc_session_take_reading, fail_for_writer);
    s->worker = (tmpc_thread){.run = tmpc_session_work, .context = s};
    bool has_started = s->has_worker = !is_over(s) && tmpc_thread_start(&s->worker);
    if (!has_started) tmpc_session_set_failure(s, TMPC_NO_THREAD);
    pthread_mutex_unlock(&s->lock);
    if (!has_started) tmpc_session_wind_up(s);
    return s;
}

tmpc_session *tmpc_session_open(const tmpc_session_options *options)
{
    tmpc_session *s = allocate();
    if (!s) return NULL;
    if (options && options->size >= LEAST_OPTIONS_BYTES)
        memcpy(&s->options, options, smaller(options->size, sizeof *options));
    else tmpc_session_set_failure(s, "the session's options have the wrong `size`");
    return start(s);
}

static void follow_plan(tmpc_session *s, tmpc_plan_design *design)
{
    tmpc_session_options *options = &s->options;
    char error[TMPC_MESSAGE_BYTES];
    options->hooks = tmpc_plan_hooks(s->plan);
    options->config = tmpc_plan_config(s->plan, design);
    options->trace_path = tmpc_plan_text(s->plan, "trace", NULL);
    options->append = tmpc_plan_number(s->plan, "trace.append", 0.0) == 1.0;
    options->idle_s = tmpc_plan_number(s->plan, "idle_s", 0.0);
    options->compare = tmpc_plan_number(s->plan, "compare", 0.0) == 1.0;
    options->clock_names = design->names;
    options->service = tmpc_plan_text(s->plan, "service", options->service);
    options->model = tmpc_plan_text(s->plan, "model", options->model);
    if (!options->service && tmpc_device_open(s->plan, &s->owned, error))
        tmpc_session_set_failure(s, error);
}

tmpc_session *tmpc_session_adopt_plan(tmpc_plan *plan, const char *error,
                                      const tmpc_session_options *options)
{
    tmpc_plan_design design;
    tmpc_session *s = allocate();
    if (!s) {
        tmpc_plan_free(plan);
        return NULL;
    }
    s->options = *options;
    s->plan = plan;
    if (plan) follow_plan(s, &design);
    else tmpc_session_set_failure(s, error);
    return start(s);
}

tmpc_session *tmpc_session_open_plan(const char *path, const char *source)
{
    char error[TMPC_MESSAGE_BYTES];
    tmpc_session_options options = {.size = sizeof options, .source = source};
    return tmpc_session_adopt_plan(tmpc_plan_read(path, error), error, &options);
}

void tmpc_session_stop(tmpc_session *s)
{
    if (!is_ours(s)) return;
    tmpc_session_request_end(s);
    pthread_mutex_lock(&s->lock);
    /* Our own threads come here only from a callback, and cannot wait for themselves. */
    bool joins = s->has_worker && !pthread_equal(s->worker.id, pthread_self()) &&
                 !tmpc_writers_own_this_thread(&s->writers);
    s->has_worker &= !joins;
    s->stopping = true;
    pthread_cond_signal(&s->wake);
    pthread_mutex_unlock(&s->lock);
    if (joins) pthread_join(s->worker.id, NULL);
    pthread_mutex_lock(&s->counter_lock);
    if (s->has_wound_up) tmpc_device_close(&s->owned);
    pthread_mutex_unlock(&s->counter_lock);
}

void tmpc_session_close(tmpc_session *s)
{
    if (!is_ours(s)) return;
    tmpc_session_stop(s);
    pthread_cond_destroy(&s->wake);
    pthread_mutex_destroy(&s->lock);
    pthread_mutex_destroy(&s->counter_lock);
    tmpc_plan_free(s->plan);
    tmpc_governor_free(&s->governor);
    free(s);
}

tmpc_hooks tmpc_session_hooks(const tmpc_session *s)
{
    return s ? (tmpc_hooks)s->options.hooks : TMPC_HOOK_TOKENS;
}

void tmpc_session_read_stats(tmpc_session *s, tmpc_session_stats *stats)
{
    tmpc_session_stats copy = {0};
    for (int clock = 0; clock < TMPC_MAX_CLOCKS; clock++) copy.levels[clock] = NO_LEVEL;
    if (is_ours(s)) {
        pthread_mutex_lock(&s->lock);
        memcpy(copy.levels, s->governor.applied, sizeof copy.levels);
        copy.steps = s->governor.steps;
        copy.kernels = s->governor.kernels;
        copy.tokens = s->governor.tokens;
        copy.switches = s->writers.switches;
        copy.hook_s = s->governor.charged_s;
        memcpy(copy.failure, s->failure, sizeof copy.failure);
        if (s->governor.observer) {
            char members[TMPC_PROOF_JSON_BYTES];
            tmpc_proof_json(&s->proof, members, sizeof members);
            snprintf(copy.findings, sizeof copy.findings, "{%s}", members);
        }
        pthread_mutex_unlock(&s->lock);
    }
    copy.level = copy.levels[0];
    copy.size = stats->size;
    memcpy(stats, &copy, smaller(copy.size, sizeof copy));
}
