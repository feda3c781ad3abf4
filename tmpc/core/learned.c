/* What the step law has learned, as bytes. docs/formats.md gives the layout.
 *
 * Debts and times belong to one run, and the kernel law relearns within a few tokens, so neither is
 * kept. One walk over the state serves to count, to save and to load. */
#include <string.h>

#include "controller.h"

#define MAGIC UINT64_C(0x6e72616c63706d74) /* "tmpclarn" */
#define VERSION 1
#define WORD 8
#define HEADER_WORDS 4

typedef struct {
    unsigned char *saving;
    const unsigned char *loading;
    size_t offset;
    bool unsound; /* a number was not finite */
} cursor;

static uint64_t mix(uint64_t hash, uint64_t word)
{
    for (int i = 0; i < WORD; i++) hash = (hash ^ (word >> 8 * i & 0xFF)) * UINT64_C(0x100000001B3);
    return hash;
}

#define FNV_START UINT64_C(0xCBF29CE484222325)

static void walk_word(cursor *at, uint64_t *word)
{
    if (at->loading) *word = 0;
    for (int i = 0; i < WORD; i++, at->offset++) {
        if (at->saving) at->saving[at->offset] = (unsigned char)(*word >> 8 * i);
        if (at->loading) *word |= (uint64_t)at->loading[at->offset] << 8 * i;
    }
}

static uint64_t word_at(const unsigned char *bytes, size_t index)
{
    uint64_t word;
    walk_word(&(cursor){.loading = bytes, .offset = WORD * index}, &word);
    return word;
}

static uint64_t checksum(const unsigned char *bytes, size_t words)
{
    uint64_t hash = FNV_START;
    for (size_t i = 0; i < words; i++) hash = mix(hash, word_at(bytes, i));
    return hash;
}

/* The clocks' kinds and rungs, which give the filters' states their meaning. */
static uint64_t fingerprint(const design *d)
{
    uint64_t hash = FNV_START;
    for (int clock = 0; clock < d->clock_count; clock++) {
        const ladder *l = &d->ladders[clock];
        hash = mix(mix(hash, l->kind), (uint64_t)lesser(l->top_hz, 1e18));
        for (int rung = 0; rung < l->count; rung++)
            hash = mix(hash, (uint64_t)(1e6 * l->speed[rung]));
    }
    return hash;
}

static void walk_numbers(cursor *at, double *numbers, int count)
{
    for (int i = 0; i < count; i++) {
        uint64_t word;
        memcpy(&word, &numbers[i], WORD);
        walk_word(at, &word);
        if (at->loading) memcpy(&numbers[i], &word, WORD);
        at->unsound |= !isfinite(numbers[i]);
    }
}

static void walk_filter(cursor *at, kalman *k, noise_levels *noise)
{
    walk_numbers(at, k->mean, k->count);
    for (int i = 0; i < k->count; i++) {
        walk_numbers(at, &COVARIANCE(k, i, 0), i + 1);
        for (int j = 0; at->loading && j < i; j++) COVARIANCE(k, j, i) = COVARIANCE(k, i, j);
    }
    walk_numbers(at, &noise->white_variance, 1);
    walk_numbers(at, &noise->slow_variance, 1);
    walk_numbers(at, &noise->samples, 1);
}

static void walk_model(cursor *at, const design *d, model_state *m)
{
    walk_word(at, &m->id);
    for (int phase = 0; phase < PHASES; phase++) {
        phase_state *p = &m->phases[phase];
        walk_filter(at, &p->time.filter, &p->time.noise);
        for (int clock = 0; clock < d->clock_count; clock++) {
            uint64_t rung = (uint64_t)p->time.deepest.rung[clock];
            walk_word(at, &rung);
            if (at->loading)
                p->time.deepest.rung[clock] = (int)(rung % (uint64_t)d->ladders[clock].count);
        }
        walk_word(at, &p->steps);
        walk_numbers(at, &p->mean_top_s, 1);
        walk_numbers(at, &p->probing.share, 1);
        walk_numbers(at, &p->time.load_time_s, 1);
        walk_numbers(at, p->time.trials, d->clock_count);
    }
}

static void walk_device(cursor *at, step_law *law)
{
    power_model *power = &law->power;
    uint64_t settled = law->settling.passed, lag = (uint64_t)power->lag.best;
    walk_word(at, &settled);
    walk_word(at, &lag);
    if (at->loading) law->settling.passed = settled, power->lag.best = (int)(lag % SENSORS);
    walk_numbers(at, power->lag.variance, SENSORS);
    walk_numbers(at, power->lag.covariance_w, SENSORS);
    walk_numbers(at, &power->unit_w, 1);
    walk_numbers(at, &power->top_due_samples, 1);
    walk_filter(at, &power->filter, &power->noise);
}

/* Only a cursor that is loading writes to the controller. */
static size_t size_with(const tmpc_controller *c, uint64_t models)
{
    step_law *law = (step_law *)&c->law.own.steps;
    cursor at = {.offset = WORD * (HEADER_WORDS + 1)};
    walk_device(&at, law);
    for (uint64_t i = 0; i < models; i++) walk_model(&at, &c->design, &law->models[0]);
    return at.offset;
}

size_t tmpc_save_learned(const tmpc_controller *c, void *bytes, size_t size)
{
    if (papers_law(c)) return 0;
    step_law *law = (step_law *)&c->law.own.steps;
    size_t needed = size_with(c, (uint64_t)law->model_count);
    if (!bytes || size < needed) return needed;
    cursor at = {.saving = bytes};
    uint64_t header[HEADER_WORDS] = {MAGIC, VERSION, fingerprint(&c->design),
                                     (uint64_t)law->model_count};
    for (int i = 0; i < HEADER_WORDS; i++) walk_word(&at, &header[i]);
    walk_device(&at, law);
    for (int i = 0; i < law->model_count; i++) walk_model(&at, &c->design, &law->models[i]);
    uint64_t sum = checksum(bytes, at.offset / WORD);
    walk_word(&at, &sum);
    return needed;
}

const char *tmpc_load_learned(tmpc_controller *c, const void *bytes, size_t size)
{
    size_t words = size / WORD;
    if (papers_law(c)) return "the paper's law learns nothing";
    if (!bytes || words <= HEADER_WORDS || word_at(bytes, 0) != MAGIC)
        return "it is not what a tmpc controller has learned";
    if (word_at(bytes, 1) != VERSION) return "its version is not 1, which this tmpc reads";
    if (size % WORD || word_at(bytes, words - 1) != checksum(bytes, words - 1))
        return "it is damaged";
    if (word_at(bytes, 2) != fingerprint(&c->design)) return "it was learned with other clocks";
    uint64_t models = word_at(bytes, 3);
    if (models < 1 || models > TMPC_MAX_MODELS || size != size_with(c, models))
        return "it is damaged";

    step_law *law = &c->law.own.steps;
    tmpc_step_law_make_room(law, &c->design, (int)models);
    cursor at = {.loading = bytes, .offset = WORD * HEADER_WORDS};
    walk_device(&at, law);
    for (int i = 0; i < law->model_count; i++) {
        walk_model(&at, &c->design, &law->models[i]);
        for (int phase = 0; phase < PHASES; phase++) {
            phase_state *p = &law->models[i].phases[phase];
            tmpc_time_model_restart(&p->time);
            if (p->steps > 1) tmpc_probing_done(&p->probing, &law->seed);
        }
    }
    if (!at.unsound) return NULL;
    tmpc_step_law_init(law, &c->design);
    return "it is damaged";
}
