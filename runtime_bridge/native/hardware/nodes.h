/* Device nodes and descriptors. Include it first: it chooses the C library's features.
 * A function with an `error` buffer returns NULL, or that buffer with a message in it. */
#ifndef TMPC_NODES_H
#define TMPC_NODES_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <stdbool.h>

#include "handles.h"
#include "plan.h"

#define TMPC_NODE_BYTES 128
#define TMPC_PAGE_BYTES 4096 /* the most that a sysfs node holds */
#define TMPC_OUT_OF_MEMORY "out of memory"

const char *tmpc_say(char *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* "PATH: cannot be VERB: CAUSE; REMEDY", for an errno. */
const char *tmpc_node_error(char *error, const char *path, const char *verb, int code);

/* These return 0 or an errno. Text is read without its trailing space, and written as a line. */
int tmpc_node_read(int fd, char text[TMPC_NODE_BYTES]);
int tmpc_node_write(int fd, const char *text);
int tmpc_path_read(const char *path, char text[TMPC_NODE_BYTES]);
int tmpc_path_write(const char *path, const char *text);

/* The same, byte for byte. */
int tmpc_path_read_exact(const char *path, char text[TMPC_NODE_BYTES]);
int tmpc_path_write_exact(const char *path, const char *text);

/* Cuts off trailing space. ENODATA if nothing is left. */
int tmpc_node_trim(char *text);

/* Never blocks and never creates. -1 with errno set on failure. */
int tmpc_node_open(const char *path, int access);

/* The same for reading. A plan may outlast a boot, but the N of `hwmon/hwmonN` does not. */
int tmpc_sensor_open(const char *path);
void tmpc_node_close(int *fd);

/* Whether it is a file that stands in for a node, with no driver behind it. */
bool tmpc_node_is_plain(int fd);

/* NaN unless the text is a whole number. */
double tmpc_node_number(const char *text);

#endif
