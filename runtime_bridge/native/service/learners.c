#include "learners.h"

#include <stdlib.h>
#include <string.h>

static unsigned char learned[1 << 19]; /* four models on six clocks need 280 KiB */

uint64_t learner_key(const learner_id *id)
{
    uint64_t key = tmpc_hash(tmpc_hash(0, &id->uid, sizeof id->uid), &id->model, sizeof id->model);
    return tmpc_hash(key, id->name, strlen(id->name));
}

static bool open_governor(learner *l, const tmpc_config *config)
{
    tmpc_session_options options = {.size = sizeof options, .config = config, .idle_s = IDLE_S};
    return !tmpc_governor_open(&l->governor, &options, true);
}

learner *learner_open(const learner_id *id, const tmpc_config *config, store *from)
{
    char file[STORE_NAME_BYTES];
    learner *l = calloc(1, sizeof *l);
    if (!l || !open_governor(l, config)) return learner_free(l), NULL;
    l->id = *id;
    l->key = learner_key(id);
    store_name_model(from, file, id->uid, l->key);
    size_t size = store_read(from, file, learned, sizeof learned);
    if (size) store_drop(from, file, tmpc_load_learned(l->governor.controller, learned, size));
    return l;
}

void learner_save(learner *l, store *to, double now_s)
{
    char file[STORE_NAME_BYTES];
    if (!save_is_due(&l->saving, now_s)) return;
    size_t size = tmpc_save_learned(l->governor.controller, learned, sizeof learned);
    if (size > sizeof learned) return;
    store_name_model(to, file, l->id.uid, l->key);
    l->saving.has_changed = !store_write(to, file, learned, size);
}

void learner_free(learner *l)
{
    if (l) tmpc_governor_free(&l->governor);
    free(l);
}

/* The governor is opened again, since it too depends on the limits. Its counts go on. */
void learner_redesign(learner *l, const tmpc_config *config)
{
    tmpc_controller *before = l->governor.controller;
    size_t size = tmpc_save_learned(before, learned, sizeof learned);
    if (!open_governor(l, config)) {
        l->governor.controller = before;
        return;
    }
    free(before);
    if (size <= sizeof learned) tmpc_load_learned(l->governor.controller, learned, size);
}

tmpc_limit learner_limit(const learner *l, uint64_t *steps)
{
    const tmpc_controller *c = l->governor.controller;
    tmpc_summary whole = {.size = sizeof whole};
    tmpc_phase_summary phase = {.size = sizeof phase};
    tmpc_explain(c, &whole);
    *steps = 0;
    for (uint32_t i = 0; i < 2 * whole.model_count; i++)
        if (tmpc_explain_phase(c, i / 2, (tmpc_phase)(i % 2), &phase) == TMPC_OK)
            *steps += phase.steps;
    return (tmpc_limit)whole.limit;
}
