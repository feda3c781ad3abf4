/* The service's folder of what it has learned. Its files' names are made of numbers alone. */
#ifndef TMPC_SERVICE_STORE_H
#define TMPC_SERVICE_STORE_H

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "device.h"

#define STORE_NAME_BYTES 48
#define MAX_FILES_OF_USER 32
#define MAX_FILES 256

typedef struct {
    const char *path;
    int folder;
    uint64_t device; /* a hash of the clocks, so that each profile keeps files of its own */
    bool is_failing; /* a full disk is reported once */
} store;

/* What is new changes fastest, so it is saved soonest. Later saves are rare, to spare flash. */
typedef struct {
    bool has_changed;
    double due_s, period_s;
} save_schedule;

/* If so, it counts as saved. At the time INFINITY any change is due. */
bool save_is_due(save_schedule *schedule, double now_s);

/* A line for the service's log. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Makes the folder if need be, and locks it. Returns NULL, or `error`. */
const char *store_open(store *s, const char *path, const tmpc_config *design, char *error);

void store_name_model(const store *s, char name[STORE_NAME_BYTES], uint32_t uid, uint64_t key);
void store_name_evidence(const store *s, char name[STORE_NAME_BYTES]);

/* These note their own failures. A file is replaced whole or not at all. A model beyond its user's
 * limit, or the folder's, takes the place of the one saved longest ago. */
bool store_write(store *s, const char *name, const void *bytes, size_t size);
size_t store_read(const store *s, const char *name, void *bytes, size_t room); /* 0 if none */
void store_drop(const store *s, const char *name, const char *cause); /* unless it is NULL */

/* Returns 0 or an errno. */
int read_whole(int folder, const char *path, void *bytes, size_t room, size_t *size);

#endif
