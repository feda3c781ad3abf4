/* The service's core: it turns clients' messages into the level that is wanted for each clock. It
 * has no thread, socket or device, and reads no time, so a test can run a week of it in seconds.
 *
 *     sockets.c --messages--> service.c --> learners.c --> governor.c
 *                              |   ^            +--> store.c
 *                       levels v   | readings, settings
 *                      writer.c   daemon.c                                                      */
#ifndef TMPC_SERVICE_H
#define TMPC_SERVICE_H

#include <stdio.h>

#include "learners.h"
#include "proof.h"
#include "settings.h"

#define MAX_CLIENTS 64
#define MAX_CLIENTS_OF_PROCESS 16
#define MAX_RESTING_LEARNERS 4 /* the others are in the store */
#define EVENTS_PER_S 5000.0    /* from one client, which may also save up for two seconds */
#define SERVICE_TICK_S 0.1

typedef struct {
    bool is_connected, has_greeted;
    long pid;
    char program[WIRE_NAME_BYTES + 1];
    learner_id id;
    learner *learner; /* while it is in a request */
    bool has_stepped; /* in this request */
    bool has_name;    /* for its model, which otherwise goes by the program's */
    uint64_t tokens;
    double heard_s;
    double lateness_s; /* of its latest event */
    double paid_s;     /* when its rate has paid for all that it sent; no more is read till then */
} client;

typedef struct {
    /* For its owner to read. */
    int32_t wanted[TMPC_MAX_CLOCKS]; /* NO_LEVEL leaves a clock to its stock governor */
    client clients[MAX_CLIENTS];

    const tmpc_config *design; /* from the plan */
    tmpc_config config;        /* with the settings */
    bool may_compare, compares, is_on_battery;
    char settings_error[2 * TMPC_MESSAGE_BYTES];
    int clock_count;
    double start_s, noted_s, watts, celsius;
    uint64_t tokens, expelled;
    learner *learners; /* a list, by the start of their latest requests, newest first */
    store store;
    tmpc_proof proof;
    save_schedule saving;
} service;

#define EACH_CLIENT(s, c) for (client *c = (s)->clients; c < (s)->clients + MAX_CLIENTS; c++)
#define EACH_LEARNER(s, l) for (learner *l = (s)->learners; l; l = l->next)

typedef struct {
    const tmpc_config *design; /* it must outlive the service */
    const char *state_dir;
    bool compares;
    uint64_t seed;
} service_options;

/* Returns NULL, or `error`. Closing saves everything. */
const char *service_open(service *s, const service_options *options, double now_s, char *error);
void service_close(service *s, double now_s);

void service_configure(service *s, const settings *chosen, bool is_on_battery);

/* Returns the client's place, or -1. Past either limit, the client that has been idle for longest
 * loses its own, and the caller must hang up on it. */
int service_admit(service *s, long pid, uint32_t uid, const char *program, double now_s);
void service_dismiss(service *s, int place, double now_s);

typedef enum { GO_ON, HANG_UP, ANSWER_STATUS } verdict;
verdict service_receive(service *s, int place, const void *bytes, size_t size, double now_s);

/* A level, a temperature or a power. */
void service_take_reading(service *s, const tmpc_event *reading);

/* While the service is busy it needs a tick, and the sensors' readings, each SERVICE_TICK_S.
 * Otherwise a tick only saves. */
bool service_is_busy(const service *s);
void service_tick(service *s, double now_s);

/* In status.c. A clock's `hz` is NaN if it is not known. */
typedef struct {
    const char *name;
    double hz;
} clock_status;
void service_write_status(service *s, const clock_status *clocks, double now_s, FILE *file);

#endif
