/* The llama.cpp hook has three parts:
 *
 *     llama_calls.c  --batches-->  llama_steps.c  <--graphs and waits--  ggml.c */
#ifndef TMPC_LLAMA_H
#define TMPC_LLAMA_H

#include "shim.h"

#define UNKNOWN_POSITION (-1)

/* What a batch says of its step. A row is one token going in; an output is a row with logits. */
typedef struct {
    int32_t rows, outputs, sequences;
    int32_t decoding;      /* the sequences that carry a reply on */
    int32_t last_position; /* of the last row */
    double context;        /* the tokens that come before its sequences, added up, or NaN */
    bool starts_text;      /* it has a row at position 0 */
    /* Its outputs may be embeddings, or check a draft, so only those that are read are tokens. */
    bool counts_reads;
} batch_summary;

/* ---- llama_steps.c. A `handle` is a llama_context, or a scheduler if that is all we see. ---- */

void steps_submit(const void *handle, const batch_summary *batch, const shim_model *model);
void steps_refused(const void *handle);

/* Says which scheduler runs a batch, and returns whether the batch may be a warm-up. */
bool steps_computing(const void *handle, void *scheduler);

/* The program has waited for all of a scheduler's work. */
void steps_waited(const void *scheduler);
void steps_output_read(const void *handle, int32_t row);
void steps_memory_cleared(void);
void steps_forget(const void *scheduler);

/* ---- llama_calls.c ---- */

/* The context whose batch this thread is submitting, or NULL. */
const void *llama_submitting(void);
bool llama_is_warming_up(void);

/* ---- ggml.c ---- */

/* Waits for a scheduler's work, unless it runs several batches at once on several GPUs. */
void ggml_finish(void *scheduler);

#endif
