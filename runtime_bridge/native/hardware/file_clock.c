/* A clock behind sysfs nodes: KGSL, devfreq, Mali or cpufreq. The plan says what to write. Its
 * `follower.N` rows name further devices, which go to the same frequency under the same journal. */
#include "member.h"

#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#define MAX_MEMBERS 1024

typedef struct device {
    struct device *next;
    tmpc_plan *own_plan; /* a follower's */
    tmpc_handle lock;    /* a follower's */
    tmpc_member member;
} device;

typedef struct {
    tmpc_part part;
    tmpc_guard guard;
    tmpc_handle writes; /* tells of others' writes, which a node's reading may not show */
    int mode_watch;
    bool is_taken_over; /* by another program, which has it until the next `restore` */
    device leader;
} file_clock;

/* Never so in a forked child. */
static bool is_taken(const file_clock *clock)
{
    return clock->leader.member.level >= 0 && clock->guard.lock.is_open;
}

#define FOR_EACH_SETTING(s, d)                                                                     \
    for (tmpc_setting *s = (d)->member.stock.each;                                                 \
         s < (d)->member.stock.each + (d)->member.stock.count; s++)

static int watch(const file_clock *clock, const char *path)
{
    return inotify_add_watch(tmpc_handle_fd(&clock->writes), path, IN_MODIFY);
}

static void collect_writes(file_clock *clock)
{
    struct inotify_event event;
    for (int fd = tmpc_handle_fd(&clock->writes); read(fd, &event, sizeof event) > 0;) {
        if (!(event.mask & IN_MODIFY)) continue;
        clock->is_taken_over |= event.wd == clock->mode_watch;
        for (device *d = &clock->leader; d; d = d->next)
            FOR_EACH_SETTING(each, d) each->was_written |= event.wd == each->watch;
    }
}

static void forget_own_writes(file_clock *clock, device *d)
{
    collect_writes(clock);
    FOR_EACH_SETTING(each, d)
    if (each == d->member.stock.floor ||
        tmpc_node_set_has(&d->member.routes.outputs, each->row->fields[0]))
        each->was_written = false;
}

/* Once the clock is taken, since some nodes exist only then. Earlier writes are past. */
static void start_watching(file_clock *clock)
{
    collect_writes(clock);
    clock->is_taken_over = false;
    clock->mode_watch =
        watch(clock, tmpc_plan_text(clock->leader.member.stock.plan, "clock.mode_cap", ""));
    for (device *d = &clock->leader; d; d = d->next) FOR_EACH_SETTING(each, d)
    if (each->mode != TMPC_FIXED) each->watch = watch(clock, each->row->fields[0]);
}

static const char *give_back(file_clock *clock, char *error)
{
    for (device *d = &clock->leader; d; d = d->next) tmpc_member_let_go(&d->member);
    return tmpc_guard_restore(&clock->guard, error);
}

static const char *heed_takeovers(file_clock *clock, char *error)
{
    for (device *d = &clock->leader; d; d = d->next)
        if (tmpc_member_heed_takeover(&d->member, &clock->is_taken_over, error)) return error;
    return NULL;
}

static const char *heed_others(file_clock *clock, char *error)
{
    if (tmpc_guard_check(&clock->guard, error)) return error;
    if (!is_taken(clock)) return NULL;
    collect_writes(clock);
    if (heed_takeovers(clock, error)) return error;
    for (device *d = &clock->leader; d; d = d->next) {
        tmpc_member *m = &d->member;
        int32_t floor = m->raised_floor;
        if (tmpc_member_heed_ceiling(m, error) || tmpc_member_heed_floor(m, error)) return error;
        bool moves = floor != m->raised_floor && !clock->is_taken_over;
        if (moves && tmpc_member_move(m, m->wanted, error)) return error;
        forget_own_writes(clock, d);
    }
    return clock->is_taken_over ? give_back(clock, error) : NULL;
}

static const char *take(file_clock *clock, char *error)
{
    /* Finish a restore that failed, or its leftovers would be saved as the stock settings. */
    if (give_back(clock, error) || tmpc_settings_save(&clock->leader.member.stock, error))
        return error;
    for (device *d = &clock->leader; d; d = d->next)
        if (tmpc_member_take(&d->member, error)) return error;
    start_watching(clock);
    return NULL;
}

