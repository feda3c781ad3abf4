/* ggml's scheduler, which runs every graph and every wait. Here graphs are cut into kernels. They
 * are read only through accessors, so nothing depends on a struct's layout. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "llama.h"
#include "tmpc_ggml.h"

#define GGML_STATUS_SUCCESS 0
#define LEAST_OFFLOADED_ROWS 32

/* A process may hold several copies of ggml, so each scheduler has the functions of its own. */
typedef struct {
    int (*compute)(void *scheduler, void *graph);
    void (*synchronize)(void *scheduler);
    void (*set_callback)(void *scheduler, tmpc_ggml_callback callback, void *context);
    void (*free)(void *scheduler);
    int (*copies)(void *scheduler);
    int (*node_count)(void *graph);
    void *(*node)(void *graph, int index);
    tmpc_ggml_text name, operation, backend_name;
    tmpc_ggml_count rows;
    void *(*backend_of)(void *scheduler, void *node);
} ggml_functions;

typedef struct {
    int last_node;
    uint64_t id;
} kernel;

/* A graph's kernels. Decoding repeats one graph, and to read all its nodes again would cost more
 * than anything else here, since none is in the CPU's cache. */
typedef struct {
    int node_count, kernel_count;
    int64_t batch;
    kernel *kernels;
} outline;

typedef struct scheduler {
    struct scheduler *next;
    void *handle;
    ggml_functions ggml;
    tmpc_ggml_callback callback; /* the program's own */
    void *context;
    outline outline; /* of the latest graph */
    bool has_other_work, has_checked_processor;
} scheduler;

/* One graph, as the scheduler works through it. */
typedef struct {
    scheduler *owner;
    tmpc_session *session;
    void *graph, *last_node; /* of the kernel that is open, or NULL */
    int node_count, kernels_started;
    int64_t batch;
    bool program_accepted;
} evaluation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static scheduler *schedulers;
static __thread bool timing_kernels;

static ggml_functions find_functions(const void *caller)
{
    ggml_functions ggml;
#define FIND(field, name) ggml.field = (__typeof__(ggml.field))shim_find(name, caller)
    FIND(compute, "ggml_backend_sched_graph_compute_async");
    FIND(synchronize, "ggml_backend_sched_synchronize");
    FIND(set_callback, "ggml_backend_sched_set_eval_callback");
    FIND(free, "ggml_backend_sched_free");
    FIND(copies, "ggml_backend_sched_get_n_copies");
    FIND(node_count, "ggml_graph_n_nodes");
    FIND(node, "ggml_graph_node");
    FIND(name, "ggml_get_name");
    FIND(operation, "ggml_op_desc");
    FIND(backend_name, "ggml_backend_name");
    FIND(rows, "ggml_nrows");
    FIND(backend_of, "ggml_backend_sched_get_tensor_backend");
    return ggml;
}

/* `spare` stands in if memory has run out, so that the program's call is still made. */
static scheduler *scheduler_of(void *handle, const void *caller, scheduler *spare)
{
    pthread_mutex_lock(&lock);
    scheduler *found = schedulers;
    while (found && found->handle != handle) found = found->next;
    pthread_mutex_unlock(&lock);
    if (found) return found;
    *spare = (scheduler){.handle = handle, .ggml = find_functions(caller)};
    if (!(found = malloc(sizeof *found))) return spare;
    *found = *spare;
    pthread_mutex_lock(&lock);
    found->next = schedulers;
    schedulers = found;
    pthread_mutex_unlock(&lock);
    return found;
}

