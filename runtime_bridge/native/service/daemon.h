/* The running service: its core, and the threads that join it to the world, under one lock. The
 * main thread serves the sockets. Another does what is slow or periodic, and each clock has its
 * writer. */
#ifndef TMPC_SERVICE_DAEMON_H
#define TMPC_SERVICE_DAEMON_H

#include "launcher/launcher.h"

#include "service.h"
#include "writer.h"

typedef struct {
    service core;
    device target;
    tmpc_plan_design design;
    tmpc_writers writers;
    int32_t levels[TMPC_MAX_CLOCKS]; /* as last read */
    const char *settings_path;
    settings chosen;
    bool has_settings;

    pthread_mutex_t lock;
    pthread_cond_t wake; /* of the upkeep */
    double settings_due_s;
    bool is_resting, is_stopping, has_noted_power;
    char failure[TMPC_MESSAGE_BYTES];
} daemon_state;

/* ---- daemon.c. It needs `lock`. ---- */

/* Call it after anything that the core was told. */
void daemon_pass_levels_on(daemon_state *d);

/* ---- sockets.c ---- */

/* `given` may be NULL, for the default. */
const char *socket_path(const char *given);

/* Returns a socket that listens, or -1 with the cause in `error`. `group` may be NULL. */
int socket_listen(const char *path, const char *group, char *error);

/* Needs `lock`, and lets go of it while it waits. Returns the first signal that `signals` gives. */
int socket_serve(daemon_state *d, int listener, int signals);

#endif
