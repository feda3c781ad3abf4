/* A proof as JSON to show, and as bytes to keep. See docs/status.md and formats.md. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "proof.h"

#define MAGIC UINT64_C(0x6e64766563706d74) /* "tmpcevdn" */
#define VERSION 1
#define INTERVAL_BYTES 128

typedef struct {
    uint64_t magic, version;
    proof_evidence evidence;
    uint64_t checksum;
} saved;

/* Whole millionths, since the host program's locale may write a decimal comma. */
static double millionths(double share) { return 1e6 * fmax(fmin(share, 1e6), -1e6); }

static const char *interval_json(ratio_interval i, char text[INTERVAL_BYTES])
{
    if (isnan(i.value)) return "null";
    snprintf(text, INTERVAL_BYTES, "{\"value\":%.0fe-6,\"low\":%.0fe-6,\"high\":%.0fe-6}",
             millionths(i.value), millionths(i.low), millionths(i.high));
    return text;
}

/* Nothing reads the sensor before the first work. */
static const char *has_power_json(const tmpc_proof *p)
{
    return p->has_power ? "true" : isfinite(p->worked_s) ? "false" : "null";
}

int tmpc_proof_json(const tmpc_proof *p, char *text, size_t size)
{
    if (!p)
        return snprintf(text, size,
                        "\"saving\":null,\"slowdown\":null,\"comparison\":{\"state\":\"off\"}");
    char saving[INTERVAL_BYTES], slowdown[INTERVAL_BYTES];
    const proof_findings *f = p->evidence.findings;
    proof_result result = tmpc_proof_result(p);
    return snprintf(text, size,
                    "\"saving\":%s,\"slowdown\":%s,\"comparison\":{\"state\":\"%s\",\"power\":%s,"
                    "\"trials\":%" PRIu64 ",\"stock_trials\":%" PRIu64 ",\"stock_share\":%.0fe-6}",
                    interval_json(result.saving, saving), interval_json(result.slowdown, slowdown),
                    f->trials_to_sit_out ? "stood down" : "measuring", has_power_json(p), f->trials,
                    f->stock_trials, millionths(result.stock_share));
}

static uint64_t checksum(const saved *s)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    for (size_t i = 0; i < offsetof(saved, checksum); i++)
        hash = (hash ^ ((const unsigned char *)s)[i]) * UINT64_C(0x100000001B3);
    return hash;
}

size_t tmpc_proof_save(const tmpc_proof *p, void *bytes, size_t size)
{
    saved s = {MAGIC, VERSION, p->evidence, 0};
    s.checksum = checksum(&s);
    if (bytes && size >= sizeof s) memcpy(bytes, &s, sizeof s);
    return sizeof s;
}

const char *tmpc_proof_load(tmpc_proof *p, const void *bytes, size_t size)
{
    saved s = {0};
    if (bytes) memcpy(&s, bytes, size < sizeof s ? size : sizeof s);
    if (s.magic != MAGIC) return "it is not the evidence of a saving";
    if (s.version != VERSION) return "its version is not 1, which this tmpc reads";
    if (size != sizeof s || s.checksum != checksum(&s)) return "it is damaged";
    proof_findings present = p->evidence.findings[0];
    p->evidence = s.evidence;
    tmpc_proof_set_budget(p, present.budget[0], present.budget[1]);
    return NULL;
}
