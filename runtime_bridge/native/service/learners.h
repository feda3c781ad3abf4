/* A learner governs one model for one user, and outlives the programs that run it. One user's
 * reports therefore never teach another's learner. */
#ifndef TMPC_SERVICE_LEARNERS_H
#define TMPC_SERVICE_LEARNERS_H

#include "governor.h"
#include "store.h"
#include "wire.h"

#define IDLE_S 1.0 /* of silence between steps, which ends a request */

typedef struct {
    uint32_t uid;
    uint64_t model; /* of a request's first step; a draft model shares its target's learner */
    char name[WIRE_NAME_BYTES + 1];
} learner_id;

typedef struct learner {
    struct learner *next;
    learner_id id;
    uint64_t key; /* a hash of the id */
    save_schedule saving;
    tmpc_governor governor;
} learner;

uint64_t learner_key(const learner_id *id);

/* It starts from what the store has. NULL if memory ran out. */
learner *learner_open(const learner_id *id, const tmpc_config *config, store *from);
void learner_save(learner *l, store *to, double now_s);
void learner_free(learner *l);

/* Between requests. It keeps what has been learned, and forgets the debts. Only the budgets and
 * limits may differ. */
void learner_redesign(learner *l, const tmpc_config *config);

/* What limits its decoding, and how many steps it has ever learned from. */
tmpc_limit learner_limit(const learner *l, uint64_t *steps);

#endif
