/* This process's line of TMPC_STATUS, which tells the launcher what the hooks saw. It is mapped, so
 * that the counts are exact after a crash or a kill, and cost no system call. A run that
 * compares itself with the stock governors has a second line, for its findings. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shim.h"

#define STATUS_VERSION 1
#define LINE_BYTES (TMPC_MESSAGE_BYTES + 256)
#define KERNEL_DIGITS 16

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int file = -1;
static char unmapped[2 * LINE_BYTES], *line = unmapped; /* if there is no file */
static size_t head_bytes;                               /* up to the last digit of the kernels */

static void pad(char *text, size_t used)
{
    memset(text + used, ' ', LINE_BYTES - used);
    text[LINE_BYTES - 1] = '\n';
}

bool status_open(const char *source, bool compares)
{
    size_t size = compares ? 2 * LINE_BYTES : LINE_BYTES;
    int head =
        snprintf(unmapped, LINE_BYTES, "%d\t%s\t%0*d", STATUS_VERSION, source, KERNEL_DIGITS, 0);
    pad(unmapped, head_bytes = (size_t)head);
    pad(unmapped + LINE_BYTES, 0);
    const char *path = getenv("TMPC_STATUS");
    if (!path || (file = open(path, O_RDWR | O_CLOEXEC)) < 0) return false;
    flock(file, LOCK_EX);
    off_t end = lseek(file, 0, SEEK_END);
    if (end < 0 || write(file, unmapped, size) != (ssize_t)size) return false;
    size_t within = (size_t)(end % sysconf(_SC_PAGESIZE));
    char *page =
        mmap(NULL, within + size, PROT_READ | PROT_WRITE, MAP_SHARED, file, end - (off_t)within);
    if (page != MAP_FAILED) line = page + within;
    return end == 0;
}

void status_admit_others(void)
{
    if (file < 0) return;
    flock(file, LOCK_UN); /* the mapping would keep the lock */
    close(file);
}

void status_count_kernel(void)
{
    pthread_mutex_lock(&lock);
    char *digit = line + head_bytes - 1;
    while (*digit == '9') *digit-- = '0';
    ++*digit;
    pthread_mutex_unlock(&lock);
}

bool status_update(tmpc_session *session, int64_t first_work_us, int64_t last_work_us)
{
    tmpc_session_stats stats = {.size = sizeof stats};
    char text[LINE_BYTES];
    pthread_mutex_lock(&lock);
    tmpc_session_read_stats(session, &stats);
    for (char *at = stats.failure; (at = strpbrk(at, "\t\r\n"));) *at = ' ';
    int tail = snprintf(text + head_bytes, LINE_BYTES - head_bytes,
                        "\t%" PRIu64 "\t%" PRIu64 "\t%" PRId64 "\t%" PRId64 "\t%" PRId64 "\t%s",
                        stats.tokens, stats.switches, (int64_t)(1e6 * stats.hook_s), first_work_us,
                        last_work_us, stats.failure);
    pad(text, head_bytes + (size_t)tail);
    memcpy(line + head_bytes, text + head_bytes, LINE_BYTES - head_bytes);
    if (stats.findings[0]) {
        pad(text, strlen(strcpy(text, stats.findings)));
        memcpy(line + LINE_BYTES, text, LINE_BYTES);
    }
    pthread_mutex_unlock(&lock);
    return !stats.failure[0];
}
