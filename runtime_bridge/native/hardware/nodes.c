#include "nodes.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_HWMONS 32

const char *tmpc_say(char *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error, TMPC_MESSAGE_BYTES, format, arguments);
    va_end(arguments);
    return error;
}

static const char *remedy(int code)
{
    switch (code) {
    case EACCES:
    case EPERM:
        return "run as root (on Android, under su), or give your user access to this node";
    case EBADF:
        return TMPC_HANDLE_LOST;
    case EROFS:
        return "mount it read-write, or run outside the container";
    case ENOENT:
    case ENODEV:
    case ENOTDIR:
        return "check that its driver is loaded, and run `tmpc probe` again on this device";
    default:
        return "run `tmpc probe` again on this device, to see what it offers now";
    }
}

const char *tmpc_node_error(char *error, const char *path, const char *verb, int code)
{
    return tmpc_say(error, "%s: cannot be %s: %s; %s", path, verb, strerror(code), remedy(code));
}

int tmpc_node_open(const char *path, int access)
{
    return open(path, access | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

int tmpc_sensor_open(const char *path)
{
    static const char folder[] = "/hwmon/hwmon";
    int fd = tmpc_node_open(path, O_RDONLY);
    const char *number = strstr(path, folder);
    /* The class lists every device's, and not one device's own. */
    if (!number || strstr(path, "/class/hwmon/")) return fd;
    number += strlen(folder);
    for (int other = 0; fd < 0 && errno == ENOENT && other < MAX_HWMONS; other++) {
        char moved[TMPC_MESSAGE_BYTES];
        tmpc_say(moved, "%.*s%d%s", (int)(number - path), path, other,
                 number + strcspn(number, "/"));
        fd = tmpc_node_open(moved, O_RDONLY);
    }
    return fd;
}

void tmpc_node_close(int *fd)
{
    if (*fd >= 0) close(*fd);
    *fd = -1;
}

static int read_exact(int fd, char *text)
{
    ssize_t size = pread(fd, text, TMPC_NODE_BYTES - 1, 0);
    if (size < 0) return errno;
    text[size] = '\0';
    return 0;
}

int tmpc_node_trim(char *text)
{
    size_t size = strlen(text);
    while (size > 0 && isspace((unsigned char)text[size - 1])) size--;
    text[size] = '\0';
    return size > 0 ? 0 : ENODATA;
}

bool tmpc_node_is_plain(int fd)
{
    struct statfs volume;
    return fstatfs(fd, &volume) == 0 && volume.f_type != SYSFS_MAGIC &&
           volume.f_type != DEBUGFS_MAGIC;
}

static int write_exact(int fd, const char *text)
{
    ssize_t written, size = (ssize_t)strlen(text);
    do written = pwrite(fd, text, (size_t)size, 0);
    while (written < 0 && errno == EINTR);
    if (written < 0 && errno == ESPIPE) written = write(fd, text, (size_t)size); /* older debugfs */
    if (written != size) return written < 0 ? errno : EIO;

    /* A plain file that stands in for a node would keep the tail of a longer value. */
    return tmpc_node_is_plain(fd) && ftruncate(fd, size) != 0 && errno != EINVAL ? errno : 0;
}

int tmpc_node_read(int fd, char text[TMPC_NODE_BYTES])
{
    int code = read_exact(fd, text);
    return code ? code : tmpc_node_trim(text);
}

int tmpc_node_write(int fd, const char *text)
{
    char line[TMPC_NODE_BYTES + 1];
    int size = snprintf(line, sizeof line, "%s\n", text);
    return size < (int)sizeof line ? write_exact(fd, line) : EINVAL;
}

int tmpc_path_read_exact(const char *path, char text[TMPC_NODE_BYTES])
{
    int fd = tmpc_node_open(path, O_RDONLY);
    int code = fd < 0 ? errno : read_exact(fd, text);
    tmpc_node_close(&fd);
    return code;
}

int tmpc_path_read(const char *path, char text[TMPC_NODE_BYTES])
{
    int code = tmpc_path_read_exact(path, text);
    return code ? code : tmpc_node_trim(text);
}

static int write_path(const char *path, const char *text, int (*write_to)(int, const char *))
{
    int fd = tmpc_node_open(path, O_WRONLY);
    int code = fd < 0 ? errno : write_to(fd, text);
    tmpc_node_close(&fd);
    return code;
}

int tmpc_path_write(const char *path, const char *text)
{
    return write_path(path, text, tmpc_node_write);
}

int tmpc_path_write_exact(const char *path, const char *text)
{
    return write_path(path, text, write_exact);
}

double tmpc_node_number(const char *text)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    return end == text || *end ? NAN : (double)number;
}
