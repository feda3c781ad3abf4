/* The settings file: lines of `key = value` in TOML's style, for all times or under [battery] or
 * [mains]. docs/service.md lists the keys. */
#ifndef TMPC_SERVICE_SETTINGS_H
#define TMPC_SERVICE_SETTINGS_H

#include <stdbool.h>

#include "tmpc_session.h"

#define MAX_SETTINGS_BYTES 65536

enum { MAX_SLOWDOWN, MAX_PREFILL_SLOWDOWN, MIN_TOKENS_PER_S, TEMPERATURE_LIMIT_C, COMPARE, KEYS };
typedef enum { ALWAYS, ON_BATTERY, ON_MAINS, SECTIONS } settings_section;

typedef struct {
    double values[SECTIONS][KEYS]; /* NaN where the file is silent */
} settings;

/* To what an empty file gives. */
void settings_clear(settings *out);

/* These return NULL, or `error` with the first bad line, its key and the cause; `out` then holds
 * the sound lines. `text` is overwritten, and has room for one byte more. A file that is absent
 * sets nothing. */
const char *settings_parse(settings *out, char *text, size_t size, char error[TMPC_MESSAGE_BYTES]);
const char *settings_read(settings *out, const char *path, char error[TMPC_MESSAGE_BYTES]);

/* Overrides what one section sets. */
void settings_apply(const settings *from, settings_section section, tmpc_config *config,
                    bool *compares);

/* Whether a battery of the device itself, in a folder like /sys/class/power_supply, discharges. */
bool is_on_battery(const char *supplies);

#endif
