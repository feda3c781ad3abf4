#include "hardware/nodes.h"

#include "settings.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "messages.h"
#include "store.h"

static const struct {
    const char *name, *expected;
    double least, most;
} keys[KEYS] = {
    {"max_slowdown", "a share such as 0.05 or \"5%\"", 0, 1},
    {"max_prefill_slowdown", "a share such as 0.05 or \"5%\"", 0, 1},
    {"min_tokens_per_s", "a number above 0", 1e-6, 1e6},
    {"temperature_limit_c", "a number above 0, up to 150", 1e-6, 150},
    {"compare", "true or false", 0, 1},
};

static char *trimmed(char *text)
{
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1])) *--end = '\0';
    while (isspace((unsigned char)*text)) text++;
    return text;
}

/* The text between `first` and `last`, or NULL if it is not so enclosed. */
static char *inside(char *text, char first, char last)
{
    size_t size = strlen(text);
    if (size < 2 || text[0] != first || text[size - 1] != last) return NULL;
    text[size - 1] = '\0';
    return trimmed(text + 1);
}

static char *unquoted(char *text)
{
    char *inner = inside(text, *text == '"' ? '"' : '\'', *text);
    return inner ? inner : text;
}

static double value_of(int key, const char *text)
{
    if (key == COMPARE) return !strcasecmp(text, "true") ? 1 : !strcasecmp(text, "false") ? 0 : NAN;
    char *end;
    double value = strtod(text, &end);
    if (end == text) return NAN;
    bool is_percent = key <= MAX_PREFILL_SLOWDOWN && !strcmp(end + strspn(end, " "), "%");
    if (is_percent) return value >= 0 && value <= 1e5 ? value / 100 : NAN;
    return !*end && value >= keys[key].least && value <= keys[key].most ? value : NAN;
}

static const char *shown(char name[WIRE_NAME_BYTES + 1], const char *text)
{
    return printable_name(name, text, strnlen(text, 40)), name;
}

/* Beyond the sections: keys are skipped up to the next good heading, or to the file's end. */
enum { UNDER_BAD_HEADING = SECTIONS, OTHER_VERSION };

static const char *read_line(settings *out, int *section, char *line, char *error)
{
    char name[WIRE_NAME_BYTES + 1], *heading = inside(line, '[', ']');
    if (heading) {
        if (!strcasecmp(heading, "battery")) return *section = ON_BATTERY, NULL;
        if (!strcasecmp(heading, "mains")) return *section = ON_MAINS, NULL;
        *section = UNDER_BAD_HEADING;
        return tmpc_say(error, "[%s]: must be [battery] or [mains]", shown(name, heading));
    }
    if (!strchr(line, '=') && strpbrk(line, "[]")) {
        *section = UNDER_BAD_HEADING;
        return tmpc_say(error, "%s: must be [battery] or [mains]", shown(name, line));
    }
    if (*section == UNDER_BAD_HEADING) return NULL;
    const char *word = unquoted(trimmed(strsep(&line, "=")));
    if (!line) return tmpc_say(error, "%s: must be of the form key = value", shown(name, word));
    const char *text = unquoted(trimmed(line));
    if (!strcasecmp(word, "version")) {
        if (!strcmp(text, "1")) return NULL;
        *section = OTHER_VERSION;
        return tmpc_say(error, "version: this tmpc reads only 1");
    }
    int key = 0;
    while (key < KEYS && strcasecmp(word, keys[key].name)) key++;
    if (key == KEYS)
        return tmpc_say(error, "%s: is no setting; they are %s, %s, %s, %s and %s",
                        shown(name, word), keys[0].name, keys[1].name, keys[2].name, keys[3].name,
                        keys[4].name);
    double *value = &out->values[*section][key];
    if (!isnan(*value)) return tmpc_say(error, "%s: is given twice", keys[key].name);
    if (!isnan(*value = value_of(key, text))) return NULL;
    return tmpc_say(error, "%s: must be %s, not '%s'", keys[key].name, keys[key].expected,
                    shown(name, text));
}

