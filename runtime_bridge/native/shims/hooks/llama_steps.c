/* Turns llama.cpp's batches into steps, tokens and requests. A batch is submitted and runs later,
 * so its step ends when the program has waited for it. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "llama.h"

#define MAX_CONTEXTS 32 /* beyond these, the oldest is forgotten */
#define MAX_DRAFT 64    /* tokens of a sequence that one decode step checks */
#define WARM_UP_ROWS 2
#define READ_ROWS 4096

typedef struct {
    const void *handle;
    void *scheduler;
    shim_model model;
    batch_summary batch; /* its latest */
    double submitted_s;
    bool is_awaited, is_draft, mid_prompt;
    uint8_t was_read[READ_ROWS / 8];
} context;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static context contexts[MAX_CONTEXTS];
static unsigned contexts_seen;
static context *stepping; /* whose step is open in the session */
/* The last on this thread to have had a batch; and the same, drafts apart. */
static __thread context *latest, *target;

static context *find(const void *handle)
{
    for (unsigned i = 0; i < contexts_seen && i < MAX_CONTEXTS; i++)
        if (contexts[i].handle == handle) return &contexts[i];
    return NULL;
}

static void end_step(int32_t generated)
{
    if (stepping) tmpc_session_step_end(shim_session(), generated);
    stepping = NULL;
}

/* The session drops a step that is open. */
static void abandon(context *c)
{
    if (stepping == c) tmpc_session_request_end(shim_session()), stepping = NULL;
    c->is_awaited = c->mid_prompt = false;
    c->batch = (batch_summary){0};
}

static void forget(context *c)
{
    abandon(c);
    memset(c, 0, sizeof *c);
}

static context *admit(const void *handle)
{
    context *c = contexts_seen ? find(NULL) : NULL;
    if (!c) forget(c = &contexts[contexts_seen++ % MAX_CONTEXTS]);
    c->handle = handle;
    return c;
}

/* A batch that holds any part of a prompt is a prefill. */
static bool is_decode(const batch_summary *b)
{
    return b->decoding == b->sequences && b->outputs == b->rows &&
           b->rows <= (1 + MAX_DRAFT) * b->sequences;
}

/* A warm-up mostly pages the weights in, so it is no sample of the model's speed. It is held back
 * until it shows itself, by wiping the model's memory before anyone has waited for it. */
static bool may_be_warm_up(const batch_summary *b)
{
    return b->starts_text && b->rows == WARM_UP_ROWS;
}

/* A draft model is given the prompt that its target has just had. Its passes are over before a
 * clock could switch, so they are no steps: their time counts in the target's next one. */
static bool follows_target(const context *c)
{
    int32_t end = target && target->batch.rows ? target->batch.last_position : UNKNOWN_POSITION;
    return target != c && end != UNKNOWN_POSITION && abs(c->batch.last_position - end) <= 1;
}

static void start_step(context *c)
{
    const batch_summary *b = &c->batch;
    tmpc_session *session = shim_attach("llama.cpp", c->model.name);
    end_step(0); /* another thread's, whose tokens are counted when it has waited */
    if (!b->decoding && !c->mid_prompt) tmpc_session_request_end(session);
    tmpc_session_step_start_at(session, c->submitted_s, is_decode(b) ? TMPC_DECODE : TMPC_PREFILL,
                               b->rows, b->context, c->model.id);
    stepping = c;
}

/* A prompt's chunks come with no wait between them. llama.cpp is about to wait for the last one,
 * to set the next one's inputs; to do so first keeps their times apart. */
static void finish_chunk(const void *handle)
{
    pthread_mutex_lock(&lock);
    void *scheduler = stepping && stepping->handle == handle ? stepping->scheduler : NULL;
    pthread_mutex_unlock(&lock);
    if (scheduler) ggml_finish(scheduler);
}

void steps_submit(const void *handle, const batch_summary *batch, const shim_model *model)
{
    finish_chunk(handle);
    pthread_mutex_lock(&lock);
    context *c = find(handle);
    if (!c) c = admit(handle);
    if (stepping == c) end_step(0);
    c->mid_prompt = c->is_awaited || (c->batch.rows && !c->batch.outputs);
    c->batch = *batch;
    c->model = *model;
    c->submitted_s = tmpc_now_s();
    c->is_awaited = true;
    if (batch->counts_reads) memset(c->was_read, 0, sizeof c->was_read);
    if (batch->starts_text && !batch->decoding) c->is_draft = follows_target(c);
    if (!c->is_draft) target = c;
    if (!c->is_draft && !may_be_warm_up(batch)) start_step(c);
    latest = c;
    pthread_mutex_unlock(&lock);
}

void steps_refused(const void *handle)
{
    pthread_mutex_lock(&lock);
    context *c = find(handle);
    if (c) abandon(c);
    pthread_mutex_unlock(&lock);
}

bool steps_computing(const void *handle, void *scheduler)
{
    pthread_mutex_lock(&lock);
    context *c = find(handle);
    if (c) c->scheduler = scheduler;
    bool is_held_back = c && may_be_warm_up(&c->batch);
    pthread_mutex_unlock(&lock);
    return is_held_back;
}

static void finish_batch(context *c)
{
    int32_t generated = c->batch.counts_reads ? 0 : c->batch.outputs;
    c->is_awaited = false;
    if (c->is_draft) return;
    if (may_be_warm_up(&c->batch)) start_step(c); /* it was a short prompt after all */
    if (stepping == c) end_step(generated);
    else
        while (generated--) tmpc_session_token_end(shim_session());
    shim_report_now();
}

void steps_waited(const void *scheduler)
{
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < contexts_seen && i < MAX_CONTEXTS; i++)
        if (contexts[i].scheduler == scheduler && contexts[i].is_awaited)
            finish_batch(&contexts[i]);
    pthread_mutex_unlock(&lock);
}

/* The sampler reads a draft's rows in turn, and stops at the first that it rejects. */
void steps_output_read(const void *handle, int32_t row)
{
    pthread_mutex_lock(&lock);
    context *c = find(handle);
    if (c && c->batch.counts_reads && !c->is_draft) {
        uint8_t *byte = &c->was_read[(uint32_t)row % READ_ROWS / 8], bit = 1u << (uint32_t)row % 8;
        if (!(*byte & bit)) tmpc_session_token_end(shim_session()), shim_report_now();
        *byte |= bit;
    }
    pthread_mutex_unlock(&lock);
}

void steps_memory_cleared(void)
{
    pthread_mutex_lock(&lock);
    context *c = latest;
    if (c && c->is_awaited && c->batch.starts_text && c->batch.rows <= WARM_UP_ROWS) abandon(c);
    pthread_mutex_unlock(&lock);
}

void steps_forget(const void *scheduler)
{
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < contexts_seen && i < MAX_CONTEXTS; i++)
        if (contexts[i].scheduler == scheduler) forget(&contexts[i]);
    pthread_mutex_unlock(&lock);
}
