/* All that the governor is told. An event carries its own time and no pointer, so it means the same
 * after a queue or a socket. */
#ifndef TMPC_EVENT_H
#define TMPC_EVENT_H

#include <stdbool.h>
#include <stdint.h>

#define NO_LEVEL (-1)

/* Each comment names the fields that its kind uses, besides `time_s`. */
typedef enum {
    /* From the program. `instructions` is read wherever a running kernel starts or may end. */
    EVENT_REQUEST_START,
    EVENT_KERNEL_START,     /* kernel_id */
    EVENT_KERNEL_SUBMITTED, /* kernel_id */
    EVENT_KERNEL_END,
    EVENT_KERNEL_DROPPED, /* the launch of the one that has just started was refused */
    EVENT_KERNEL_TIMES,   /* kernel_id, start_s, end_s */
    EVENT_STEP_START,     /* phase, tokens, context, model */
    EVENT_STEP_END,       /* generated; from the governor, its start's fields and start_s instead */
    EVENT_TOKEN_END,
    EVENT_REQUEST_END,
    EVENT_CHARGE, /* cost_s */

    /* From the device. */
    EVENT_LEVEL_READ,    /* clock, level */
    EVENT_LEVEL_ASSUMED, /* clock, level, of a clock that cannot be read */
    EVENT_TEMPERATURE,   /* celsius */
    EVENT_POWER,         /* watts */

    /* From the governor alone. */
    EVENT_LEVEL_WANTED /* clock, level */
} event_kind;

typedef struct {
    event_kind kind;
    int32_t clock, level, phase, generated;
    double time_s;
    uint64_t kernel_id, model;
    double instructions; /* the counter's running total, or NaN */
    double start_s, end_s, tokens, context, cost_s, celsius, watts;
} tmpc_event;

typedef void tmpc_event_handler(void *context, const tmpc_event *event);

/* These two are for the program's events, other than a charge. */
static inline bool begins_work(event_kind kind)
{
    return kind == EVENT_REQUEST_START || kind == EVENT_KERNEL_START ||
           kind == EVENT_KERNEL_SUBMITTED || kind == EVENT_STEP_START || kind == EVENT_TOKEN_END;
}

static inline bool ends_kernel(event_kind kind)
{
    return kind != EVENT_REQUEST_START && kind != EVENT_KERNEL_TIMES;
}

#endif
