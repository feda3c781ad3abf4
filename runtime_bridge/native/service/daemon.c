/* `tmpc-launch serve`. */
#include "daemon.h"

#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "sensors.h"

#define SETTINGS_PERIOD_S 1.5 /* nothing else wakes an idle service */
#define STATUS_BAD_INPUT 2    /* as `tmpc`, which this process was */
#define SUPPLIES "/sys/class/power_supply"
#ifdef __ANDROID__
#define STATE_DIR "/data/local/tmp/tmpc-service"
#else
#define STATE_DIR "/var/lib/tmpc"
#endif

void daemon_pass_levels_on(daemon_state *d)
{
    tmpc_writers_want(&d->writers, d->core.wanted);
    if (d->is_resting && service_is_busy(&d->core)) pthread_cond_signal(&d->wake);
}

static void take_reading(void *daemon, const tmpc_event *reading)
{
    daemon_state *d = daemon;
    if (reading->kind == EVENT_LEVEL_READ || reading->kind == EVENT_LEVEL_ASSUMED)
        d->levels[reading->clock] = reading->level;
    service_take_reading(&d->core, reading);
}

/* The clocks are given back, and whatever started the service may start it again. */
static void fail(void *daemon, const char *failure)
{
    daemon_state *d = daemon;
    if (!failure || *d->failure) return;
    tmpc_say(d->failure, "%s", failure);
    kill(getpid(), SIGTERM);
}

/* After a mistake the old settings stay in force. At the start the sound lines are used instead,
 * so that a restart does not lose a temperature limit to a slip elsewhere. */
static const char *accept_settings(daemon_state *d, char *cause)
{
    settings found;
    const char *error = settings_read(&found, d->settings_path, cause);
    for (int section = 0; section < SECTIONS && !d->target.hardware.thermometer.read; section++) {
        double *limit_c = &found.values[section][TEMPERATURE_LIMIT_C];
        if (!isnan(*limit_c))
            error = tmpc_say(cause, "temperature_limit_c: the profile has no thermometer");
        *limit_c = NAN;
    }
    if (!error || !d->has_settings) d->chosen = found;
    d->has_settings = true;
    return error;
}

/* A battery may take a tenth of a second to answer. */
static void read_settings(daemon_state *d)
{
    char cause[TMPC_MESSAGE_BYTES], error[sizeof d->core.settings_error] = "";
    d->settings_due_s = tmpc_now_s() + SETTINGS_PERIOD_S;
    pthread_mutex_unlock(&d->lock);
    if (accept_settings(d, cause))
        snprintf(error, sizeof error, "%.500s: %s", d->settings_path, cause);
    bool discharges = is_on_battery(tmpc_plan_text(d->target.plan, "supplies", SUPPLIES));
    pthread_mutex_lock(&d->lock);
    if (*error && strcmp(error, d->core.settings_error))
        note("%s; no further change is taken until that is mended", error);
    strcpy(d->core.settings_error, error);
    service_configure(&d->core, &d->chosen, discharges);
}

/* Only a temperature limit cannot do without its sensor. */
static void read_sensors(daemon_state *d)
{
    const tmpc_device *hardware = &d->target.hardware;
    const char *failure = tmpc_read_power(hardware, &d->lock, d, take_reading);
    if (failure && !d->has_noted_power) note("%s; tmpc goes on without the power", failure);
    d->has_noted_power |= failure != NULL;
    failure = tmpc_read_thermometer(hardware, &d->lock, d, take_reading);
    if (!isnan(d->core.config.temperature_limit_c)) fail(d, failure);
}

