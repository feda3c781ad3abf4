#include "hardware/nodes.h"

#include "store.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MODEL_NAME "%" PRIu32 "-%016" PRIx64 ".learned"
#define PARTIAL "saving.partial"
#define LONGEST_SAVE_PERIOD_S 60.0

bool save_is_due(save_schedule *schedule, double now_s)
{
    if (!schedule->has_changed || now_s < schedule->due_s) return false;
    double period_s = fmin(fmax(1.5 * schedule->period_s, 0.5), LONGEST_SAVE_PERIOD_S);
    *schedule = (save_schedule){false, now_s + period_s, period_s};
    return true;
}

void note(const char *format, ...)
{
    char line[2 * TMPC_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "tmpc: %s\n", line);
}

static uint64_t hash_of_clocks(const tmpc_config *design)
{
    uint64_t hash = 0;
    for (int clock = 0; clock < design_clock_count(design); clock++) {
        tmpc_further_clock ladder = design_clock(design, clock);
        hash = tmpc_hash(hash, ladder.frequencies_hz, ladder.level_count * sizeof(double));
    }
    return hash;
}

const char *store_open(store *s, const char *path, const tmpc_config *design, char *error)
{
    const char *cause = NULL;
    *s = (store){path, -1, hash_of_clocks(design), false};
    if ((mkdir(path, 0700) && errno != EEXIST) ||
        (s->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        faccessat(s->folder, ".", W_OK, 0))
        cause = strerror(errno);
    else if (flock(s->folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        cause = "another service uses it";
    if (!cause) return NULL;
    tmpc_node_close(&s->folder);
    return tmpc_say(error, "--state-dir %s: cannot hold what is learned: %s", path, cause);
}

void store_name_model(const store *s, char name[STORE_NAME_BYTES], uint32_t uid, uint64_t key)
{
    snprintf(name, STORE_NAME_BYTES, MODEL_NAME, uid, key ^ s->device);
}

void store_name_evidence(const store *s, char name[STORE_NAME_BYTES])
{
    snprintf(name, STORE_NAME_BYTES, "%016" PRIx64 ".evidence", s->device);
}

typedef struct {
    int count;
    double saved_s;
    char name[STORE_NAME_BYTES];
} oldest_file;

static void compare_age(oldest_file *oldest, const char *name, const struct stat *file)
{
    double saved_s = (double)file->st_mtim.tv_sec + 1e-9 * (double)file->st_mtim.tv_nsec;
    if (oldest->count++ && saved_s >= oldest->saved_s) return;
    oldest->saved_s = saved_s;
    strcpy(oldest->name, name);
}

static bool is_model(const char *name, uint32_t *uid)
{
    char ours[STORE_NAME_BYTES], *rest;
    *uid = (uint32_t)strtoul(name, &rest, 10);
    uint64_t key = strtoull(rest + (*rest == '-'), NULL, 16);
    snprintf(ours, sizeof ours, MODEL_NAME, *uid, key);
    return !strcmp(ours, name);
}

/* The new file is spared by name, since a board with no battery may boot in 1970. */
static void prune(const store *s, const char *newest)
{
    oldest_file of_user = {0}, of_all = {0};
    struct stat file;
    uint32_t uid, owner;
    DIR *listing = is_model(newest, &uid) ? opendir(s->path) : NULL;
    if (!listing) return;
    for (const struct dirent *each; (each = readdir(listing));) {
        const char *name = each->d_name;
        if (!is_model(name, &owner) || !strcmp(name, newest) || fstatat(s->folder, name, &file, 0))
            continue;
        compare_age(&of_all, name, &file);
        if (owner == uid) compare_age(&of_user, name, &file);
    }
    closedir(listing);
    if (of_user.count >= MAX_FILES_OF_USER) unlinkat(s->folder, of_user.name, 0);
    else if (of_all.count >= MAX_FILES) unlinkat(s->folder, of_all.name, 0);
}

/* A sync would hold up every client. What a power cut leaves fails its checksum, and is dropped. */
static int replace(const store *s, const char *name, const void *bytes, size_t size)
{
    unlinkat(s->folder, PARTIAL, 0);
    int fd = openat(s->folder, PARTIAL, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) return errno;
    ssize_t written = write(fd, bytes, size);
    int code = written < 0 ? errno : (size_t)written < size ? ENOSPC : 0;
    if (close(fd) && !code) code = errno;
    if (!code && renameat(s->folder, PARTIAL, s->folder, name)) code = errno;
    if (code) unlinkat(s->folder, PARTIAL, 0);
    return code;
}

bool store_write(store *s, const char *name, const void *bytes, size_t size)
{
    bool is_new = faccessat(s->folder, name, F_OK, 0);
    int code = replace(s, name, bytes, size);
    if (is_new && !code) prune(s, name);
    if (code && !s->is_failing) note("%s/%s: cannot be saved: %s", s->path, name, strerror(code));
    s->is_failing = code;
    return !code;
}

size_t store_read(const store *s, const char *name, void *bytes, size_t room)
{
    size_t size = 0;
    int code = read_whole(s->folder, name, bytes, room, &size);
    if (!size && code != ENOENT) store_drop(s, name, code ? strerror(code) : "it is empty");
    return size;
}

void store_drop(const store *s, const char *name, const char *cause)
{
    if (!cause) return;
    note("%s/%s: is dropped, and will be learned again: %s", s->path, name, cause);
    unlinkat(s->folder, name, 0);
}

int read_whole(int folder, const char *path, void *bytes, size_t room, size_t *size)
{
    int fd = openat(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0) return errno;
    ssize_t count = read(fd, bytes, room);
    int code = count < 0 ? errno : read(fd, &(char){0}, 1) > 0 ? EFBIG : 0;
    close(fd);
    if (!code) *size = (size_t)count;
    return code;
}
