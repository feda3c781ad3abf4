/* What the llama.cpp and OpenCL hooks share: one session for the process, and its status line. */
#ifndef TMPC_SHIM_H
#define TMPC_SHIM_H

#include <stdbool.h>

#include "tmpc_session.h"

#define EXPORT __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

/* For flags and counts that threads share, and that order nothing else. */
#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)
#define SWAP(variable, value) __atomic_exchange_n(&(variable), value, __ATOMIC_RELAXED)
#define ADD(variable, value) __atomic_add_fetch(&(variable), value, __ATOMIC_RELAXED)

typedef void (*shim_function)(void);

/* The id recurs whenever the model is loaded. Zeros mean that the model is unknown. */
typedef struct {
    uint64_t id;
    char name[128];
} shim_model;

/* ---- attachment.c ---- */

/* What the plan asks for. This opens nothing, and gives tokens once the session has failed. */
tmpc_hooks shim_hooks(void);
bool shim_finish_ends_token(void);
bool shim_has_plan(void);

/* Warns, once, if no clock of the model's processor is governed. */
void shim_check_processor(bool is_offloaded);

/* Call it when work begins: the first call opens the session, under the model's name if that is not
 * NULL or empty. NULL if there is no plan, and in the child of a fork. */
tmpc_session *shim_attach(const char *source, const char *model);

/* The same, but NULL until work has begun. */
tmpc_session *shim_session(void);

/* Names an id in the trace, unless it was named lately. */
void shim_name(uint64_t kernel_id, const char *name);

/* Counts a launch for the status line, whether or not its times ever reach the session. */
void shim_count_kernel(void);

/* Adds to the time that the hooks cost outside the session. */
void shim_spend(double seconds);

/* Charges that time to the budget, and keeps the status line fresh. A token needs it now. */
void shim_report(void);
void shim_report_now(void);
void shim_fail(const char *message);

/* ---- status.c ---- */

/* Adds our line, and says whether it is the first. Other processes wait until they are admitted. */
bool status_open(const char *source, bool compares);
void status_admit_others(void);

void status_count_kernel(void);

/* Copies the session's other counts. Returns false if it has failed. */
bool status_update(tmpc_session *session, int64_t first_work_us, int64_t last_work_us);

/* ---- leaving.c ---- */

/* Runs this at `exit` or `_exit`, on another thread. */
void shim_at_exit(shim_function function);

/* ---- symbols.c ---- */

/* The definition that `caller` would reach if we were not preloaded, or NULL. */
shim_function shim_find(const char *name, const void *caller);

bool shim_is_in_library(const void *address, const char *part_of_name);

/* Keeps this function's library loaded, whatever the program closes. */
void shim_keep_loaded(shim_function function);

/* ---- Between the hooks, so that llama.cpp on OpenCL counts nothing twice ---- */

bool ggml_hook_is_present(void);
bool ggml_hook_times_kernels(void); /* just now, on this thread */
bool opencl_hook_saw_kernels(void);

/* Reports the launches that have finished. */
void launches_collect(void);

#endif
