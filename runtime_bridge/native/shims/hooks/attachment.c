/* The process's one session, opened when work begins. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "plan.h"
#include "shim.h"

#define STATUS_PERIOD_S 0.1 /* between tokens */
#define NAMED_IDS 16384

static struct {
    const char *path, *trace; /* `path` is NULL if there is no plan */
    bool governs_cpu, governs_accelerator;
    tmpc_hooks hooks;
    bool finish_ends_token, compares;
} plan;

static pthread_once_t plan_once = PTHREAD_ONCE_INIT, session_once = PTHREAD_ONCE_INIT;
static tmpc_session *session;
static __thread tmpc_session_options first_options; /* of the thread that opens the session */
static bool failed;
static int64_t first_work_us, last_work_us, updated_us;
static uint64_t named[NAMED_IDS], spent_ns;

static void note_clocks(const tmpc_plan *rows)
{
    for (int index = 0; index < TMPC_MAX_CLOCKS; index++) {
        const tmpc_plan *clock = tmpc_plan_clock(rows, index);
        const char *kind = clock ? tmpc_plan_text(clock, "clock.kind", "") : "";
        plan.governs_cpu |= !strcmp(kind, "cpu");
        plan.governs_accelerator |= !strcmp(kind, "gpu") || !strcmp(kind, "npu");
    }
}

static void read_plan(void)
{
    const char *path = getenv("TMPC_PLAN");
    if (!path || !*path) return;
    plan.path = strdup(path);
    char error[TMPC_MESSAGE_BYTES];
    static tmpc_plan *rows; /* if it cannot be read, the session says so */
    if (!(rows = tmpc_plan_read(path, error))) return;
    plan.hooks = tmpc_plan_hooks(rows);
    plan.finish_ends_token = !strcmp(tmpc_plan_text(rows, "opencl.token_end", ""), "finish");
    plan.compares = tmpc_plan_number(rows, "compare", 0.0) == 1.0;
    plan.trace = tmpc_plan_text(rows, "trace", NULL);
    if (!tmpc_plan_is_shadow(rows)) note_clocks(rows);
}

tmpc_hooks shim_hooks(void)
{
    pthread_once(&plan_once, read_plan);
    return LOAD(failed) ? TMPC_HOOK_TOKENS : plan.hooks;
}

bool shim_finish_ends_token(void) { return plan.finish_ends_token; }

bool shim_has_plan(void)
{
    pthread_once(&plan_once, read_plan);
    return plan.path;
}

void shim_check_processor(bool is_offloaded)
{
    static bool has_warned;
    if (plan.governs_cpu == plan.governs_accelerator || is_offloaded == plan.governs_accelerator)
        return;
    if (SWAP(has_warned, true)) return;
    fputs(is_offloaded ? "tmpc: this model runs on an accelerator, but the clock that is governed "
                         "is the CPU's, so expect little or no saving; add the accelerator's with "
                         "`tmpc probe --clock`\n"
                       : "tmpc: this model runs on the CPU, but the clock that is governed is an "
                         "accelerator's, so expect little or no saving; offload it with -ngl, or "
                         "run `tmpc probe --clock cpu --clock memory`\n",
          stderr);
}

tmpc_session *shim_session(void) { return __atomic_load_n(&session, __ATOMIC_ACQUIRE); }

static int64_t now_us(void) { return (int64_t)(1e6 * tmpc_now_s()); }

static void update_status(void)
{
    if (!status_update(shim_session(), first_work_us, LOAD(last_work_us))) STORE(failed, true);
}

/* Moves an older trace aside, unless another session is still writing it. */
static bool set_trace_aside(char older[PATH_MAX + 16])
{
    struct stat file;
    if (!plan.trace || lstat(plan.trace, &file) || !S_ISREG(file.st_mode)) return false;
    snprintf(older, PATH_MAX + 16, "%s.%d.old", plan.trace, (int)getpid());
    int fd = open(plan.trace, O_RDONLY | O_CLOEXEC);
    bool is_in_use = flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
    bool moved = !is_in_use && rename(plan.trace, older) == 0;
    close(fd);
    return moved;
}

/* The first process of a run replaces an older trace, but only if its own session opens. */
static tmpc_session *open_session(bool is_first)
{
    char older[PATH_MAX + 16], error[TMPC_MESSAGE_BYTES];
    bool moved = is_first && set_trace_aside(older);
    tmpc_plan *rows = tmpc_plan_read(plan.path, error);
    if (rows) tmpc_plan_drop(rows, "counter.gate"); /* the GPU is at work; the launcher opens it */
    tmpc_session *opened = tmpc_session_adopt_plan(rows, error, &first_options);
    tmpc_session_stats stats = {.size = sizeof stats};
    tmpc_session_read_stats(opened, &stats);
    if (moved && opened && !stats.failure[0]) unlink(older);
    else if (moved) rename(older, plan.trace);
    return opened;
}

static void detach(void)
{
    launches_collect();
    tmpc_session_stop(shim_session());
    update_status();
}

static void forget_in_child(void)
{
    session = NULL;
    plan.path = NULL;
    plan.hooks = TMPC_HOOK_TOKENS;
}

static void attach(void)
{
    tmpc_session *opened = open_session(status_open(first_options.source, plan.compares));
    status_admit_others();
    first_work_us = last_work_us = now_us();
    __atomic_store_n(&session, opened, __ATOMIC_RELEASE);
    update_status();
    pthread_atfork(NULL, NULL, forget_in_child);
    shim_at_exit(detach);
}

tmpc_session *shim_attach(const char *source, const char *model)
{
    if (!shim_has_plan()) return NULL;
    if (shim_session()) return shim_session();
    first_options = (tmpc_session_options){.size = sizeof first_options, .source = source};
    if (model && *model) first_options.model = model;
    pthread_once(&session_once, attach);
    return shim_session();
}

void shim_name(uint64_t kernel_id, const char *name)
{
    /* Two places for each id, so that a pair which collides is not named at every launch. */
    uint64_t *first = &named[kernel_id % NAMED_IDS],
             *second = &named[(kernel_id >> 32) % NAMED_IDS];
    if (LOAD(*first) == kernel_id || LOAD(*second) == kernel_id) return;
    STORE(*(LOAD(*first) ? second : first), kernel_id);
    tmpc_session_name(shim_session(), kernel_id, name);
}

void shim_count_kernel(void)
{
    if (!LOAD(failed)) status_count_kernel();
}

void shim_spend(double seconds)
{
    if (seconds > 0.0) ADD(spent_ns, (uint64_t)(1e9 * seconds));
}

static void report(double period_s)
{
    if (!shim_session()) return;
    tmpc_session_charge(shim_session(), 1e-9 * (double)SWAP(spent_ns, 0));
    int64_t began_us = now_us();
    STORE(last_work_us, began_us);
    if (began_us - LOAD(updated_us) < 1e6 * period_s) return;
    STORE(updated_us, began_us);
    update_status();
    shim_spend(1e-6 * (double)(now_us() - began_us));
}

void shim_report(void) { report(STATUS_PERIOD_S); }

void shim_report_now(void) { report(0.0); }

void shim_fail(const char *message)
{
    tmpc_session_fail(shim_session(), message);
    report(0.0);
}
