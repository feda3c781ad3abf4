#include "member.h"

#include <math.h>
#include <string.h>

#define ROUNDING 1e-4 /* devfreq keeps its limits in kHz */

static double read_number(const tmpc_handle *node)
{
    char text[TMPC_NODE_BYTES];
    return tmpc_node_read(tmpc_handle_fd(node), text) ? NAN : tmpc_node_number(text);
}

static double read_path(const char *path)
{
    char text[TMPC_NODE_BYTES];
    return tmpc_path_read(path, text) ? NAN : tmpc_node_number(text);
}

int32_t tmpc_member_level_shown(const tmpc_member *m, double shown)
{
    int32_t level = tmpc_ladder_nearest(&m->ladder, m->ladder.caps, shown);
    return level >= 0 && fabs(m->ladder.caps[level] - shown) <= ROUNDING * shown ? level : -1;
}

/* Recent KGSL drivers silently cut the floor to the slowest level that may render, and the ceiling
 * to that. A floor that merges the kernel's requests says nothing lasting. */
static int32_t least_level(const tmpc_member *m)
{
    const tmpc_setting *floor = m->stock.floor;
    if (!floor || floor->mode == TMPC_LIMIT) return 0;
    int32_t level = tmpc_member_level_shown(m, read_path(floor->row->fields[0]));
    return level > 0 ? level : 0;
}

void tmpc_member_note_floor(tmpc_member *m)
{
    if (!m->stock.floor) return;
    double shown = tmpc_node_number(m->stock.floor->text);
    int32_t level = tmpc_member_level_shown(m, shown);
    if (level < 0)
        for (level = 0; level < m->ladder.count - 1 && m->ladder.caps[level] < shown;) level++;
    if (level < m->standing_floor) m->standing_floor = level;
    m->raised_floor = level > m->standing_floor ? level : 0;
}

const char *tmpc_member_take(tmpc_member *m, char *error)
{
    memset(m->may_linger, 0, sizeof m->may_linger);
    m->throttle = NAN;
    tmpc_member_note_floor(m);
    /* A Jetson's lock on its memory would override this cap, and then hide it. */
    double mode_cap = read_path(tmpc_plan_text(m->stock.plan, "clock.mode_cap", ""));
    m->mode_level = tmpc_ladder_under(&m->ladder, mode_cap);
    if (tmpc_routes_take(&m->routes, error)) return error;
    m->least_level = least_level(m);
    return NULL;
}

void tmpc_member_let_go(tmpc_member *m)
{
    m->level = -1;
    tmpc_node_set_close(&m->routes.outputs); /* some vanish with the userspace governor */
}

bool tmpc_member_owns_ceiling(tmpc_member *m, double shown)
{
    int32_t level = tmpc_member_level_shown(m, shown);
    if (level < 0) return false;
    if (level == m->level) memset(m->may_linger, 0, sizeof m->may_linger);
    return level == m->level || m->may_linger[level];
}

static int32_t under_ceiling(const tmpc_member *m, int32_t level)
{
    const tmpc_setting *ceiling = m->stock.ceiling;
    int32_t most = ceiling ? tmpc_ladder_under(&m->ladder, tmpc_node_number(ceiling->text)) : level;
    if (most > m->mode_level) most = m->mode_level;
    return level < most ? level : most;
}

const char *tmpc_member_move(tmpc_member *m, int32_t level, char *error)
{
    m->wanted = level;
    if (level < m->raised_floor) level = m->raised_floor;
    level = under_ceiling(m, level > m->least_level ? level : m->least_level);
    if (level == m->level) return NULL; /* if something overrode it, let that stand */
    if (tmpc_routes_follow(&m->routes, m->level, level, error)) return error;
    if (m->level >= 0) m->may_linger[m->level] = true;
    m->level = level;
    if (m->stock.ceiling) tmpc_member_owns_ceiling(m, read_number(&m->ceiling.handles[0]));
    return NULL;
}

static int32_t under_caps(const tmpc_member *m)
{
    int32_t level = under_ceiling(m, m->level);
    const tmpc_node_set *sets[] = {&m->caps, &m->ceiling};
    for (size_t set = 0; set < 2; set++)
        for (size_t i = 0; i < sets[set]->count; i++) {
            int32_t most = tmpc_ladder_under(&m->ladder, read_number(&sets[set]->handles[i]));
            if (most < level) level = most;
        }
    return level;
}

/* A sleeping GPU reads 0. Then only a cap says anything about the level. */
int32_t tmpc_member_level(const tmpc_member *m)
{
    if (!m->readback.count) return under_caps(m);
    int32_t level =
        tmpc_ladder_nearest(&m->ladder, m->ladder.reads, read_number(&m->readback.handles[0]));
    if (level >= 0) return level;
    int32_t allowed = under_caps(m);
    return allowed < m->level ? allowed : -1;
}

const char *tmpc_member_open(tmpc_member *m, const tmpc_plan *plan, bool only_reads, char *error)
{
    m->level = -1;
    m->mode_level = m->standing_floor = TMPC_MAX_LEVELS;
    m->stock.plan = plan;
    if (tmpc_ladder_read(plan, &m->ladder, error) ||
        tmpc_inputs_open(&m->readback, plan, "clock.readback", error))
        return error;
    if (only_reads) return NULL;
    if (tmpc_inputs_open(&m->caps, plan, "clock.cap", error) ||
        tmpc_inputs_open(&m->ceiling, plan, "clock.ceiling", error) ||
        tmpc_settings_check(plan, error))
        return error;
    return tmpc_routes_read(&m->routes, plan, m->ladder.count, error);
}

void tmpc_member_close(tmpc_member *m)
{
    tmpc_node_set_close(&m->readback);
    tmpc_node_set_close(&m->caps);
    tmpc_node_set_close(&m->ceiling);
}
