/* Reads a plan. Its rows point into one copy of its text, unescaped in place. */
#define _DEFAULT_SOURCE
#include "plan.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_LINE "tmpc-plan\t1"
#define MAX_PLAN_BYTES (4u << 20)

struct tmpc_plan {
    char *text;
    const char **words;
    tmpc_row *rows;
    size_t count;
    const tmpc_plan *whole; /* NULL unless it is nested */
    tmpc_plan *further[TMPC_MAX_CLOCKS - 1];
};

static size_t occurrences(const char *text, size_t size, char wanted)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++) count += text[i] == wanted;
    return count;
}

static char unescaped(char letter)
{
    return letter == 't' ? '\t' : letter == 'n' ? '\n' : letter == 'r' ? '\r' : letter;
}

static void split(tmpc_plan *plan, const char *text, size_t size)
{
    char *out = plan->text;
    const char **word = plan->words, **key = word;
    *word = out;
    for (size_t i = 0; i <= size; i++) {
        char c = i < size ? text[i] : '\n';
        if (c == '\r') continue;
        if (c != '\t' && c != '\n') {
            *out++ = c == '\\' && i + 1 < size ? unescaped(text[++i]) : c;
            continue;
        }
        *out++ = '\0';
        *++word = out;
        if (c == '\t') continue;
        plan->rows[plan->count++] = (tmpc_row){*key, key + 1, (size_t)(word - key) - 1};
        key = word;
    }
}

static tmpc_plan *refuse(tmpc_plan *plan, char *error, const char *cause)
{
    snprintf(error, TMPC_MESSAGE_BYTES, "%s", cause);
    tmpc_plan_free(plan);
    return NULL;
}

tmpc_plan *tmpc_plan_parse(const char *text, size_t size, char error[TMPC_MESSAGE_BYTES])
{
    size_t head = strlen(FIRST_LINE);
    if (size > MAX_PLAN_BYTES) return refuse(NULL, error, "is too large for a plan");
    if (size <= head || memcmp(text, FIRST_LINE, head) || !memchr("\r\n", text[head], 2))
        return refuse(NULL, error, "is not a tmpc plan of version 1; export it again");
    size_t lines = occurrences(text, size, '\n') + 1;
    tmpc_plan *plan = calloc(1, sizeof *plan);
    if (!plan || !(plan->text = malloc(size + 1)) ||
        !(plan->rows = calloc(lines, sizeof *plan->rows)) ||
        !(plan->words = calloc(lines + occurrences(text, size, '\t') + 1, sizeof *plan->words)))
        return refuse(plan, error, "does not fit in memory");
    split(plan, text, size);
    for (int index = 1; index < TMPC_MAX_CLOCKS; index++) {
        char key[32];
        snprintf(key, sizeof key, "further.%d", index);
        if (!tmpc_plan_next(plan, key, NULL)) break;
        if (!(plan->further[index - 1] = tmpc_plan_nested(plan, key)))
            return refuse(plan, error, "does not fit in memory");
    }
    return plan;
}

tmpc_plan *tmpc_plan_read(const char *path, char error[TMPC_MESSAGE_BYTES])
{
    char cause[TMPC_MESSAGE_BYTES], *text = malloc(MAX_PLAN_BYTES + 1);
    FILE *file = text && path ? fopen(path, "rbe") : NULL;
    size_t size = file ? fread(text, 1, MAX_PLAN_BYTES + 1, file) : 0;
    tmpc_plan *plan = file && !ferror(file)
                          ? tmpc_plan_parse(text, size, cause)
                          : refuse(NULL, cause, path ? strerror(errno) : "none was named");
    if (!plan) snprintf(error, TMPC_MESSAGE_BYTES, "plan %.300s: %.200s", path ? path : "", cause);
    if (file) fclose(file);
    free(text);
    return plan;
}

void tmpc_plan_free(tmpc_plan *plan)
{
    if (!plan) return;
    for (int i = 0; i < TMPC_MAX_CLOCKS - 1; i++) tmpc_plan_free(plan->further[i]);
    free(plan->text);
    free(plan->words);
    free(plan->rows);
    free(plan);
}

const tmpc_row *tmpc_plan_next(const tmpc_plan *plan, const char *key, const tmpc_row *row)
{
    for (row = row ? row + 1 : plan->rows; row < plan->rows + plan->count; row++)
        if (!strcmp(row->key, key)) return row;
    return NULL;
}

const char *tmpc_plan_text(const tmpc_plan *plan, const char *key, const char *fallback)
{
    for (const tmpc_row *row = NULL; (row = tmpc_plan_next(plan, key, row));)
        if (row->count > 0) fallback = row->fields[0];
    return fallback;
}

tmpc_plan *tmpc_plan_nested(const tmpc_plan *plan, const char *key)
{
    size_t count = 1;
    for (const tmpc_row *row = NULL; (row = tmpc_plan_next(plan, key, row));) count++;
    tmpc_plan *nested = calloc(1, sizeof *nested);
    if (!nested || !(nested->rows = calloc(count, sizeof *nested->rows))) return free(nested), NULL;
    for (const tmpc_row *row = NULL; (row = tmpc_plan_next(plan, key, row));)
        if (row->count)
            nested->rows[nested->count++] =
                (tmpc_row){row->fields[0], row->fields + 1, row->count - 1};
    nested->whole = tmpc_plan_whole(plan);
    return nested;
}

const tmpc_plan *tmpc_plan_whole(const tmpc_plan *plan) { return plan->whole ? plan->whole : plan; }

const tmpc_plan *tmpc_plan_clock(const tmpc_plan *plan, int index)
{
    return index == 0                             ? plan
           : index > 0 && index < TMPC_MAX_CLOCKS ? plan->further[index - 1]
                                                  : NULL;
}

void tmpc_plan_drop(tmpc_plan *plan, const char *key)
{
    for (tmpc_row *row = plan->rows; row < plan->rows + plan->count; row++)
        if (!strcmp(row->key, key)) row->key = "";
}

static double number(const char *text)
{
    char *end;
    double value = strtod(text, &end);
    return end == text || *end ? NAN : value;
}

double tmpc_plan_number(const tmpc_plan *plan, const char *key, double fallback)
{
    const char *text = tmpc_plan_text(plan, key, NULL);
    return text ? number(text) : fallback;
}

double tmpc_row_number_or(const tmpc_row *row, size_t index, double if_missing)
{
    return index < row->count ? number(row->fields[index]) : if_missing;
}

double tmpc_row_number(const tmpc_row *row, size_t index)
{
    return tmpc_row_number_or(row, index, NAN);
}

bool tmpc_plan_is_shadow(const tmpc_plan *plan)
{
    return tmpc_plan_number(tmpc_plan_whole(plan), "shadow", 0) != 0;
}
