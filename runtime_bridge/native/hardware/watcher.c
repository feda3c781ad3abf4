/* Starts a guard's watcher (launcher/watch.c), and keeps it told of the journal. */
#include "guard.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAM "tmpc-launch"

extern char **environ;

/* Found when the library loads, before the host can leave the folder that a name is relative to. */
static char own_folder[PATH_MAX];

__attribute__((constructor)) static void find_own_folder(void)
{
    Dl_info library;
    bool is_named = dladdr(own_folder, &library) && strchr(library.dli_fname, '/');
    if (realpath(is_named ? library.dli_fname : "/proc/self/exe", own_folder))
        *strrchr(own_folder, '/') = '\0';
}

const char *tmpc_own_folder(void) { return own_folder; }

static const char *find_launcher(char path[PATH_MAX])
{
    static const char *const places[] = {"", "/lib"};
    const char *chosen = getenv("TMPC_LAUNCHER");
    if (chosen && *chosen) return chosen;
    for (size_t i = 0; i < sizeof places / sizeof *places; i++)
        if (snprintf(path, PATH_MAX, "%s%s/" PROGRAM, own_folder, places[i]) < PATH_MAX &&
            access(path, X_OK) == 0)
            return path;
    return PROGRAM;
}

/* Without TMPC_PLAN, preloaded shims do nothing in the watcher. */
static char **watcher_environment(void)
{
    size_t count = 0, kept = 0;
    while (environ && environ[count]) count++;
    char **copy = calloc(count + 1, sizeof *copy);
    for (size_t i = 0; copy && i < count; i++)
        if (strncmp(environ[i], "TMPC_PLAN=", strlen("TMPC_PLAN="))) copy[kept++] = environ[i];
    return copy;
}

/* Given file actions, Android's posix_spawn forks unless it is told not to. A fork would copy the
 * host's page tables, and close the very handles that are to be passed on. */
static int spawn(const char *program, tmpc_guard *guard, const tmpc_handle *socket, pid_t *child)
{
    char *arguments[] = {PROGRAM, "watch", guard->key, NULL};
    const tmpc_handle *passed[] = {socket, &guard->lock, &guard->folder};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int code = posix_spawnattr_init(&attributes);
    if (code) return code;
    if (!(code = posix_spawn_file_actions_init(&actions))) {
        char **environment = watcher_environment();
        code = environment ? posix_spawnattr_setflags(&attributes, POSIX_SPAWN_USEVFORK) : ENOMEM;
        /* No handle has a number as low as these, so none is overwritten before its turn. */
        for (int i = 0; i < 3 && !code; i++)
            code = posix_spawn_file_actions_adddup2(&actions, tmpc_handle_fd(passed[i]),
                                                    WATCHER_SOCKET_FD + i);
        if (!code)
            code = posix_spawnp(child, program, &actions, &attributes, arguments, environment);
        free(environment);
        posix_spawn_file_actions_destroy(&actions);
    }
    posix_spawnattr_destroy(&attributes);
    return code;
}

/* Each clock's thread starts a watcher, and a preloaded posix_spawn may not be thread-safe. */
static pthread_mutex_t spawning = PTHREAD_MUTEX_INITIALIZER;

static void unlock_in_child(void) { pthread_mutex_init(&spawning, NULL); }

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, unlock_in_child);
}

/* Returns 0 or an errno. A watcher that has stopped reading must not hold up the host. */
static int tell(const tmpc_guard *guard, const char *bytes, size_t size)
{
    return send(tmpc_handle_fd(&guard->watcher), bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT) < 0
               ? errno
               : 0;
}

ssize_t tmpc_watcher_receive(int socket, char *bytes, size_t room)
{
    ssize_t size;
    do size = recv(socket, bytes, room, 0);
    while (size < 0 && errno == EINTR);
    return size;
}

static const char *start(tmpc_guard *guard, char *error)
{
    char path[PATH_MAX], answer = 0;
    const char *program = find_launcher(path);
    tmpc_handle far = {0};
    pid_t child = 0;
    tmpc_handle_close(&guard->watcher);
    int code = tmpc_handle_pair(&guard->watcher, &far);
    pthread_mutex_lock(&spawning);
    if (!code) code = spawn(program, guard, &far, &child);
    pthread_mutex_unlock(&spawning);
    tmpc_handle_close(&far);
    while (!code && waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
    bool has_answered =
        !code && tmpc_watcher_receive(tmpc_handle_fd(&guard->watcher), &answer, 1) == 1;
    if (answer == WATCHER_READY) return NULL;
    tmpc_watcher_disarm(guard);
    tmpc_handle_close(&guard->watcher);
    const char *cause = has_answered ? "it is from an older tmpc" : "it did not answer";
    return tmpc_say(error,
                    "%s: cannot be started to restore the clock after a crash: %s; set "
                    "TMPC_LAUNCHER to the path of " PROGRAM,
                    program, code ? strerror(code) : cause);
}

const char *tmpc_watcher_arm(tmpc_guard *guard, char *error)
{
    const tmpc_journal *journal = &guard->journal;
    int code = tell(guard, journal->text, journal->size);
    if (code == EBADF || code == EPIPE || code == ECONNRESET) { /* none yet, or it was killed */
        if (start(guard, error)) return error;
        code = tell(guard, journal->text, journal->size);
    }
    if (!code) return NULL;
    return tmpc_say(error, "%s: its watcher takes no journal: %s", guard->id, strerror(code));
}

void tmpc_watcher_disarm(tmpc_guard *guard) { tell(guard, "", 1); }
