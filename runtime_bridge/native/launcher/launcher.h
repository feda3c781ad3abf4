/* tmpc-launch: runs a command under the shims or at one setting, and times and restores clocks. It
 * needs no Python, and `tmpc` calls it too. Its --help lists the commands. */
#ifndef TMPC_LAUNCHER_H
#define TMPC_LAUNCHER_H

#include "hardware/guard.h"

#include <signal.h>
#include <stdio.h>
#include <sys/types.h>

#define MAX_PRELOADS 8

enum { STATUS_FAILED = 125, STATUS_NOT_RUNNABLE = 126, STATUS_NOT_FOUND = 127 }; /* as env(1) */

typedef struct {
    const char *plan, *status, *report;
    const char *socket, *state_dir, *group, *settings;
    const char *preloads[MAX_PRELOADS];
    int preload_count, repeats;
    double hz[TMPC_MAX_CLOCKS]; /* 0 leaves a clock alone */
    bool is_json, uses_proxy, skips_check, skips_comparison;
    char *own_name, **command; /* both point into main's arguments */
} options;

/* ---- output.c ---- */

/* These two end the launcher. Nothing may be pinned. */
void finish(int status) __attribute__((noreturn));
void quit(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
void complain(const char *message);

/* Sends both to a file, in place of the standard error that the command shares. */
void divert_messages(const char *path);

/* The result is never freed. */
char *formatted(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* NULL and NaN are null. */
void json_text(FILE *file, const char *text);
void json_number(FILE *file, double number);

/* ---- device.c ---- */

typedef struct {
    tmpc_plan *plan;
    tmpc_device hardware;
} device;

void device_read_plan(device *target, const options *given);
void device_open(device *target);
void device_close(device *target);

/* If there is a failure, gives the hardware back and quits. */
void device_check(device *target, const char *failure);

int32_t device_level(device *target, int clock);

/* NaN for a level that the clock does not have. */
double device_hz(const device *target, int clock, int32_t level);

/* NaN if there is no reading. */
double device_watts(device *target);

/* Around the members of a command's one JSON object. The first gives the hardware back, and the
 * second returns the exit status. */
void device_begin_answer(device *target);
int device_end_answer(device *target);

/* ---- child.c ---- */

typedef struct {
    bool has_run;
    int status; /* for us to exit with: the command's, or 128 plus its signal */
    int signal; /* that killed it, or 0 */
    double end_s;
} ending;

/* Runs `given->command` and passes signals on. `on_period` is called each `period_s` meanwhile. */
ending run_child(const options *given, char **settings, double period_s,
                 void (*on_period)(void *context), void *context);

/* ---- witness.c ---- */

typedef struct {
    pid_t process;
    int socket;
    double echo_until_s[NSIG];
} witness;

/* Block the signals first. If it cannot be started, it sees nothing. */
void witness_start(witness *w, const options *given);

/* An echo is our parent passing on its own copy of one that was sent to all. */
typedef enum { SENT_TO_US, SENT_TO_ALL, ECHOED } signal_route;
signal_route witness_route(witness *w, int number);
void witness_stop(witness *w);

/* ---- scratch.c ---- */

/* The dynamic linker's lists have no quoting. No scratch path splits one. */
bool splits_a_list(const char *path);

/* Each returns a path, or quits. */
const char *scratch_folder(void);
const char *scratch_file(const char *text, mode_t mode);
const char *scratch_link(const char *target, const char *name);
void scratch_remove(void);

/* ---- trace.c ---- */

/* Quits if another run has the plan's trace. Otherwise it is ours until we exit. */
void trace_claim(const tmpc_plan *plan);

/* ---- shims.c ---- */

/* NAME=VALUE for each variable that attaches the shims, and then NULL. */
char **shim_settings(const options *given, const char *plan, const char *status);

/* The path of a plan under which the shims only count tokens. */
const char *shim_counting_plan(const tmpc_plan *plan);

/* ---- shim_status.c ---- */

typedef struct {
    const char *path; /* where the shims report */
    FILE *copy;       /* `--status`, or NULL */
} shim_status;

shim_status shim_status_create(const options *given);

/* Fills the copy, or else prints what the shims saw. */
void shim_status_finish(const shim_status *status);

/* ---- report.c ---- */

typedef struct {
    device *target;
    const char *path, *partial;
    FILE *file; /* NULL if no report was asked for */
    size_t samples;
    uint64_t seen[TMPC_MAX_CLOCKS][TMPC_MAX_LEVELS]; /* read-backs of each level */
    FILE *watts;                                     /* in memory, since the samples come first */
    char *watts_text;
    size_t watts_size, readings;
} report;

void report_open(report *out, const char *path, device *target);
void report_sample(void *out);

/* `held` is NULL, or each clock's level or -1. False, after a message, if it was not written.
 * A command that never ran has no report. */
bool report_close(report *out, double start_s, const ending *end, const int32_t *held);

/* ---- The commands. Each returns an exit status. ---- */

int command_run(const options *given);
int command_hold(const options *given);
int command_serve(const options *given); /* these two are in service/ */
int command_status(const options *given);
int command_check(const options *given);
int command_time_switch(const options *given);
int command_time_counter(const options *given);
int command_restore(const options *given);
int command_watch(const char *key);

#endif
