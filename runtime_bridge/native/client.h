/* Sends a session's events to the service. No call waits, and none fails: while the service is
 * away the events are dropped, and the client keeps trying to reach it. */
#ifndef TMPC_CLIENT_H
#define TMPC_CLIENT_H

#include "session.h"

/* Returns 0, or the errno that kept it from connecting. The sink is filled unless it is ENOMEM. */
int tmpc_client_open(tmpc_sink *sink, const char *path, const char *model);

/* Connects without waiting. Returns 0 or an errno. */
int tmpc_client_connect(tmpc_handle *handle, const char *path);

#endif
