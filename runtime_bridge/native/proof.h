/* Measures what governing saves, by giving a random share of the work to the stock governor.
 *
 * Work is cut into trials, and each draws its arm before it starts. A trial is a run of requests
 * with no rest between them that lets a lagging sensor settle, or a stretch of such a run if it
 * goes on. One proof serves a whole device. It allocates nothing, does no I/O, and keeps no
 * pointer. docs/status.md has the method's limits, and results.md its coverage. */
#ifndef TMPC_PROOF_H
#define TMPC_PROOF_H

#include "event.h"
#include "proof_forecast.h"
#include "proof_ratio.h"

#define PROOF_BUDGETS 4

enum { COST_TIME, COST_ENERGY, COSTS };

/* What is known of one budget. */
typedef struct {
    double budget[2];
    cost_ratio ratios[COSTS];
    uint64_t trials, stock_trials, trials_to_sit_out;
} proof_findings;

/* All that is saved. Every field has eight bytes, so there is no padding. */
typedef struct {
    proof_findings findings[PROOF_BUDGETS]; /* the present budget's first, then the latest's */
    work_prices prices[COSTS][PROOF_MODELS];
    uint64_t models[PROOF_MODELS], last_trials[PROOF_MODELS], trials_with_steps;
    double idle_w, idle_weight_s;
} proof_evidence;

/* The integral of the sensor's readings, and the time that they span. */
typedef struct {
    double energy_j, span_s;
} metered;

typedef struct {
    bool is_open, is_stock, follows_work, is_measured, has_steps, lacks_readings;
    double stock_share, start_s, busy_s;
    metered so_far, at_last_step;
    trial_work work;
} proof_trial;

typedef struct {
    proof_evidence evidence;
    proof_trial trial;
    uint64_t seed;
    int open_requests, new_requests;             /* the latter have had no step yet */
    double worked_s, read_s, ticked_s, rested_s; /* when each last happened */
    bool has_power;
} tmpc_proof;

void tmpc_proof_init(tmpc_proof *p, uint64_t seed);

/* Call it at the start and at each change. The latest few budgets each keep their own findings. */
void tmpc_proof_set_budget(tmpc_proof *p, double max_slowdown, double max_prefill_slowdown);

/* Requests may overlap, and each start needs its end. An end gives the time of the last work. */
void tmpc_proof_request_start(tmpc_proof *p, double time_s);
void tmpc_proof_request_end(tmpc_proof *p, double time_s);

/* Optional, at any time before the step's end. It shows a pause that no request's end marked. */
void tmpc_proof_step_start(tmpc_proof *p, double time_s);

/* A step has ended. `tokens` and `context` may be NaN. */
void tmpc_proof_step(tmpc_proof *p, double time_s, uint64_t model, tmpc_phase phase, double tokens,
                     double context);

/* The whole device's power. It may lag by a second. */
void tmpc_proof_power(tmpc_proof *p, double time_s, double watts);

/* A governor's observer that makes all the calls above, and sets the governor's `is_stock`. */
struct tmpc_governor;
void tmpc_proof_observer(void *proof, struct tmpc_governor *g, const tmpc_event *event);

/* Ends a trial that has fallen quiet. */
void tmpc_proof_tick(tmpc_proof *p, double now_s);

/* Whether every clock is to be left to its stock governor. A start or a step may change it. */
bool tmpc_proof_is_stock(const tmpc_proof *p);

/* True during work and for a few seconds after it. At other times no reading is needed. */
bool tmpc_proof_wants_power(const tmpc_proof *p);

typedef struct {
    ratio_interval saving, slowdown; /* as shares of the stock governor's energy and time */
    double stock_share;              /* of the trials to come */
} proof_result;

proof_result tmpc_proof_result(const tmpc_proof *p);

#define TMPC_PROOF_JSON_BYTES 500
#define TMPC_PROOF_BYTES (sizeof(proof_evidence) + 3 * sizeof(uint64_t))

/* As snprintf. It writes an object's members without the braces. NULL means that it is off. */
int tmpc_proof_json(const tmpc_proof *p, char *text, size_t size);

/* Returns TMPC_PROOF_BYTES, and writes the evidence if `size` is that much. */
size_t tmpc_proof_save(const tmpc_proof *p, void *bytes, size_t size);

/* Returns NULL, or why the bytes were dropped. The budget stays as it was set. */
const char *tmpc_proof_load(tmpc_proof *p, const void *bytes, size_t size);

#endif