/* Only comments may hold more than ASCII. So UTF-16 needs no more than its low bytes. */
static char *as_ascii(char *text, size_t *size)
{
    bool is_big = *size >= 2 && !memcmp(text, "\xFE\xFF", 2);
    if (is_big || (*size >= 2 && !memcmp(text, "\xFF\xFE", 2))) {
        *size = *size / 2 - 1;
        for (size_t i = 0; i < *size; i++)
            text[i] = text[2 * i + 3 - is_big] ? '?' : text[2 * i + 2 + is_big];
    }
    size_t mark = *size >= 3 && !memcmp(text, "\xEF\xBB\xBF", 3) ? 3 : 0;
    text[*size] = '\0';
    *size -= mark;
    return text + mark;
}

void settings_clear(settings *out)
{
    for (int i = 0; i < SECTIONS * KEYS; i++) out->values[i / KEYS][i % KEYS] = NAN;
}

const char *settings_parse(settings *out, char *text, size_t size, char error[TMPC_MESSAGE_BYTES])
{
    char cause[TMPC_MESSAGE_BYTES];
    const char *first_error = NULL;
    int section = ALWAYS;
    settings_clear(out);
    text = as_ascii(text, &size);
    if (strlen(text) != size) return tmpc_say(error, "is not text; save it as UTF-8");
    const char *line_end = strchr(text, '\n') ? "\n" : "\r";
    for (int number = 1; text && section != OTHER_VERSION; number++) {
        char *line = strsep(&text, line_end);
        line = trimmed(strsep(&line, "#"));
        if (*line && read_line(out, &section, line, cause) && !first_error)
            first_error = tmpc_say(error, "line %d: %s", number, cause);
    }
    return first_error;
}

const char *settings_read(settings *out, const char *path, char error[TMPC_MESSAGE_BYTES])
{
    static char text[MAX_SETTINGS_BYTES + 1];
    size_t size = 0;
    settings_clear(out);
    int code = read_whole(AT_FDCWD, path, text, MAX_SETTINGS_BYTES, &size);
    if (code && code != ENOENT) return tmpc_say(error, "cannot be read: %s", strerror(code));
    return settings_parse(out, text, size, error);
}

void settings_apply(const settings *from, settings_section section, tmpc_config *config,
                    bool *compares)
{
    const double *value = from->values[section];
    if (!isnan(value[MAX_SLOWDOWN]))
        config->max_slowdown = value[MAX_SLOWDOWN], config->max_token_s = NAN;
    if (!isnan(value[MAX_PREFILL_SLOWDOWN]))
        config->max_prefill_slowdown = value[MAX_PREFILL_SLOWDOWN], config->prefill_differs = true;
    if (!isnan(value[MIN_TOKENS_PER_S])) config->max_token_s = 1.0 / value[MIN_TOKENS_PER_S];
    if (!isnan(value[TEMPERATURE_LIMIT_C]))
        config->temperature_limit_c = value[TEMPERATURE_LIMIT_C];
    if (!isnan(value[COMPARE])) *compares = value[COMPARE] != 0.0;
}

static bool reads(const char *supplies, const char *name, const char *node, const char *wanted)
{
    char path[PATH_MAX], text[TMPC_NODE_BYTES];
    snprintf(path, sizeof path, "%s/%s/%s", supplies, name, node);
    return !tmpc_path_read(path, text) && !strcmp(text, wanted);
}

bool is_on_battery(const char *supplies)
{
    bool discharges = false;
    DIR *listing = opendir(supplies);
    if (!listing) return false;
    /* A mouse's battery has the scope "Device". */
    for (const struct dirent *each; !discharges && (each = readdir(listing));)
        discharges = reads(supplies, each->d_name, "type", "Battery") &&
                     !reads(supplies, each->d_name, "scope", "Device") &&
                     reads(supplies, each->d_name, "status", "Discharging");
    closedir(listing);
    return discharges;
}
