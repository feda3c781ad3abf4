/* The report of one command: when it ran, what the clocks did, the power, and raw readings of the
 * plan's `sample` nodes. Whoever reads it knows what those mean. */
#include "launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void report_open(report *out, const char *path, device *target)
{
    *out = (report){.target = target, .path = path};
    if (!path) return;
    out->partial = formatted("%s.%ld.partial", path, (long)getpid());
    out->file = fopen(out->partial, "wxe");
    if (!out->file)
        device_check(target, formatted("%s: cannot be written: %s", path, strerror(errno)));
    if (!(out->watts = open_memstream(&out->watts_text, &out->watts_size)))
        device_check(target, TMPC_OUT_OF_MEMORY);
    fputs("{\"version\":1,\"samples\":[", out->file);
}

static const char *read_raw(const char *path, char text[TMPC_PAGE_BYTES + 1])
{
    int fd = tmpc_node_open(path, O_RDONLY);
    ssize_t size = fd < 0 ? -1 : read(fd, text, TMPC_PAGE_BYTES);
    tmpc_node_close(&fd);
    if (size < 0) return NULL;
    for (ssize_t i = 0; i < size; i++)
        if (text[i] & 0x80 || !text[i]) text[i] = '?';
    text[size] = '\0';
    return text;
}

void report_sample(void *context)
{
    report *out = context;
    for (int clock = 0; clock < out->target->hardware.clock_count; clock++) {
        int32_t level = device_level(out->target, clock);
        if (level >= 0) out->seen[clock][level]++;
    }
    if (!out->file) return;
    double watts = device_watts(out->target);
    if (isfinite(watts))
        fprintf(out->watts, "%s[%.6f,%.9g]", out->readings++ ? "," : "", tmpc_now_s(), watts);
    int index = 0;
    for (const tmpc_row *row = NULL; (row = tmpc_plan_next(out->target->plan, "sample", row));) {
        char buffer[TMPC_PAGE_BYTES + 1];
        const char *text = row->count ? read_raw(row->fields[0], buffer) : NULL;
        fprintf(out->file, "%s\n[%.6f,%d,", out->samples++ ? "," : "", tmpc_now_s(), index++);
        json_text(out->file, text);
        fputc(']', out->file);
    }
}

typedef struct {
    double requested_hz, applied_hz, held_share;
} hold;

/* The level that a clock ran at is the median of its read-backs. */
static hold judge_hold(const report *out, int clock, int32_t held)
{
    const uint64_t *seen = out->seen[clock];
    uint64_t total = 0, below = 0;
    int32_t median = -1;
    for (int32_t level = 0; level < TMPC_MAX_LEVELS; level++) total += seen[level];
    while (2 * below < total) below += seen[++median];
    return (hold){device_hz(out->target, clock, held), device_hz(out->target, clock, median),
                  total ? (double)seen[held] / (double)total : NAN};
}

static void complain_of_overrides(const report *out, const int32_t *held)
{
    for (int clock = 0; clock < out->target->hardware.clock_count; clock++) {
        if (held[clock] < 0) continue;
        hold found = judge_hold(out, clock, held[clock]);
        const char *name =
            tmpc_plan_text(tmpc_plan_clock(out->target->plan, clock), "clock.name", NULL);
        if (fabs(found.applied_hz - found.requested_hz) > 0)
            complain(formatted("%s ran at %g MHz, not %g: a cap or another program overrode it",
                               name ? formatted("%s: the clock", name) : "the clock",
                               found.applied_hz / 1e6, found.requested_hz / 1e6));
    }
}

static void print_hold(FILE *file, const char *before, hold found, const char *after)
{
    fprintf(file, "%s\"requested_hz\":%.0f,\"applied_hz\":", before, found.requested_hz);
    json_number(file, found.applied_hz);
    fputs(",\"held_share\":", file);
    json_number(file, found.held_share);
    fputs(after, file);
}

static void print_holds(const report *out, const int32_t *held)
{
    if (held[0] >= 0) print_hold(out->file, ",", judge_hold(out, 0, held[0]), "");
    fputs(",\"clocks\":[", out->file);
    for (int clock = 0; clock < out->target->hardware.clock_count; clock++) {
        if (clock) fputc(',', out->file);
        if (held[clock] < 0) fputs("null", out->file);
        else print_hold(out->file, "{", judge_hold(out, clock, held[clock]), "}");
    }
    fputc(']', out->file);
}

bool report_close(report *out, double start_s, const ending *end, const int32_t *held)
{
    if (!end->has_run) return !out->file || unlink(out->partial) == 0;
    if (held) complain_of_overrides(out, held);
    if (!out->file) return true;
    fclose(out->watts);
    fprintf(out->file, "],\n\"watts\":[%s],\n\"start_s\":%.6f,\"end_s\":%.6f,\"signal\":%d",
            out->watts_text, start_s, end->end_s, end->signal);
    free(out->watts_text);
    if (held) print_holds(out, held);
    fputs("}\n", out->file);
    bool has_failed = ferror(out->file);
    if (fclose(out->file) == 0 && !has_failed && rename(out->partial, out->path) == 0) return true;
    complain(formatted("%s: cannot be written: %s", out->path, strerror(errno)));
    unlink(out->partial);
    return false;
}
