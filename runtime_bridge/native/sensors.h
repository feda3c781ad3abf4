/* Turns a device's thermometer and power sensor into events. */
#ifndef TMPC_SENSORS_H
#define TMPC_SENSORS_H

#include <pthread.h>

#include "device.h"
#include "event.h"

/* These need `lock`, and let go of it while they read. Each returns NULL or a failure. */
const char *tmpc_read_thermometer(const tmpc_device *device, pthread_mutex_t *lock, void *context,
                                  tmpc_event_handler *found);
const char *tmpc_read_power(const tmpc_device *device, pthread_mutex_t *lock, void *context,
                            tmpc_event_handler *found);

#endif
