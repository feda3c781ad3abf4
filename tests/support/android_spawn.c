/* For LD_PRELOAD: posix_spawnp by the rules of Android's C library (libc/bionic/spawn.cpp). With
 * file actions or flags it really forks, and so runs fork handlers, unless POSIX_SPAWN_USEVFORK is
 * set. A failure in the child shows only as the exit status 127. Only dup2 actions are kept, and
 * in one list for all threads, as a preloaded wrapper may keep them. */
#define _GNU_SOURCE
#include <errno.h>
#include <spawn.h>
#include <unistd.h>

#define MAX_COPIES 7

static int count, sources[MAX_COPIES], targets[MAX_COPIES];

int posix_spawn_file_actions_init(posix_spawn_file_actions_t *actions)
{
    (void)actions;
    return count = 0;
}

int posix_spawn_file_actions_destroy(posix_spawn_file_actions_t *actions)
{
    return posix_spawn_file_actions_init(actions);
}

int posix_spawn_file_actions_adddup2(posix_spawn_file_actions_t *actions, int from, int to)
{
    (void)actions;
    if (from < 0 || to < 0) return EBADF;
    if (count == MAX_COPIES) return ENOMEM;
    sources[count] = from;
    targets[count++] = to;
    return 0;
}

int posix_spawnp(pid_t *child, const char *program, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const words[], char *const settings[])
{
    short flags = 0;
    if (attributes) posix_spawnattr_getflags(attributes, &flags);
    pid_t made = flags & POSIX_SPAWN_USEVFORK || (!actions && !flags) ? vfork() : fork();
    if (made) return (*child = made) < 0 ? errno : 0;
    for (int i = 0; actions && i < count; i++)
        if (dup2(sources[i], targets[i]) < 0) _exit(127);
    execvpe(program, words, settings);
    _exit(127);
}
