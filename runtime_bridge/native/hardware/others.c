#include "others.h"

#include <math.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

/* ---- Which nodes were written ---- */

static const char *path_of(const tmpc_setting *setting) { return setting->row->fields[0]; }

static tmpc_setting *end_of(tmpc_member *m) { return m->stock.each + m->stock.count; }

void tmpc_others_open(tmpc_others *others, tmpc_member *first)
{
    others->first = first;
    tmpc_handle_keep(&others->writes, inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
}

void tmpc_others_close(tmpc_others *others) { tmpc_handle_close(&others->writes); }

static void collect_writes(tmpc_others *others)
{
    struct inotify_event event;
    for (int fd = tmpc_handle_fd(&others->writes); read(fd, &event, sizeof event) > 0;) {
        if (!(event.mask & IN_MODIFY)) continue;
        others->have_taken_over |= event.wd == others->mode_watch;
        for (tmpc_member *m = others->first; m; m = m->next)
            for (tmpc_setting *each = m->stock.each; each < end_of(m); each++)
                each->was_written |= event.wd == each->watch;
    }
}

/* inotify does not say who wrote. So this is called only straight after writes of our own. */
static void forget_own_writes(tmpc_others *others, tmpc_member *m)
{
    collect_writes(others);
    for (tmpc_setting *each = m->stock.each; each < end_of(m); each++)
        if (tmpc_node_set_has(&m->routes.outputs, path_of(each))) each->was_written = false;
}

void tmpc_others_watch(tmpc_others *others)
{
    int fd = tmpc_handle_fd(&others->writes);
    const char *mode_cap = tmpc_plan_text(others->first->stock.plan, "clock.mode_cap", "");
    collect_writes(others); /* these are past */
    others->have_taken_over = false;
    others->mode_watch = inotify_add_watch(fd, mode_cap, IN_MODIFY);
    for (tmpc_member *m = others->first; m; m = m->next)
        for (tmpc_setting *each = m->stock.each; each < end_of(m); each++)
            if (each->mode != TMPC_FIXED)
                each->watch = inotify_add_watch(fd, path_of(each), IN_MODIFY);
}

const char *tmpc_others_move(tmpc_others *others, tmpc_member *m, int32_t level, char *error)
{
    int32_t before = m->level;
    const char *failure = tmpc_member_move(m, level, error);
    if (failure || m->level != before) forget_own_writes(others, m);
    return failure;
}

/* ---- Governors and locks ---- */

static bool is_own_text(const tmpc_member *m, const char *path, const char *text)
{
    if (tmpc_node_set_has(&m->routes.outputs, path))
        return tmpc_ladder_nearest(&m->ladder, m->ladder.caps, tmpc_node_number(text)) == m->level;
    for (const tmpc_row *row = NULL; (row = tmpc_plan_next(m->stock.plan, "clock.take", row));)
        if (!strcmp(row->fields[0], path)) return !strcmp(row->fields[1], text);
    return true;
}

static bool read_if_written(const tmpc_member *m, const tmpc_setting *setting, char *text)
{
    return setting->was_written && setting != m->stock.floor && setting != m->stock.ceiling &&
           !tmpc_path_read(path_of(setting), text);
}

/* If any write changed something, all count: jetson_clocks sets flags that tmpc has set too. */
const char *tmpc_others_heed_takeover(tmpc_others *others, char *error)
{
    char text[TMPC_NODE_BYTES];
    collect_writes(others);
    for (tmpc_member *m = others->first; m; m = m->next) {
        bool differs = false;
        for (const tmpc_setting *each = m->stock.each; each < end_of(m); each++)
            differs |= read_if_written(m, each, text) && !is_own_text(m, path_of(each), text);
        others->have_taken_over |= differs;
        for (tmpc_setting *each = m->stock.each; differs && each < end_of(m); each++)
            if (read_if_written(m, each, text) &&
                tmpc_settings_revise(&m->stock, each, text, error))
                return error;
    }
    return NULL;
}

/* ---- Limits ---- */

/* A thermal daemon caps the clock through the very node that pins it. */
static const char *heed_ceiling(tmpc_others *others, tmpc_member *m, char *error)
{
    tmpc_setting *ceiling = m->stock.ceiling;
    char text[TMPC_NODE_BYTES];
    if (!ceiling || tmpc_node_read(tmpc_handle_fd(&m->ceiling.handles[0]), text)) return NULL;
    double shown = tmpc_node_number(text);
    if (shown > m->throttle) m->throttle = NAN;
    if (isnan(shown) || tmpc_member_owns_ceiling(m, shown) || shown == m->throttle ||
        !strcmp(text, ceiling->text))
        return NULL;
    if (!tmpc_setting_is_kernels(ceiling, text))
        return tmpc_settings_revise(&m->stock, ceiling, text, error);
    m->throttle = shown;
    const char *failure = tmpc_routes_follow(&m->routes, -1, m->level, error);
    forget_own_writes(others, m);
    return failure;
}

/* A floor shows no more than the ceiling, so ours is lifted while it is read. */
static const char *heed_floor(tmpc_others *others, tmpc_member *m, char *error)
{
    tmpc_setting *floor = m->stock.floor, *ceiling = m->stock.ceiling;
    char text[TMPC_NODE_BYTES], pin[TMPC_MESSAGE_BYTES];
    const char *failure = NULL;
    if (!floor || !floor->was_written) return NULL;
    if (ceiling) tmpc_path_write(path_of(ceiling), ceiling->text);
    usleep(TMPC_LIMIT_DELAY_US);
    double shown = tmpc_path_read(path_of(floor), text) ? NAN : tmpc_node_number(text);
    /* Their write may have been refused, or cut short. */
    bool is_own =
        ceiling && m->level > m->least_level && tmpc_member_level_shown(m, shown) == m->level;
    if (!isnan(shown) && !is_own) {
        const char *theirs = tmpc_setting_is_kernels(floor, text) ? floor->row->fields[2] : text;
        failure = tmpc_settings_revise(&m->stock, floor, theirs, error);
    }
    if (ceiling) tmpc_path_write(path_of(ceiling), tmpc_say(pin, "%.0f", m->ladder.caps[m->level]));
    collect_writes(others);
    floor->was_written = false;
    tmpc_member_note_floor(m);
    return failure;
}

const char *tmpc_others_heed(tmpc_others *others, char *error)
{
    if (tmpc_others_heed_takeover(others, error)) return error;
    for (tmpc_member *m = others->first; m; m = m->next)
        if (heed_ceiling(others, m, error) || heed_floor(others, m, error) ||
            (!others->have_taken_over && tmpc_others_move(others, m, m->wanted, error)))
            return error;
    return NULL;
}
