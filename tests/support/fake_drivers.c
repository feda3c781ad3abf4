/* Three small fakes, which keep their state in files of $FAKE_DRIVERS:
 *
 * - NVML, for dlopen. `locked` holds the MHz or 0, and `refusal` the code that locking returns.
 * - The kernel module's ioctls, for LD_PRELOAD. The node `tmpc-gpu` holds the request.
 * - A kernel's throttle, for LD_PRELOAD. Reads of `max_freq` give no more than `throttle`; while
 *   `stale` is not 0 they give that, as cpufreq does until its deferred work has run. Reads of
 *   `temp` fail with the code in `errno`. The write whose number is in `failing_write` fails. */
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static FILE *open_state(const char *name, const char *mode)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("FAKE_DRIVERS"), name);
    return fopen(path, mode);
}

static long get(const char *name)
{
    long value = 0;
    FILE *file = open_state(name, "r");
    if (file && fscanf(file, "%ld", &value) != 1) value = 0;
    if (file) fclose(file);
    return value;
}

static int put(const char *name, long value)
{
    FILE *file = open_state(name, "w");
    fprintf(file, "%ld\n", value);
    return fclose(file);
}

static int is_named(int fd, const char *name)
{
    char link[32], path[PATH_MAX] = "/";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path + 1, sizeof path - 2) > 0 && !strcmp(strrchr(path, '/') + 1, name);
}

static int users;

int nvmlInit_v2(void) { return users++, 0; }
int nvmlShutdown(void) { return users--, 0; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device)
{
    *device = &users;
    return !users ? 1 : index ? 2 : 0;
}

int nvmlDeviceSetGpuLockedClocks(void *device, unsigned min_mhz, unsigned max_mhz)
{
    if (device != &users || min_mhz != max_mhz) return 2;
    return get("refusal") ? (int)get("refusal") : put("locked", min_mhz);
}

int nvmlDeviceResetGpuLockedClocks(void *device)
{
    return device != &users ? 2 : get("refusal") ? (int)get("refusal") : put("locked", 0);
}

int nvmlDeviceGetClockInfo(void *device, int kind, unsigned *mhz)
{
    *mhz = (unsigned)get("locked");
    return device == &users && kind == 0 ? 0 : 2;
}

int nvmlDeviceGetPowerUsage(void *device, unsigned *milliwatts)
{
    *milliwatts = 71500;
    return device == &users ? 0 : 2;
}

#if defined(NEW_TEMPERATURE)
int nvmlDeviceGetTemperatureV(void *device, int query[3]) /* a version, a sensor and the answer */
{
    query[2] = 62;
    return device == &users && query[0] == 0x100000C && query[1] == 0 ? 0 : 2;
}
#elif !defined(NO_TEMPERATURE)
int nvmlDeviceGetTemperature(void *device, int sensor, unsigned *celsius)
{
    *celsius = 61;
    return device == &users && sensor == 0 ? 0 : 2;
}
#endif

int ioctl(int fd, unsigned long number, ...)
{
    va_list arguments;
    va_start(arguments, number);
    uint64_t *hz = va_arg(arguments, uint64_t *);
    va_end(arguments);
    if (!is_named(fd, "tmpc-gpu")) return (int)syscall(SYS_ioctl, fd, number, hz);
    if (number == 0x40085401) return put("tmpc-gpu", (long)*hz);
    if (number != 0x80085402) return errno = ENOTTY, -1;
    *hz = (uint64_t)get("tmpc-gpu");
    return 0;
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    static long writes;
    if (__sync_add_and_fetch(&writes, 1) == get("failing_write")) return errno = EIO, -1;
    if (is_named(fd, "rate")) return errno = ESPIPE, -1; /* as older kernels' debugfs does */
    return syscall(SYS_pwrite64, fd, bytes, size, offset);
}

ssize_t pwrite64(int, const void *, size_t, off64_t) __attribute__((alias("pwrite")));

ssize_t pread(int fd, void *bytes, size_t size, off_t offset)
{
    if (is_named(fd, "temp") && get("errno")) return errno = (int)get("errno"), -1;
    char text[32] = "";
    if (is_named(fd, "max_freq") && syscall(SYS_pread64, fd, text, sizeof text - 1, 0) > 0) {
        long shown = get("stale") ? get("stale") : atol(text), throttle = get("throttle");
        return snprintf(bytes, size, "%ld\n", throttle && throttle < shown ? throttle : shown);
    }
    return syscall(SYS_pread64, fd, bytes, size, offset);
}

ssize_t pread64(int, void *, size_t, off64_t) __attribute__((alias("pread")));
