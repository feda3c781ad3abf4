/* A library that makes the real llama.cpp act as other models and versions of it do. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <llama.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static int32_t decode_past_preloads(void *context, const llama_batch *batch)
{
    __typeof__(&decode_past_preloads) method =
        dlsym(dlopen("libllama.so", RTLD_LAZY), "_ZN13llama_context6decodeERK11llama_batch");
    return method(context, batch);
}

#ifdef NAMELESS /* a model whose graph names neither its layers nor its logits */
struct ggml_tensor *ggml_set_name(struct ggml_tensor *node, const char *name)
{
    bool is_hidden = !strncmp(name, "l_out", 5) || !strncmp(name, "result_", 7);
    snprintf(node->name, sizeof node->name, "%s", is_hidden ? "node" : name);
    return node;
}

struct ggml_tensor *ggml_format_name(struct ggml_tensor *node, const char *format, ...)
{
    char name[sizeof node->name];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    return ggml_set_name(node, name);
}
#endif

#ifdef HIDDEN_CALLS /* a libllama of whose calls no preload sees any */
int32_t llama_decode(struct llama_context *context, llama_batch batch)
{
    return decode_past_preloads(context, &batch);
}
#endif

#ifdef NEW_BATCHES /* a newer version, whose program fills an opaque batch row by row */
static llama_token tokens[64];
static llama_pos positions[64];
static int8_t is_output[64];

/* These are its library. The test links them behind tmpc's preload. */
int32_t llama_batch_ext_add_token(void *batch, int32_t sequence, llama_token token)
{
    int32_t row = ((llama_batch *)batch)->n_tokens++;
    tokens[row] = token, is_output[row] = false;
    return row;
}

bool llama_batch_ext_set_pos(void *batch, int32_t row, const llama_pos *position)
{
    positions[row] = *position;
    return true;
}

bool llama_batch_ext_set_output_logits(void *batch, int32_t row, bool value)
{
    is_output[row] = value;
    return true;
}

int32_t llama_process(void *context, int type, void *batch)
{
    int32_t rows = ((llama_batch *)batch)->n_tokens;
    return decode_past_preloads(
        context, &(llama_batch){rows, tokens, .pos = positions, .logits = is_output});
}

/* And this is its program, in place of llama_loop's call. */
int32_t decode_by_rows(struct llama_context *context, llama_batch given)
{
    static llama_pos next;
    llama_batch opaque = {0};
    for (int32_t i = 0; i < given.n_tokens; i++, next++) {
        int32_t row = llama_batch_ext_add_token(&opaque, 0, given.token[i]);
        llama_batch_ext_set_pos(&opaque, row, &next);
        if (i + 1 == given.n_tokens) llama_batch_ext_set_output_logits(&opaque, row, true);
    }
    return llama_process(context, 1, &opaque);
}
#endif
