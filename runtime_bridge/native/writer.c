#include "writer.h"

#include <math.h>

#define MAX_INLINE_DELAY_S 200e-6
#define UNKNOWN_LATENCY_S 12e-3 /* over twice a Jetson's, whose read-back comes early */

static void wind_down(tmpc_writers *all)
{
    all->is_stopping = true;
    for (tmpc_writer *w = all->each; w < all->each + all->count; w++) pthread_cond_signal(&w->wake);
}

static void fail(tmpc_writers *all, const char *failure)
{
    wind_down(all);
    all->failed(all->context, failure);
}

static void before_clock(tmpc_writer *w)
{
    if (!w->is_inline) pthread_mutex_unlock(w->all->lock);
}

static void after_clock(tmpc_writer *w, const char *failure)
{
    if (!w->is_inline) pthread_mutex_lock(w->all->lock);
    if (failure) fail(w->all, failure);
}

static void give_back(tmpc_writer *w)
{
    bool is_taken = w->written != NO_LEVEL;
    w->written = NO_LEVEL;
    w->read_back_s = NAN;
    if (!is_taken || !w->clock.restore) return;
    before_clock(w);
    after_clock(w, w->clock.restore(w->clock.context));
}

static void write_level(tmpc_writer *w)
{
    /* Drivers show a new level before it acts, so a read-back never beats the declared latency. */
    double acts_s = tmpc_now_s() + w->least_latency_s;
    int32_t level = w->written = w->wanted;
    before_clock(w);
    after_clock(w, w->clock.set(w->clock.context, level));
    w->all->switches++;
    w->read_back_s = fmax(acts_s, tmpc_now_s() + w->clock.settle_s);
}

static void read_back(tmpc_writer *w)
{
    tmpc_writers *all = w->all;
    tmpc_event found = {EVENT_LEVEL_ASSUMED, .clock = (int32_t)(w - all->each),
                        .level = w->written};
    double due_s = w->read_back_s;
    w->read_back_s = NAN;
    if (w->clock.get && !all->is_stopping) {
        found.kind = EVENT_LEVEL_READ;
        before_clock(w);
        after_clock(w, w->clock.get(w->clock.context, &found.level));
    }
    found.time_s = fmax(tmpc_now_s(), due_s);
    /* If the clock is changing hands, its level would be put down to the wrong governor. */
    bool changes_hands = (w->written == NO_LEVEL) != (w->wanted == NO_LEVEL);
    if (!all->is_stopping && !changes_hands) all->found(all->context, &found);
}

/* Does what is due, if anything is. */
static bool advance(tmpc_writer *w)
{
    if (w->wanted == NO_LEVEL && w->written != NO_LEVEL) give_back(w);
    else if (w->wanted != w->written && isnan(w->read_back_s)) write_level(w);
    else if (w->is_inline ? !isnan(w->read_back_s) : tmpc_now_s() >= w->read_back_s) read_back(w);
    else return false;
    return true;
}

static void work(void *writer)
{
    tmpc_writer *w = writer;
    pthread_mutex_lock(w->all->lock);
    while (!w->all->is_stopping)
        if (!advance(w)) tmpc_wait_until(&w->wake, w->all->lock, w->read_back_s);
    give_back(w);
    pthread_mutex_unlock(w->all->lock);
}

static void prompt(tmpc_writer *w)
{
    if (!w->is_inline) pthread_cond_signal(&w->wake);
    while (w->is_inline && !w->all->is_stopping && advance(w)) continue;
}

static void choose_timing(tmpc_writer *w, const tmpc_config *config, int index)
{
    const tmpc_clock *clock = &w->clock;
    if (index >= design_clock_count(config) || !clock->set) return;
    bool is_cautious = config->law == TMPC_LAW_TMPC && clock->get && !clock->is_fast;
    w->least_latency_s = design_clock(config, index).switch_latency_s;
    if (isnan(w->least_latency_s)) w->least_latency_s = is_cautious ? UNKNOWN_LATENCY_S : 0.0;
    w->is_inline =
        clock->is_fast && fmax(w->least_latency_s, clock->settle_s) <= MAX_INLINE_DELAY_S;
}

void tmpc_writers_start(tmpc_writers *all, const tmpc_device *device, const tmpc_config *config,
                        pthread_mutex_t *lock, void *context, tmpc_event_handler *found,
                        void (*failed)(void *context, const char *message))
{
    *all = (tmpc_writers){.lock = lock, .context = context, .found = found, .failed = failed};
    for (int index = 0; index < device->clock_count; index++) {
        tmpc_writer *w = &all->each[all->count++];
        *w = (tmpc_writer){all, device->clocks[index], .read_back_s = NAN,
                           .thread = {.run = work, .context = w}};
        w->wanted = w->written = NO_LEVEL;
        choose_timing(w, config, index);
        tmpc_condition_init(&w->wake);
        if (w->is_inline || !(w->clock.set || w->clock.get)) continue;
        if (!(w->has_thread = tmpc_thread_start(&w->thread))) fail(all, TMPC_NO_THREAD);
    }
}

void tmpc_writers_want(tmpc_writers *all, const int32_t *levels)
{
    for (int index = 0; index < all->count; index++) {
        tmpc_writer *w = &all->each[index];
        if (levels[index] == w->wanted || !w->clock.set) continue;
        w->wanted = levels[index];
        prompt(w);
    }
}

void tmpc_writers_check(tmpc_writers *all)
{
    for (tmpc_writer *w = all->each; w < all->each + all->count; w++) {
        if (!w->clock.get || w->wanted != w->written || !isnan(w->read_back_s)) continue;
        w->read_back_s = 0.0;
        prompt(w);
    }
}

void tmpc_writers_stop(tmpc_writers *all)
{
    wind_down(all);
    for (tmpc_writer *w = all->each; w < all->each + all->count; w++) {
        if (w->is_inline) give_back(w);
        if (!w->has_thread) continue;
        pthread_mutex_unlock(all->lock);
        pthread_join(w->thread.id, NULL);
        pthread_mutex_lock(all->lock);
        w->has_thread = false;
    }
    while (all->count) pthread_cond_destroy(&all->each[--all->count].wake);
}

bool tmpc_writers_own_this_thread(const tmpc_writers *all)
{
    for (const tmpc_writer *w = all->each; w < all->each + all->count; w++)
        if (w->has_thread && pthread_equal(w->thread.id, pthread_self())) return true;
    return false;
}
