/* llama.cpp's own calls, which say what each batch holds and which model takes it. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "llama.h"

#define POOLING_NONE 0
#define PROCESS_ENCODE 0

/* The function that a hook hides. A process may hold several copies of llama.cpp, so it is sought
 * again whenever the caller changes. */
#define HIDDEN(hook, name)                                                                         \
    static __thread const void *known_caller;                                                      \
    static __thread __typeof__(&hook) real;                                                        \
    if (known_caller != CALLER) real = (__typeof__(real))shim_find(name, known_caller = CALLER)
#define FIND_REAL(hook) HIDDEN(hook, #hook)

typedef struct {
    int32_t rows;
    const void *tokens, *embeddings;
    const int32_t *positions, *sequence_counts, *const *sequences;
    const int8_t *is_output;
    int32_t passed_on[4]; /* older builds have further fields */
} llama_batch;

/* Sums a batch up, row by row. A sequence's rows lie together. */
typedef struct {
    batch_summary sum;
    int32_t sequence, first_row, last_output;
    bool is_continued; /* the latest sequence has earlier tokens */
} batch_reader;

/* Any but `model` may be missing, in an older build. */
typedef struct {
    const void *caller;
    void *(*model)(void *context), *(*memory)(void *context);
    int (*pooling)(void *context);
    int32_t (*last_position)(void *memory, int32_t sequence);
    int32_t (*describe)(void *model, char *text, size_t size);
    int32_t (*metadata)(void *model, const char *key, char *text, size_t size);
    uint64_t (*bytes)(void *model);
} llama_functions;

static __thread const void *submitting;
static __thread bool warming_up;

const void *llama_submitting(void) { return submitting; }
bool llama_is_warming_up(void) { return warming_up; }

static const llama_functions *functions_of(const void *caller)
{
    static __thread llama_functions llama;
    if (llama.caller == caller) return &llama;
    llama.caller = caller;
#define FIND(field, name) llama.field = (__typeof__(llama.field))shim_find(name, caller)
    FIND(model, "llama_get_model");
    FIND(memory, "llama_get_memory");
    FIND(pooling, "llama_pooling_type");
    FIND(last_position, "llama_memory_seq_pos_max");
    FIND(describe, "llama_model_desc");
    FIND(metadata, "llama_model_meta_val_str");
    FIND(bytes, "llama_model_size");
    return &llama;
}

/* As in "SmolLM2 (llama 256M Q4_0)". Nothing in the id depends on where the file is kept. */
static shim_model identify(const llama_functions *llama, void *context)
{
    shim_model found = {0};
    char name[64] = "", kind[56] = "";
    if (!llama->model || !llama->describe || !llama->metadata || !llama->bytes) return found;
    void *model = llama->model(context);
    uint64_t bytes = llama->bytes(model);
    llama->describe(model, kind, sizeof kind);
    llama->metadata(model, "general.name", name, sizeof name);
    if (*name) snprintf(found.name, sizeof found.name, "%s (%s)", name, kind);
    else strcpy(found.name, kind);
    found.id = tmpc_hash(tmpc_hash(0, found.name, strlen(found.name)), &bytes, sizeof bytes);
    return found;
}

/* ---- Reading batches ---- */

static void add_row(batch_reader *r, int32_t sequence, int32_t position)
{
    if (!r->sum.rows || sequence != r->sequence) {
        r->sequence = sequence;
        r->first_row = r->sum.rows;
        r->is_continued = position != 0;
        r->sum.sequences++;
        r->sum.starts_text |= position == 0;
        r->sum.context += position == UNKNOWN_POSITION ? NAN : (double)position;
    }
    r->sum.rows++;
    r->sum.last_position = position;
}

static void add_output(batch_reader *r, int32_t row)
{
    r->sum.counts_reads |= r->sum.outputs && row > r->first_row && row == r->last_output + 1;
    r->sum.decoding += row == r->first_row && r->is_continued;
    r->sum.outputs++;
    r->last_output = row;
}

/* A batch may leave out all but its tokens. Then it carries sequence 0 on, and has one output. */
static batch_summary read_batch(const llama_functions *llama, void *context, const llama_batch *b)
{
    batch_reader r = {.sequence = 0};
    int32_t next = UNKNOWN_POSITION;
    if (!b->positions && llama->memory && llama->last_position)
        next = llama->last_position(llama->memory(context), 0) + 1;
    for (int32_t row = 0; row < b->rows; row++) {
        int32_t position = b->positions ? b->positions[row] : next < 0 ? next : next + row;
        add_row(&r, b->sequences ? b->sequences[row][0] : 0, position);
        if (b->is_output ? b->is_output[row] : row + 1 == b->rows) add_output(&r, row);
    }
    return r.sum;
}

