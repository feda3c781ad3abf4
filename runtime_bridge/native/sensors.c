#include "sensors.h"

#include <math.h>

static const char *read_unlocked(const char *(*read)(void *, double *), void *sensor,
                                 pthread_mutex_t *lock, double *value)
{
    *value = NAN;
    pthread_mutex_unlock(lock);
    const char *failure = read(sensor, value);
    pthread_mutex_lock(lock);
    if (failure) *value = NAN;
    return failure;
}

const char *tmpc_read_thermometer(const tmpc_device *device, pthread_mutex_t *lock, void *context,
                                  tmpc_event_handler *found)
{
    const tmpc_thermometer *sensor = &device->thermometer;
    tmpc_event reading = {.kind = EVENT_TEMPERATURE};
    if (!sensor->read) return NULL;
    const char *failure = read_unlocked(sensor->read, sensor->context, lock, &reading.celsius);
    reading.time_s = tmpc_now_s();
    found(context, &reading);
    return failure;
}

const char *tmpc_read_power(const tmpc_device *device, pthread_mutex_t *lock, void *context,
                            tmpc_event_handler *found)
{
    const tmpc_power_sensor *sensor = &device->power_sensor;
    tmpc_event reading = {.kind = EVENT_POWER};
    if (!sensor->read) return NULL;
    const char *failure = read_unlocked(sensor->read, sensor->context, lock, &reading.watts);
    reading.time_s = tmpc_now_s();
    if (reading.watts > 0.0 && isfinite(reading.watts)) found(context, &reading);
    return failure;
}
