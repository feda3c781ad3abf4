/* The board of stretch_board.c, for Ollama. Its llama.cpp is linked statically, but its CPU back
 * end is a library. */
#include "stretch_board.c"

enum ggml_status ggml_graph_compute(struct ggml_cgraph *graph, struct ggml_cplan *plan)
{
    Dl_info caller;
    dladdr(__builtin_return_address(0), &caller);
    void *back_end = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    __typeof__(&ggml_graph_compute) compute = dlsym(back_end, __func__);
    __typeof__(&ggml_graph_node) node = dlsym(back_end, "ggml_graph_node");
    if (!log_file) switch_on();
    pthread_mutex_lock(&lock);
    enum ggml_status status = compute(graph, plan);
    run_batch(1.0, (int)node(graph, 0)->ne[1], 0); /* the first node embeds the tokens */
    pthread_mutex_unlock(&lock);
    return status;
}
