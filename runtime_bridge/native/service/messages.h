/* Reads a client's message. Nothing in it is trusted, and nothing that comes out can do harm. */
#ifndef TMPC_SERVICE_MESSAGES_H
#define TMPC_SERVICE_MESSAGES_H

#include <stddef.h>

#include "event.h"
#include "wire.h"

typedef struct {
    wire_message_kind kind;
    char name[WIRE_NAME_BYTES + 1];
    size_t count;
    tmpc_event events[WIRE_MOST_RECORDS]; /* each with the `cost_s` that came before it */
} message;

/* Returns NULL, or why the bytes are no message. */
const char *message_parse(message *out, const void *bytes, size_t size, double now_s);

/* Copies at most WIRE_NAME_BYTES, with `?` for each byte that is not printable UTF-8. */
void printable_name(char name[WIRE_NAME_BYTES + 1], const char *bytes, size_t size);

#endif
