#define _GNU_SOURCE
#include "client.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "wire.h"

#define BACKLOG 1024       /* records that wait while the socket is full */
#define RETRY_S 0.25       /* between attempts to connect */
#define LONGEST_WORK_S 30. /* after which a step that has not ended was abandoned */

typedef struct {
    tmpc_handle socket;
    char *path, model[WIRE_NAME_BYTES + 1];
    double tried_s, sent_s, cost_s;
    double work_s; /* when the step or request that is under way started, or NaN */
    bool has_steps;
    size_t waiting;
    wire_record backlog[BACKLOG];
} client;

int tmpc_client_connect(tmpc_handle *handle, const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path) return ENAMETOOLONG;
    strcpy(address.sun_path, path);
    int type = SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC;
    int code = tmpc_handle_keep(handle, socket(AF_UNIX, type, 0));
    if (!code && connect(tmpc_handle_fd(handle), (struct sockaddr *)&address, sizeof address))
        code = errno;
    if (code) tmpc_handle_close(handle);
    return code;
}

static void hang_up(client *c)
{
    tmpc_handle_close(&c->socket);
    c->waiting = 0;
}

/* Returns 0 or an errno. A socket that is only full stays open. */
static int transmit(client *c, wire_message_kind kind, const void *body, size_t size, double now_s)
{
    wire_message message;
    message.header = (wire_header){WIRE_MAGIC, WIRE_VERSION, (uint16_t)kind};
    memcpy(&message.body, body, size);
    c->sent_s = now_s;
    int fd = tmpc_handle_fd(&c->socket);
    int code = send(fd, &message, sizeof message.header + size, MSG_NOSIGNAL) < 0 ? errno : 0;
    if (code && code != EAGAIN) hang_up(c);
    return code;
}

static int reach(client *c, double now_s)
{
    c->tried_s = now_s;
    int code = tmpc_client_connect(&c->socket, c->path);
    return code ? code : transmit(c, WIRE_HELLO, c->model, strlen(c->model), now_s);
}

static void flush(client *c, double now_s)
{
    do {
        size_t count = c->waiting < WIRE_MOST_RECORDS ? c->waiting : WIRE_MOST_RECORDS;
        if (transmit(c, WIRE_EVENTS, c->backlog, count * sizeof *c->backlog, now_s)) return;
        c->waiting -= count;
        memmove(c->backlog, c->backlog + count, c->waiting * sizeof *c->backlog);
    } while (c->waiting);
}

/* 0 for a kernel's events: control by kernels cannot wait for a socket. */
static uint32_t kind_of(const tmpc_event *event)
{
    switch (event->kind) {
    case EVENT_REQUEST_START:
        return WIRE_REQUEST_START;
    case EVENT_STEP_START:
        return event->phase == TMPC_PREFILL ? WIRE_PREFILL_START : WIRE_DECODE_START;
    case EVENT_STEP_END:
        return WIRE_STEP_END;
    case EVENT_TOKEN_END:
        return WIRE_TOKEN_END;
    case EVENT_REQUEST_END:
        return WIRE_REQUEST_END;
    default:
        return 0;
    }
}

static void send_event(void *context, const tmpc_event *event)
{
    client *c = context;
    uint32_t kind = kind_of(event);
    if (event->kind == EVENT_CHARGE && c->socket.is_open) c->cost_s += event->cost_s;
    if (!kind) return;
    c->has_steps |= event->kind == EVENT_STEP_START;
    c->work_s = kind < WIRE_STEP_END ? event->time_s : NAN;
    if (!c->socket.is_open) return;
    int32_t generated = event->generated;
    if (generated > WIRE_MOST_GENERATED) generated = WIRE_MOST_GENERATED;
    c->backlog[c->waiting++] = (wire_record){
        kind, generated, event->time_s, event->tokens, event->context, c->cost_s, event->model};
    c->cost_s = 0.0;
    /* The service decides nothing at a step's end, so that goes with the next start or poll. */
    bool can_wait = c->has_steps && (kind == WIRE_STEP_END || kind == WIRE_TOKEN_END);
    int host_errno = errno;
    if (!can_wait || c->waiting >= WIRE_MOST_RECORDS) flush(c, event->time_s);
    if (c->waiting == BACKLOG) hang_up(c); /* so the service sees no stream with a hole in it */
    errno = host_errno;
}

static bool has_been_left(const client *c)
{
    char byte;
    return recv(tmpc_handle_fd(&c->socket), &byte, 1, 0) >= 0 || errno != EAGAIN;
}

static void poll_service(void *context, double now_s)
{
    client *c = context;
    bool is_at_work = now_s - c->work_s < LONGEST_WORK_S;
    if (c->socket.is_open && has_been_left(c)) hang_up(c);
    if (!c->socket.is_open && now_s - c->tried_s >= RETRY_S) reach(c, now_s);
    else if (c->waiting || (c->socket.is_open && is_at_work && now_s - c->sent_s >= WIRE_ALIVE_S))
        flush(c, now_s);
}

static void close_client(void *context)
{
    client *c = context;
    if (c->waiting) flush(c, 0.0);
    hang_up(c);
    free(c->path);
    free(c);
}

int tmpc_client_open(tmpc_sink *sink, const char *path, const char *model)
{
    client *c = calloc(1, sizeof *c);
    if (!c || !(c->path = strdup(path))) return free(c), ENOMEM;
    snprintf(c->model, sizeof c->model, "%s", model ? model : "");
    c->work_s = NAN;
    *sink = (tmpc_sink){c, send_event, poll_service, close_client};
    return reach(c, tmpc_now_s());
}
