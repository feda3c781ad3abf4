/* `watch`: the watcher waits on a socket, which the kernel closes however its owner ends. It is a
 * program of its own, since a mere fork would keep a model's gigabytes alive. It shares the owner's
 * lock, so nobody takes the clock between the death and the restoring.
 *
 * Each message from the owner is the journal now in force, or one byte for none. So the watcher
 * needs no file that a cleaner of /tmp could remove. */
#include "launcher.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* Whoever reads the host's output waits until every copy of its pipe is closed. */
static void drop_host_descriptors(void)
{
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < WATCHER_SOCKET_FD; fd++) dup2(null, fd);
    DIR *listing = opendir("/proc/self/fd");
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int fd = atoi(entry->d_name);
        if (fd >= WATCHER_FIRST_FREE_FD && fd != dirfd(listing)) close(fd);
    }
    closedir(listing);
}

int command_watch(const char *key)
{
    char error[TMPC_MESSAGE_BYTES];
    sigset_t all; /* a service manager signals every process, and this one has to go last */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    drop_host_descriptors();
    if (setsid() < 0 || chdir("/") != 0) return EXIT_FAILURE;
    pid_t orphan = fork(); /* so the host has no child to reap, or to wait for */
    if (orphan) return orphan < 0 ? EXIT_FAILURE : EXIT_SUCCESS;

    static char text[TMPC_MAX_JOURNAL_BYTES];
    tmpc_journal held = {.text = text};
    send(WATCHER_SOCKET_FD, &(char){WATCHER_READY}, 1, MSG_NOSIGNAL);
    for (ssize_t size; (size = tmpc_watcher_receive(WATCHER_SOCKET_FD, text, sizeof text)) > 0;)
        held.size = (size_t)size;
    if (held.size == 1) return EXIT_SUCCESS;
    /* The first release sends nothing, and leaves it to the file. */
    if (!held.size)
        return tmpc_journal_recover(WATCHER_FOLDER_FD, key, error) ? EXIT_FAILURE : EXIT_SUCCESS;
    if (tmpc_journal_replay(&held, error))
        return EXIT_FAILURE; /* the file stays for `tmpc restore` */
    tmpc_journal_remove(WATCHER_FOLDER_FD, key);
    return EXIT_SUCCESS;
}