/* ---- Submitting them ---- */

static void begin(const llama_functions *llama, void *context, batch_summary batch, bool encodes)
{
    submitting = context;
    if (!shim_has_plan() || warming_up) return;
    double began_s = tmpc_now_s();
    shim_model model = identify(llama, context);
    if (encodes) batch.outputs = batch.decoding = 0;
    batch.counts_reads |= llama->pooling && llama->pooling(context) > POOLING_NONE;
    shim_spend(tmpc_now_s() - began_s);
    steps_submit(context, &batch, &model);
}

static void begin_batch(const void *caller, void *context, const llama_batch *batch, bool encodes)
{
    const llama_functions *llama = functions_of(caller);
    begin(llama, context, read_batch(llama, context, batch), encodes);
}

static int32_t end(int32_t status)
{
    if (status && submitting && shim_has_plan()) steps_refused(submitting);
    submitting = NULL;
    return status;
}

EXPORT int32_t llama_decode(void *context, llama_batch batch)
{
    FIND_REAL(llama_decode);
    begin_batch(CALLER, context, &batch, false);
    return end(real(context, batch));
}

EXPORT int32_t llama_encode(void *context, llama_batch batch)
{
    FIND_REAL(llama_encode);
    begin_batch(CALLER, context, &batch, true);
    return end(real(context, batch));
}

/* Python and other bindings look llama_decode up in its library, past any preload. It then calls
 * this, llama_context::decode, by name. */
#define DECODE_METHOD "_ZN13llama_context6decodeERK11llama_batch"
EXPORT int32_t decode_method(void *context, const llama_batch *batch) __asm__(DECODE_METHOD);
int32_t decode_method(void *context, const llama_batch *batch)
{
    HIDDEN(decode_method, DECODE_METHOD);
    if (submitting) return real(context, batch);
    begin_batch(CALLER, context, batch, false);
    return end(real(context, batch));
}

/* ---- Newer builds' batches cannot be read, so we watch them being filled ---- */

static __thread struct {
    const void *batch; /* NULL if its rows came out of order */
    batch_reader reader;
    int32_t sequence;
} filling;

EXPORT int32_t llama_batch_ext_add_token(void *batch, int32_t sequence, int32_t token)
{
    FIND_REAL(llama_batch_ext_add_token);
    filling.sequence = sequence;
    return real(batch, sequence, token);
}

EXPORT bool llama_batch_ext_set_pos(void *batch, int32_t row, const int32_t *position)
{
    FIND_REAL(llama_batch_ext_set_pos);
    if (!real(batch, row, position)) return false;
    if (row == 0) filling.batch = batch, filling.reader = (batch_reader){.sequence = 0};
    if (batch != filling.batch || row != filling.reader.sum.rows) filling.batch = NULL;
    else add_row(&filling.reader, filling.sequence, *position);
    return true;
}

EXPORT bool llama_batch_ext_set_output_logits(void *batch, int32_t row, bool is_output)
{
    FIND_REAL(llama_batch_ext_set_output_logits);
    if (batch == filling.batch && is_output) add_output(&filling.reader, row);
    return real(batch, row, is_output);
}

/* A batch that we did not see being filled is left to ggml.c. */
EXPORT int32_t llama_process(void *context, int type, void *batch)
{
    FIND_REAL(llama_process);
    if (batch && batch == filling.batch)
        begin(functions_of(CALLER), context, filling.reader.sum, type == PROCESS_ENCODE);
    return end(real(context, type, batch));
}

/* ---- What the program does with a batch ---- */

EXPORT float *llama_get_logits_ith(void *context, int32_t row)
{
    FIND_REAL(llama_get_logits_ith);
    float *logits = real(context, row);
    if (shim_has_plan()) steps_output_read(context, row);
    return logits;
}

EXPORT int32_t llama_get_sampled_token_ith(void *context, int32_t row)
{
    FIND_REAL(llama_get_sampled_token_ith);
    int32_t token = real(context, row);
    if (shim_has_plan()) steps_output_read(context, row);
    return token;
}

EXPORT void llama_memory_clear(void *memory, bool data)
{
    FIND_REAL(llama_memory_clear);
    if (shim_has_plan()) steps_memory_cleared();
    real(memory, data);
}

/* Some versions announce their warm-up. */
EXPORT void llama_set_warmup(void *context, bool warmup)
{
    FIND_REAL(llama_set_warmup);
    warming_up = warmup;
    real(context, warmup);
}
