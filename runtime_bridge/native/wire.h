/* What a client sends to the service, on a Unix socket of type SOCK_SEQPACKET. Each message is a
 * header and a body, in little-endian order. */
#ifndef TMPC_WIRE_H
#define TMPC_WIRE_H

#include <stdint.h>

#define WIRE_MAGIC {'t', 'm', 'p', 'c'}
#define WIRE_VERSION 1
#define WIRE_NAME_BYTES 128
#define WIRE_MOST_RECORDS 64
#define WIRE_MOST_GENERATED 4096 /* by one step */
#define WIRE_ALIVE_S 0.5         /* while it works, a client is never silent for longer */

typedef enum {
    WIRE_HELLO = 1, /* first, and once; the body is the model's name, which may be empty */
    WIRE_EVENTS,    /* the body is records; with none, it only says that the client is alive */
    WIRE_STATUS     /* no body; the answer is one JSON object, and then the service hangs up */
} wire_message_kind;

typedef struct {
    char magic[4];
    uint16_t version, kind;
} wire_header;

typedef enum {
    WIRE_REQUEST_START = 1,
    WIRE_PREFILL_START, /* tokens, context, model */
    WIRE_DECODE_START,  /* tokens, context, model */
    WIRE_STEP_END,      /* generated */
    WIRE_TOKEN_END,
    WIRE_REQUEST_END
} wire_record_kind;

typedef struct {
    uint32_t kind;
    int32_t generated;
    double time_s; /* of CLOCK_MONOTONIC */
    double tokens, context;
    double cost_s; /* of reporting, since the last record */
    uint64_t model;
} wire_record;

typedef struct {
    wire_header header;
    union {
        char name[WIRE_NAME_BYTES];
        wire_record records[WIRE_MOST_RECORDS];
    } body;
} wire_message;

#endif
