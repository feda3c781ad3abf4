#define _DEFAULT_SOURCE
#include "recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "device.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "traces are little-endian"
#endif

#define MAX_TEXT_BYTES 1024
/* A pipe's reader must not hold up the host for ever. */
#define WAIT_MS 10
#define MOST_WAITS 100

typedef enum {
    RECORD_HEADER = 1,
    RECORD_NAME,
    RECORD_KERNEL,
    RECORD_TOKEN_END,
    RECORD_REQUEST_START,
    RECORD_REQUEST_END,
    RECORD_LEVEL_REQUESTED,
    RECORD_LEVEL_APPLIED,
    RECORD_TEMPERATURE,
    RECORD_CLOCK,
    RECORD_STEP,
    RECORD_POWER,
    RECORD_FURTHER_LEVEL_REQUESTED,
    RECORD_FURTHER_LEVEL_APPLIED
} record_kind;

typedef union {
    uint64_t count;
    int64_t integer;
    double real;
} word;

static void put(recorder *r, const void *bytes, size_t size)
{
    memcpy(r->buffer + r->used, bytes, size);
    r->used += size;
}

/* `text`, which may be NULL, follows the words. */
static void add(recorder *r, record_kind kind, const word *words, size_t count, const char *text)
{
    if (!r->file.is_open) return;
    size_t text_bytes = text ? strnlen(text, MAX_TEXT_BYTES) : 0;
    uint32_t prefix[] = {kind, (uint32_t)(count * sizeof *words + text_bytes)};
    if (r->used + sizeof prefix + prefix[1] > sizeof r->buffer) tmpc_recorder_flush(r);
    put(r, prefix, sizeof prefix);
    put(r, words, count * sizeof *words);
    if (text) put(r, text, text_bytes);
}

static void add_ladder(recorder *r, record_kind kind, tmpc_further_clock clock, const char *text)
{
    word ladder[1 + TMPC_MAX_LEVELS] = {{.count = clock.level_count}};
    for (size_t i = 0; i < clock.level_count; i++) ladder[1 + i].real = clock.frequencies_hz[i];
    add(r, kind, ladder, 1 + clock.level_count, text);
}

static void end(recorder *r, int error)
{
    r->error = error;
    /* A child that has just been forked may still share the lock. */
    flock(tmpc_handle_fd(&r->file), LOCK_UN);
    tmpc_handle_close(&r->file);
}

static int open_for_appending(const char *path)
{
    for (int waits = 0;; waits++) {
        int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0666);
        if (fd >= 0 || errno != ENXIO || waits == MOST_WAITS) return fd;
        poll(NULL, 0, WAIT_MS);
    }
}

void tmpc_recorder_open(recorder *r, const tmpc_session_options *options)
{
    snprintf(r->path, sizeof r->path, "%s", options->trace_path);
    if ((r->error = tmpc_handle_keep(&r->file, open_for_appending(options->trace_path)))) return;
    int fd = tmpc_handle_fd(&r->file);
    if (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) end(r, EBUSY);
    else if (!options->append && ftruncate(fd, 0) && errno != EINVAL) end(r, errno);
    if (!r->file.is_open || lseek(fd, 0, SEEK_END) > 0) return;

    const tmpc_config *config = options->config;
    put(r, "TMPCTRAC\1\0\0\0\0\0\0", 16);
    add_ladder(r, RECORD_HEADER, config ? design_clock(config, 0) : (tmpc_further_clock){0},
               options->source);
    for (int clock = 0; clock < design_clock_count(config); clock++)
        add_ladder(r, RECORD_CLOCK, design_clock(config, clock),
                   options->clock_names ? options->clock_names[clock] : NULL);
    tmpc_recorder_flush(r);
}

void tmpc_recorder_name(recorder *r, uint64_t kernel_id, const char *name)
{
    add(r, RECORD_NAME, &(word){.count = kernel_id}, 1, name);
}

#define ADD(kind, ...)                                                                             \
    add(r, kind, (word[]){__VA_ARGS__}, sizeof((word[]){__VA_ARGS__}) / sizeof(word), NULL)

void tmpc_recorder_add(recorder *r, const tmpc_event *e)
{
    word time = {.real = e->time_s}, start = {.real = e->start_s};
    word level = {.integer = e->level}, clock = {.integer = e->clock};
    event_kind kind = e->kind;
    bool is_request = kind == EVENT_LEVEL_WANTED;
    if (kind == EVENT_KERNEL_TIMES)
        ADD(RECORD_KERNEL, {.count = e->kernel_id}, start, {.real = e->end_s}, level,
            {.real = e->instructions});
    else if (kind == EVENT_STEP_END)
        ADD(RECORD_STEP, start, time, {.integer = e->phase}, {.real = e->tokens},
            {.real = e->context}, {.count = e->model});
    else if (kind == EVENT_TOKEN_END) ADD(RECORD_TOKEN_END, time);
    else if (kind == EVENT_REQUEST_START) ADD(RECORD_REQUEST_START, time);
    else if (kind == EVENT_REQUEST_END) ADD(RECORD_REQUEST_END, time);
    else if (kind == EVENT_TEMPERATURE) ADD(RECORD_TEMPERATURE, time, {.real = e->celsius});
    else if (kind == EVENT_POWER) ADD(RECORD_POWER, time, {.real = e->watts});
    else if (e->clock == 0)
        ADD(is_request ? RECORD_LEVEL_REQUESTED : RECORD_LEVEL_APPLIED, time, level);
    else
        ADD(is_request ? RECORD_FURTHER_LEVEL_REQUESTED : RECORD_FURTHER_LEVEL_APPLIED, time, level,
            clock);
}

/* A closed pipe, or a limit on the size of files, would also send a signal that ends the host. */
static ssize_t write_quietly(int descriptor, const void *bytes, size_t size)
{
    sigset_t fatal, before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    ssize_t written = write(descriptor, bytes, size);
    int error = errno;
    /* A pipe that closes in the middle of a write signals too. */
    if (written != (ssize_t)size) sigtimedwait(&fatal, NULL, &(struct timespec){0, 0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return written;
}

void tmpc_recorder_flush(recorder *r)
{
    for (size_t done = 0, waits = 0; r->file.is_open && done < r->used;) {
        struct pollfd file = {.fd = tmpc_handle_fd(&r->file), .events = POLLOUT};
        ssize_t written = write_quietly(file.fd, r->buffer + done, r->used - done);
        if (written >= 0) done += (size_t)written;
        else if (errno != EINTR && errno != EAGAIN) end(r, errno);
        else if (waits++ == MOST_WAITS) end(r, ETIMEDOUT);
        else poll(&file, 1, WAIT_MS);
    }
    r->used = 0;
}

void tmpc_recorder_close(recorder *r)
{
    tmpc_recorder_flush(r);
    if (r->file.is_open) end(r, 0);
}
