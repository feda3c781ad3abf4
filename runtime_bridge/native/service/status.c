/* The answer to a request for the status. docs/status.md lists its keys. */
#include "launcher/launcher.h"

#include <inttypes.h>
#include <math.h>

#include "service.h"

static const char *truth(bool is_true) { return is_true ? "true" : "false"; }

static void write_text(FILE *file, const char *before, const char *text)
{
    fputs(before, file);
    json_text(file, text);
}

static void write_number(FILE *file, const char *key, double number)
{
    fprintf(file, ",\"%s\":", key);
    json_number(file, number);
}

static const char *limit_of(const learner *l, uint64_t *steps)
{
    static const char *const names[] = {"learning", "budget", "energy", "temperature", "clamp"};
    tmpc_limit limit = learner_limit(l, steps);
    return !l->governor.in_request ? "idle" : l->governor.is_stock ? "stock" : names[limit];
}

static void write_clients(service *s, FILE *file)
{
    int count = 0;
    fputs(",\"clients\":[", file);
    EACH_CLIENT(s, c) {
        if (!c->is_connected || !c->has_greeted) continue;
        write_text(file, count++ ? ",{\"name\":" : "{\"name\":", c->program);
        write_text(file, ",\"model\":", c->has_name ? c->id.name : NULL);
        fprintf(file, ",\"pid\":%ld,\"uid\":%" PRIu32 ",\"tokens\":%" PRIu64 ",\"active\":%s}",
                c->pid, c->id.uid, c->tokens, truth(c->learner));
    }
    fputc(']', file);
}

/* The whole service's limit is that of the model which wants the first clock highest. */
static void write_models(const service *s, FILE *file)
{
    int count = 0;
    const char *whole = "idle";
    fputs(",\"models\":[", file);
    EACH_LEARNER(s, l) {
        uint64_t steps;
        const char *limit = limit_of(l, &steps);
        if (l->governor.in_request && l->governor.wanted[0] == s->wanted[0]) whole = limit;
        if (!steps && !l->governor.steps && !l->governor.tokens) continue;
        write_text(file, count++ ? ",{\"name\":" : "{\"name\":", l->id.name);
        fprintf(file,
                ",\"id\":\"%016" PRIx64 "\",\"uid\":%" PRIu32 ",\"tokens\":%" PRIu64
                ",\"steps\":%" PRIu64 ",\"active\":%s,\"limit\":\"%s\"}",
                l->id.model, l->id.uid, l->governor.tokens, steps, truth(l->governor.in_request),
                limit);
    }
    write_text(file, "],\"limit\":", whole);
}

void service_write_status(service *s, const clock_status *clocks, double now_s, FILE *file)
{
    char findings[TMPC_PROOF_JSON_BYTES];
    fprintf(file, "{\"version\":1,\"tokens\":%" PRIu64, s->tokens);
    write_number(file, "uptime_s", round(1e3 * (now_s - s->start_s)) / 1e3);
    write_number(file, "max_slowdown", s->config.max_slowdown);
    write_number(file, "max_prefill_slowdown",
                 s->config.prefill_differs ? s->config.max_prefill_slowdown : NAN);
    write_number(file, "min_tokens_per_s", 1.0 / s->config.max_token_s);
    write_number(file, "temperature_limit_c", s->config.temperature_limit_c);
    write_number(file, "power_w", s->watts);
    write_number(file, "temperature_c", s->celsius);
    fprintf(file, ",\"on_battery\":%s", truth(s->is_on_battery));
    write_text(file, ",\"settings_error\":", *s->settings_error ? s->settings_error : NULL);
    fputs(",\"clocks\":[", file);
    for (int clock = 0; clock < s->clock_count; clock++) {
        write_text(file, clock ? ",{\"name\":" : "{\"name\":", clocks[clock].name);
        write_number(file, "hz", clocks[clock].hz);
        fprintf(file, ",\"governed\":%s}", truth(s->wanted[clock] != NO_LEVEL));
    }
    fputc(']', file);
    write_clients(s, file);
    write_models(s, file);
    tmpc_proof_json(s->compares ? &s->proof : NULL, findings, sizeof findings);
    fprintf(file, ",%s}\n", findings);
}