/* Returns false if memory has run out. */
static bool outline_graph(const evaluation *e, bool every_node)
{
    const ggml_functions *ggml = &e->owner->ggml;
    outline *o = &e->owner->outline;
    if (o->kernels && o->node_count == e->node_count && o->batch == e->batch) return true;
    double began_s = tmpc_now_s();
    free(o->kernels);
    *o = (outline){e->node_count, 0, e->batch, malloc((size_t)e->node_count * sizeof(kernel))};
    for (int index = 0; o->kernels && index < e->node_count; index++) {
        const void *node = ggml->node(e->graph, index);
        const char *name = ggml->name(node);
        bool ends_kernel =
            every_node ? tmpc_ggml_does_work(ggml->operation(node)) : tmpc_ggml_ends_layer(name);
        if (!ends_kernel && index + 1 < e->node_count) continue;
        /* Names recur within a graph, so the id has the node's place too. */
        const int64_t shape[] = {index + 1, e->node_count, e->batch};
        uint64_t id = tmpc_hash(tmpc_hash(0, name, strlen(name)), shape, sizeof shape);
        o->kernels[o->kernel_count++] = (kernel){index, id};
        shim_name(id, name);
    }
    shim_spend(tmpc_now_s() - began_s);
    return o->kernels != NULL;
}

static void start_kernel(evaluation *e)
{
    const kernel *next = &e->owner->outline.kernels[e->kernels_started++];
    e->last_node = e->owner->ggml.node(e->graph, next->last_node);
    status_count_kernel();
    tmpc_session_kernel_start(e->session, next->id);
}

/* The scheduler asks about nodes until one is accepted, runs them, waits, and calls again. To
 * return false then would skip the rest of the graph, so only the program's callback may. */
static bool on_node(void *node, bool ask, void *context)
{
    evaluation *e = context;
    const scheduler *s = e->owner;
    if (ask) {
        e->program_accepted = s->callback && s->callback(node, true, s->context);
        if (!e->last_node && e->kernels_started < s->outline.kernel_count) start_kernel(e);
        return e->program_accepted || node == e->last_node;
    }
    if (node == e->last_node) {
        tmpc_session_kernel_end(e->session);
        e->last_node = NULL;
    }
    return !e->program_accepted || s->callback(node, false, s->context);
}

static int compute_by_kernels(evaluation *e)
{
    const scheduler *s = e->owner;
    s->ggml.set_callback(s->handle, on_node, e);
    timing_kernels = true;
    int status = s->ggml.compute(s->handle, e->graph);
    timing_kernels = false;
    s->ggml.set_callback(s->handle, s->callback, s->context);
    if (e->last_node) tmpc_session_kernel_end(e->session);
    return status;
}

/* The model runs where most of its matrix products do. */
static void check_processor(const scheduler *s, void *graph)
{
    const ggml_functions *ggml = &s->ggml;
    int products = 0, offloaded = 0;
    if (!ggml->backend_of || !ggml->backend_name || !ggml->operation) return;
    for (int index = ggml->node_count(graph) - 1; index >= 0; index--) {
        void *node = ggml->node(graph, index);
        bool is_product = !strncmp(ggml->operation(node), "MUL_MAT", strlen("MUL_MAT"));
        void *backend = is_product ? ggml->backend_of(s->handle, node) : NULL;
        if (!backend) continue;
        const char *name = ggml->backend_name(backend);
        products++;
        offloaded += strcmp(name, "CPU") && strcmp(name, "BLAS");
    }
    if (products) shim_check_processor(2 * offloaded > products);
}

static int compute_watched(scheduler *s, void *graph, int64_t rows)
{
    evaluation e = {
        .owner = s,
        .session = shim_attach("llama.cpp", NULL),
        .graph = graph,
        .node_count = s->ggml.node_count(graph),
        .batch = rows,
    };
    /* Not by a prompt, whose large products may be sent to a GPU that holds no layer. */
    if (rows < LEAST_OFFLOADED_ROWS && !SWAP(s->has_checked_processor, true))
        check_processor(s, graph);
    if (s->has_other_work) tmpc_session_request_start(e.session);

    /* Any callback makes submission wait for the device, and OpenCL has truer times without. */
    tmpc_hooks hooks = shim_hooks();
    bool by_kernels = hooks != TMPC_HOOK_TOKENS && !opencl_hook_saw_kernels() &&
                      outline_graph(&e, hooks == TMPC_HOOK_SYNCHRONOUS);
    return by_kernels ? compute_by_kernels(&e) : s->ggml.compute(s->handle, graph);
}

