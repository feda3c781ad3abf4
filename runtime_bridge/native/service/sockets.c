/* The service's socket and its connections, and `tmpc-launch status`. */
#include "daemon.h"

#include <errno.h>
#include <grp.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "client.h"

#ifdef __ANDROID__
#define SOCKET "/data/local/tmp/tmpc.sock"
#else
#define SOCKET "/run/tmpc.sock"
#endif
#define GROUP "tmpc"
#define FRESH_S 0.02 /* a status waits this long for the clocks to be read */
#define STATUS_BYTES (1 << 18)
#define PATIENCE_MS 5000

const char *socket_path(const char *given)
{
    const char *chosen = given ? given : getenv("TMPC_SERVICE");
    return chosen && *chosen ? chosen : SOCKET;
}

/* ---- Listening ---- */

/* -1 if there is none. */
static gid_t group_named(const char *name)
{
    char *end;
    unsigned long number = strtoul(name, &end, 10);
    if (*name >= '0' && *name <= '9' && !*end && number == (gid_t)number) return (gid_t)number;
    const struct group *found = getgrnam(name);
    return found ? found->gr_gid : (gid_t)-1;
}

/* Returns NULL, or why the path cannot be had. A dead service's socket is removed. */
static const char *clear_path(const char *path)
{
    struct stat file;
    tmpc_handle probe = {0};
    if (lstat(path, &file)) return NULL;
    if (!S_ISSOCK(file.st_mode)) return "it exists, and is not a socket";
    int code = tmpc_client_connect(&probe, path);
    tmpc_handle_close(&probe);
    if (code == ECONNREFUSED) return unlink(path) ? strerror(errno) : NULL;
    return code == EACCES ? strerror(code) : "another service is listening there";
}

/* The kernel keeps out whoever may not write to the socket. Nobody can connect before `listen`. */
int socket_listen(const char *path, const char *group, char *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    gid_t gid = group || geteuid() == 0 ? group_named(group ? group : GROUP) : (gid_t)-1;
    if (group && gid == (gid_t)-1)
        return tmpc_say(error, "--group %s: there is no such group", group), -1;
    const char *cause = strlen(path) < sizeof address.sun_path
                            ? clear_path(strcpy(address.sun_path, path))
                            : "a socket's path may have at most 107 bytes";
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    mode_t mask = umask(gid == (gid_t)-1 ? 0177 : 0117);
    if (!cause && bind(fd, (struct sockaddr *)&address, sizeof address)) cause = strerror(errno);
    else if (!cause && (lchown(path, (uid_t)-1, gid) || listen(fd, SOMAXCONN))) {
        cause = formatted("it cannot be given to the group: %s", strerror(errno));
        unlink(path);
    }
    umask(mask);
    if (!cause && gid == (gid_t)-1 && geteuid() == 0)
        note("there is no group " GROUP ", so only root may connect; --group names another");
    if (!cause) return fd;
    tmpc_node_close(&fd);
    return tmpc_say(error, "--socket %s: cannot be served: %s", path, cause), -1;
}

/* ---- Connections ---- */

static struct {
    int fd;
    double answer_s; /* when its status is due, or 0 */
} connections[MAX_CLIENTS];

static void admit(daemon_state *d, int listener)
{
    char path[64], program[TMPC_NODE_BYTES];
    struct ucred peer;
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC), place = -1;
    if (!getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer})) {
        snprintf(path, sizeof path, "/proc/%ld/comm", (long)peer.pid);
        if (tmpc_path_read(path, program)) strcpy(program, "unknown");
        place = service_admit(&d->core, peer.pid, peer.uid, program, tmpc_now_s());
    }
    if (place < 0) {
        tmpc_node_close(&fd);
        return;
    }
    tmpc_node_close(&connections[place].fd);
    connections[place].fd = fd;
    connections[place].answer_s = 0.0;
}

static void hang_up(daemon_state *d, int place)
{
    tmpc_node_close(&connections[place].fd);
    connections[place].answer_s = 0.0;
    service_dismiss(&d->core, place, tmpc_now_s());
}

