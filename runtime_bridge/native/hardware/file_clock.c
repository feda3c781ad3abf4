/* A clock behind sysfs nodes: KGSL, devfreq, Mali or cpufreq. The plan says what to write. Its
 * `follower.N` rows name further devices, which go to the same frequency under the same journal. */
#include "others.h"

#include <stdlib.h>

#define MAX_MEMBERS 1024

typedef struct {
    tmpc_member member;
    tmpc_plan *plan;
    tmpc_handle lock;
} follower;

typedef struct {
    tmpc_part part;
    tmpc_guard guard;
    tmpc_others others; /* once they have taken over, the clock is theirs until `restore` */
    tmpc_member leader;
} file_clock;

/* Never so in a forked child. */
static bool is_taken(const file_clock *clock)
{
    return clock->leader.level >= 0 && clock->guard.lock.is_open;
}

static const char *give_back(file_clock *clock, char *error)
{
    for (tmpc_member *m = &clock->leader; m; m = m->next) tmpc_member_let_go(m);
    return tmpc_guard_restore(&clock->guard, error);
}

static const char *heed_others(file_clock *clock, char *error)
{
    if (tmpc_guard_check(&clock->guard, error)) return error;
    if (!is_taken(clock)) return NULL;
    if (tmpc_others_heed(&clock->others, error)) return error;
    return clock->others.have_taken_over ? give_back(clock, error) : NULL;
}

static const char *take(file_clock *clock, char *error)
{
    /* Finish a restore that failed, or its leftovers would be saved as the stock settings. */
    if (give_back(clock, error) || tmpc_settings_save(&clock->leader.stock, error)) return error;
    for (tmpc_member *m = &clock->leader; m; m = m->next)
        if (tmpc_member_take(m, error)) return error;
    tmpc_others_watch(&clock->others);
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
    for (tmpc_member *m = &clock->leader; m; m = m->next) {
        int32_t own = level_beside(&m->ladder, &clock->leader.ladder, level);
        if (tmpc_others_move(&clock->others, m, own, error)) return error;
    }
    return NULL;
}

static const char *set(void *context, int32_t level)
{
    file_clock *clock = context;
    char *error = clock->part.message, ignored[TMPC_MESSAGE_BYTES];
    if (tmpc_ladder_check(&clock->leader.ladder, level, error)) return error;
    const char *failure = heed_others(clock, error);
    if (!failure && clock->others.have_taken_over) return NULL;
    if (!failure && (is_taken(clock) || !take(clock, error)) && !move(clock, level, error))
        return NULL;
    /* A write is refused if another program has just changed the governor. */
    if (!failure && is_taken(clock)) tmpc_others_heed_takeover(&clock->others, ignored);
    give_back(clock, ignored);
    return clock->others.have_taken_over && !failure ? NULL : error;
}

static const char *get(void *context, int32_t *level)
{
    file_clock *clock = context;
    const char *failure = heed_others(clock, clock->part.message);
    *level = failure ? -1 : tmpc_member_level(&clock->leader);
    return failure;
}

static const char *restore(void *context)
{
    file_clock *clock = context;
    heed_others(clock, clock->part.message);
    clock->others.have_taken_over = false;
    return give_back(clock, clock->part.message);
}

static void close_clock(void *context)
{
    file_clock *clock = context;
    restore(clock);
    tmpc_guard_close(&clock->guard);
    tmpc_others_close(&clock->others);
    tmpc_member_close(&clock->leader);
    for (follower *f; (f = (follower *)clock->leader.next); free(f)) {
        clock->leader.next = f->member.next;
        tmpc_member_close(&f->member);
        tmpc_state_unlock(&f->lock);
        tmpc_plan_free(f->plan);
    }
}

static const char *add_followers(file_clock *clock, const tmpc_plan *plan, char *error)
{
    char key[TMPC_MESSAGE_BYTES];
    tmpc_member *last = &clock->leader;
    for (int i = 1; i < MAX_MEMBERS && tmpc_plan_next(plan, tmpc_say(key, "follower.%d", i), NULL);
         i++) {
        follower *f = calloc(1, sizeof *f);
        if (!f || !(f->plan = tmpc_plan_nested(plan, key))) {
            free(f);
            return tmpc_say(error, TMPC_OUT_OF_MEMORY);
        }
        last->stock.next = &f->member.stock;
        last->next = &f->member;
        last = last->next;
        if (tmpc_member_open(last, f->plan, false, error) ||
            tmpc_device_lock(&f->lock, tmpc_plan_text(f->plan, "clock.id", ""), error))
            return error;
    }
    return NULL;
}

const char *tmpc_file_clock_open(const tmpc_plan *plan, tmpc_clock *port, char *error)
{
    file_clock *clock = port->context = tmpc_part_new(sizeof *clock, close_clock);
    if (!clock) return tmpc_say(error, TMPC_OUT_OF_MEMORY);
    port->get = get;
    if (tmpc_member_open(&clock->leader, plan, tmpc_plan_is_shadow(plan), error)) return error;
    if (tmpc_plan_is_shadow(plan)) return NULL;
    port->set = set;
    port->restore = restore;
    if (tmpc_guard_open(&clock->guard, tmpc_plan_text(plan, "clock.id", ""), error) ||
        add_followers(clock, plan, error))
        return error;
    tmpc_others_open(&clock->others, &clock->leader);
    for (tmpc_member *m = &clock->leader; m; m = m->next) {
        m->stock.guard = &clock->guard;
        m->stock.first = &clock->leader.stock;
    }
    return NULL;
}
