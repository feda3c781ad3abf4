/* For LD_PRELOAD: hands each write under a fake board's sys/ to its drivers in sysfs_drivers.py,
 * which answer with an errno. They listen on an abstract socket named after the board's folder. */
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* The driver's errno, or -1 if the descriptor is no node. A NULL text only asks that. */
static int store(int fd, const char *text, size_t size)
{
    char link[32], path[PATH_MAX] = "", *node;
    struct stat root;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || !(node = strstr(path, "/sys/"))) return -1;
    *node++ = '\0';
    if (stat(path, &root)) return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = sprintf(address.sun_path + 1, "tmpc-board-%lu", (unsigned long)root.st_ino);
    int drivers = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), code = -1;
    if (!connect(drivers, (void *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length)) {
        char message[2 * PATH_MAX];
        unsigned char answer = 0;
        if (text) {
            length = snprintf(message, sizeof message, "%s\n%.*s", node, (int)size, text);
            send(drivers, message, length, MSG_NOSIGNAL);
            while (recv(drivers, &answer, 1, 0) < 0 && errno == EINTR) continue;
        }
        code = answer;
    }
    close(drivers);
    return code;
}

ssize_t pwrite(int fd, const void *text, size_t size, off_t offset)
{
    int code = store(fd, text, size);
    if (code < 0) return syscall(SYS_pwrite64, fd, text, size, offset);
    return code ? (errno = code, -1) : (ssize_t)size;
}

int ftruncate(int fd, off_t size)
{
    return store(fd, NULL, 0) < 0 ? (int)syscall(SYS_ftruncate, fd, size) : 0;
}

ssize_t pwrite64(int, const void *, size_t, off64_t) __attribute__((alias("pwrite")));
int ftruncate64(int, off64_t) __attribute__((alias("ftruncate")));