/* If llama.cpp's own calls are out of our sight, each of its graphs stands for a batch. */
static const void *submit_graph(void *handle, int64_t rows)
{
    batch_summary batch = {.rows = (int32_t)rows, .outputs = 1, .sequences = 1, .context = NAN};
    batch.decoding = rows == 1;
    batch.last_position = UNKNOWN_POSITION;
    steps_submit(handle, &batch, &(shim_model){0});
    return handle;
}

EXPORT int ggml_backend_sched_graph_compute_async(void *handle, void *graph)
{
    scheduler spare, *s = scheduler_of(handle, CALLER, &spare);
    bool is_watched = shim_has_plan() && !llama_is_warming_up() && s != &spare;
    if (is_watched && !s->ggml.node_count && shim_attach("llama.cpp", NULL))
        shim_fail("this llama.cpp is too old for tmpc; use a build from October 2024 or later");
    if (!is_watched || !s->ggml.node_count || s->ggml.node_count(graph) == 0)
        return s->ggml.compute(handle, graph);

    int64_t rows = s->ggml.rows(s->ggml.node(graph, 0)); /* one for each token */
    const void *context = llama_submitting();
    if (!context && shim_is_in_library(CALLER, "llama")) context = submit_graph(handle, rows);
    s->has_other_work = !context; /* such as an image's encoder */
    bool may_be_warm_up = context && steps_computing(context, handle);
    int status = may_be_warm_up ? s->ggml.compute(handle, graph) : compute_watched(s, graph, rows);
    if (status != GGML_STATUS_SUCCESS && context) steps_refused(context);
    return status;
}

/* All of llama.cpp's ways to wait for a batch lead here. It also waits as it prepares one. */
EXPORT void ggml_backend_sched_synchronize(void *handle)
{
    scheduler spare, *s = scheduler_of(handle, CALLER, &spare);
    s->ggml.synchronize(handle);
    if (!shim_has_plan() || llama_submitting()) return;
    launches_collect();
    steps_waited(handle);
    if (!SWAP(s->has_other_work, false)) return;
    tmpc_session_request_end(shim_session());
    shim_report();
}

void ggml_finish(void *handle)
{
    scheduler spare, *s = scheduler_of(handle, NULL, &spare);
    if (s->ggml.copies && s->ggml.copies(handle) == 1) s->ggml.synchronize(handle);
    launches_collect();
}

EXPORT void ggml_backend_sched_set_eval_callback(void *handle, tmpc_ggml_callback callback,
                                                 void *context)
{
    scheduler spare, *s = scheduler_of(handle, CALLER, &spare);
    s->callback = callback;
    s->context = context;
    s->ggml.set_callback(handle, callback, context);
}

EXPORT void ggml_backend_sched_free(void *handle)
{
    scheduler spare, *s = scheduler_of(handle, CALLER, &spare);
    void (*real_free)(void *) = s->ggml.free;
    if (s != &spare) {
        pthread_mutex_lock(&lock);
        scheduler **link = &schedulers;
        while (*link != s) link = &(*link)->next;
        *link = s->next;
        pthread_mutex_unlock(&lock);
        free(s->outline.kernels);
        free(s);
    }
    /* A context may also replace its scheduler as it prepares a batch. */
    if (shim_has_plan() && !llama_submitting()) steps_forget(handle);
    real_free(handle);
}

bool ggml_hook_is_present(void) { return shim_find("ggml_backend_sched_new", NULL) != NULL; }

bool ggml_hook_times_kernels(void) { return timing_kernels; }