static void keep_up(void *daemon)
{
    daemon_state *d = daemon;
    pthread_mutex_lock(&d->lock);
    while (!d->is_stopping) {
        if (tmpc_now_s() >= d->settings_due_s) read_settings(d);
        if (service_is_busy(&d->core)) {
            read_sensors(d);
            tmpc_writers_check(&d->writers);
        }
        service_tick(&d->core, tmpc_now_s());
        daemon_pass_levels_on(d);
        d->is_resting = !service_is_busy(&d->core);
        if (d->is_stopping) break;
        tmpc_wait_until(&d->wake, &d->lock,
                        d->is_resting ? d->settings_due_s : tmpc_now_s() + SERVICE_TICK_S);
        d->is_resting = false;
    }
    pthread_mutex_unlock(&d->lock);
}

static int watch_signals(void)
{
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGINT);
    sigaddset(&watched, SIGTERM);
    sigaddset(&watched, SIGHUP);
    signal(SIGPIPE, SIG_IGN); /* a log's reader may leave */
    signal(SIGXFSZ, SIG_IGN); /* and its file may be at its limit */
    sigprocmask(SIG_BLOCK, &watched, NULL);
    int fd = signalfd(-1, &watched, SFD_CLOEXEC);
    if (fd < 0) quit("signals cannot be watched: %s", strerror(errno));
    return fd;
}

/* Returns NULL or `error`. No clock is changed yet. */
static const char *open_core(daemon_state *d, const options *given, char *error)
{
    tmpc_device *hardware = &d->target.hardware;
    if (!(d->target.plan = tmpc_plan_read(given->plan, error))) return error;
    tmpc_plan_drop(d->target.plan, "counter"); /* no client reports kernels */
    if (tmpc_device_open(d->target.plan, hardware, error)) return error;
    service_options chosen = {tmpc_plan_config(d->target.plan, &d->design),
                              given->state_dir ? given->state_dir : STATE_DIR,
                              !given->skips_comparison, (uint64_t)(1e9 * tmpc_now_s())};
    if (service_open(&d->core, &chosen, tmpc_now_s(), error)) return error;
    for (int clock = 0; clock < d->core.clock_count; clock++) {
        if (!hardware->clocks[clock].set)
            return tmpc_say(error, "%s: its design has a clock that cannot be set", given->plan);
        d->levels[clock] = NO_LEVEL;
    }
    d->settings_path =
        given->settings ? given->settings : formatted("%s/settings.toml", chosen.state_dir);
    settings_clear(&d->chosen);
    return NULL;
}

int command_serve(const options *given)
{
    static daemon_state daemon = {.lock = PTHREAD_MUTEX_INITIALIZER};
    daemon_state *d = &daemon;
    char error[TMPC_MESSAGE_BYTES];
    const char *path = socket_path(given->socket);
    int signals = watch_signals();
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 1 << 16); /* so that a retired learner's memory is given back */
#endif
    int listener = open_core(d, given, error) ? -1 : socket_listen(path, given->group, error);
    if (listener < 0) {
        note("%s", error);
        tmpc_device_close(&d->target.hardware);
        return STATUS_BAD_INPUT;
    }

    tmpc_thread upkeep = {.run = keep_up, .context = d};
    tmpc_condition_init(&d->wake);
    pthread_mutex_lock(&d->lock);
    read_settings(d);
    tmpc_writers_start(&d->writers, &d->target.hardware, &d->core.config, &d->lock, d, take_reading,
                       fail);
    bool has_upkeep = tmpc_thread_start(&upkeep);
    if (has_upkeep) note("serving on %s, and watching %s for settings", path, d->settings_path);
    else fail(d, TMPC_NO_THREAD);
    while (socket_serve(d, listener, signals) == SIGHUP) {
        d->settings_due_s = 0.0;
        pthread_cond_signal(&d->wake);
    }

    unlink(path);
    d->is_stopping = true;
    pthread_cond_signal(&d->wake);
    tmpc_writers_stop(&d->writers);
    pthread_mutex_unlock(&d->lock);
    if (has_upkeep) pthread_join(upkeep.id, NULL);
    service_close(&d->core, tmpc_now_s());
    device_check(&d->target, *d->failure ? d->failure : NULL);
    device_close(&d->target);
    return 0;
}