/* A follower is no slower than the leader if it can help it. They reach the top together. */
static int32_t level_beside(const tmpc_ladder *own, const tmpc_ladder *leaders, int32_t level)
{
    int32_t found = level == leaders->count - 1 ? own->count - 1 : 0;
    while (found < own->count - 1 && own->hz[found] < leaders->hz[level]) found++;
    return found;
}

static const char *move(file_clock *clock, int32_t level, char *error)
{
    for (device *d = &clock->leader; d; d = d->next) {
        int32_t own = level_beside(&d->member.ladder, &clock->leader.member.ladder, level);
        const char *failure = tmpc_member_move(&d->member, own, error);
        forget_own_writes(clock, d);
        if (failure) return failure;
    }
    return NULL;
}

static const char *set(void *context, int32_t level)
{
    file_clock *clock = context;
    char *error = clock->part.message, ignored[TMPC_MESSAGE_BYTES];
    if (tmpc_ladder_check(&clock->leader.member.ladder, level, error)) return error;
    const char *failure = heed_others(clock, error);
    if (!failure && clock->is_taken_over) return NULL;
    if (!failure && (is_taken(clock) || !take(clock, error)) && !move(clock, level, error))
        return NULL;
    /* A write is refused if another program has just changed the governor. */
    if (!failure && is_taken(clock)) heed_takeovers(clock, ignored);
    give_back(clock, ignored);
    return clock->is_taken_over && !failure ? NULL : error;
}

static const char *get(void *context, int32_t *level)
{
    file_clock *clock = context;
    const char *failure = heed_others(clock, clock->part.message);
    *level = failure ? -1 : tmpc_member_level(&clock->leader.member);
    return failure;
}

static const char *restore(void *context)
{
    file_clock *clock = context;
    heed_others(clock, clock->part.message);
    clock->is_taken_over = false;
    return give_back(clock, clock->part.message);
}

static void close_clock(void *context)
{
    file_clock *clock = context;
    restore(clock);
    tmpc_guard_close(&clock->guard);
    tmpc_handle_close(&clock->writes);
    tmpc_member_close(&clock->leader.member);
    for (device *d; (d = clock->leader.next); free(d)) {
        clock->leader.next = d->next;
        tmpc_member_close(&d->member);
        tmpc_state_unlock(&d->lock);
        tmpc_plan_free(d->own_plan);
    }
}

static const char *add_followers(file_clock *clock, const tmpc_plan *plan, char *error)
{
    char key[TMPC_MESSAGE_BYTES];
    device *last = &clock->leader;
    for (int i = 1; i < MAX_MEMBERS && tmpc_plan_next(plan, tmpc_say(key, "follower.%d", i), NULL);
         i++) {
        device *d = last->next = calloc(1, sizeof *d);
        if (!d || !(d->own_plan = tmpc_plan_nested(plan, key)))
            return tmpc_say(error, TMPC_OUT_OF_MEMORY);
        last->member.stock.next = &d->member.stock;
        last = d;
        if (tmpc_member_open(&d->member, d->own_plan, false, error) ||
            tmpc_device_lock(&d->lock, tmpc_plan_text(d->own_plan, "clock.id", ""), error))
            return error;
    }
    return NULL;
}

const char *tmpc_file_clock_open(const tmpc_plan *plan, tmpc_clock *port, char *error)
{
    file_clock *clock = port->context = tmpc_part_new(sizeof *clock, close_clock);
    if (!clock) return tmpc_say(error, TMPC_OUT_OF_MEMORY);
    port->get = get;
    if (tmpc_member_open(&clock->leader.member, plan, tmpc_plan_is_shadow(plan), error))
        return error;
    if (tmpc_plan_is_shadow(plan)) return NULL;
    port->set = set;
    port->restore = restore;
    if (tmpc_guard_open(&clock->guard, tmpc_plan_text(plan, "clock.id", ""), error) ||
        add_followers(clock, plan, error))
        return error;
    tmpc_handle_keep(&clock->writes, inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    for (device *d = &clock->leader; d; d = d->next) {
        tmpc_settings *stock = &d->member.stock;
        stock->guard = &clock->guard;
        stock->first = &clock->leader.member.stock;
    }
    return NULL;
}