static void answer(daemon_state *d, int place)
{
    char *text = NULL;
    size_t size = 0;
    clock_status clocks[TMPC_MAX_CLOCKS];
    for (int clock = 0; clock < d->core.clock_count; clock++) {
        const tmpc_plan *rows = tmpc_plan_clock(d->target.plan, clock);
        clocks[clock] = (clock_status){tmpc_plan_text(rows, "clock.name", d->design.names[clock]),
                                       device_hz(&d->target, clock, d->levels[clock])};
    }
    FILE *file = open_memstream(&text, &size);
    if (file) service_write_status(&d->core, clocks, tmpc_now_s(), file);
    if (file && !fclose(file)) send(connections[place].fd, text, size, MSG_NOSIGNAL);
    free(text);
    hang_up(d, place);
}

static void receive(daemon_state *d, int place)
{
    char bytes[sizeof(wire_message) + 1]; /* so that a longer message shows */
    ssize_t size = recv(connections[place].fd, bytes, sizeof bytes, 0);
    if (size < 0 && errno == EAGAIN) return;
    double now_s = tmpc_now_s();
    verdict next =
        size > 0 ? service_receive(&d->core, place, bytes, (size_t)size, now_s) : HANG_UP;
    if (next == HANG_UP) hang_up(d, place);
    if (next != ANSWER_STATUS) return;
    tmpc_writers_check(&d->writers);
    connections[place].answer_s = now_s + FRESH_S;
}

/* Lists the connections that may be read now. Returns how long until another may, or -1. */
static int list_readable(daemon_state *d, struct pollfd *polled)
{
    double now_s = tmpc_now_s(), due_s = INFINITY;
    for (int place = 0; place < MAX_CLIENTS; place++) {
        if (connections[place].answer_s && now_s >= connections[place].answer_s) answer(d, place);
        double from_s = fmax(connections[place].answer_s, d->core.clients[place].paid_s);
        bool waits = connections[place].fd >= 0 && from_s > now_s;
        polled[place] = (struct pollfd){waits ? -1 : connections[place].fd, POLLIN, 0};
        if (waits) due_s = fmin(due_s, from_s);
    }
    return isfinite(due_s) ? (int)ceil(1e3 * (due_s - now_s)) : -1;
}

/* Each round takes one message from each client, so none can keep the others waiting. */
int socket_serve(daemon_state *d, int listener, int signals)
{
    struct pollfd polled[MAX_CLIENTS + 2] = {[MAX_CLIENTS] = {listener, POLLIN, 0},
                                             [MAX_CLIENTS + 1] = {signals, POLLIN, 0}};
    struct signalfd_siginfo caught;
    for (int place = 0; place < MAX_CLIENTS; place++)
        if (!d->core.clients[place].is_connected) connections[place].fd = -1;
    for (;;) {
        int timeout_ms = list_readable(d, polled);
        daemon_pass_levels_on(d);
        pthread_mutex_unlock(&d->lock);
        int ready = poll(polled, MAX_CLIENTS + 2, timeout_ms);
        pthread_mutex_lock(&d->lock);
        if (ready <= 0) continue;
        for (int place = 0; place < MAX_CLIENTS; place++)
            if (polled[place].revents) receive(d, place);
        if (polled[MAX_CLIENTS].revents) admit(d, listener);
        if (polled[MAX_CLIENTS + 1].revents && read(signals, &caught, sizeof caught) > 0)
            return (int)caught.ssi_signo;
    }
}

/* ---- Asking ---- */

int command_status(const options *given)
{
    static char text[STATUS_BYTES];
    static tmpc_handle handle;
    const char *path = socket_path(given->socket);
    wire_header request = {WIRE_MAGIC, WIRE_VERSION, WIRE_STATUS};
    int code = tmpc_client_connect(&handle, path);
    if (code) quit("%s: no service can be reached there: %s", path, strerror(code));
    struct pollfd service = {tmpc_handle_fd(&handle), POLLIN, 0};
    ssize_t size = 0;
    if (send(service.fd, &request, sizeof request, MSG_NOSIGNAL) > 0 &&
        poll(&service, 1, PATIENCE_MS) > 0)
        size = recv(service.fd, text, sizeof text, 0);
    if (size <= 0) quit("%s: the service does not answer", path);
    return fwrite(text, (size_t)size, 1, stdout) ? 0 : STATUS_FAILED;
}
