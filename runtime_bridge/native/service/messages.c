#include "messages.h"

#include <math.h>
#include <string.h>

#include "tmpc_session.h"

#define OLDEST_S 60.0 /* a time further back, or in the future, is from some other clock */
#define MOST_TOKENS 1e7
#define MOST_COST_S 1.0

/* The bytes of the printable character that starts here, or 0. */
static size_t character_size(const unsigned char *at, size_t room)
{
    static const uint32_t least[] = {0, 0, 0xA0, 0x800, 0x10000};
    if (*at < 0x80) return *at >= ' ' && *at != 0x7F;
    size_t size = *at < 0xC0 || *at > 0xF4 ? 0 : *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : 4;
    if (!size || size > room) return 0;
    uint32_t code = *at & 0x7Fu >> size;
    for (size_t i = 1; i < size; i++) {
        if (at[i] >> 6 != 2) return 0;
        code = code << 6 | (at[i] & 0x3Fu);
    }
    return code >= least[size] && code <= 0x10FFFF && code >> 11 != 0xD800 >> 11 ? size : 0;
}

void printable_name(char name[WIRE_NAME_BYTES + 1], const char *bytes, size_t size)
{
    if (size > WIRE_NAME_BYTES) size = WIRE_NAME_BYTES;
    memcpy(name, bytes, size);
    name[size] = '\0';
    for (size_t at = 0; at < size;) {
        size_t good = character_size((const unsigned char *)name + at, size - at);
        if (good) at += good;
        else name[at++] = '?';
    }
}

static double within(double value, double least, double most, double otherwise)
{
    return value >= least && value <= most ? value : otherwise;
}

static const char *read_record(tmpc_event *event, const wire_record *r, double now_s)
{
    static const event_kind kinds[] = {
        [WIRE_REQUEST_START] = EVENT_REQUEST_START, [WIRE_PREFILL_START] = EVENT_STEP_START,
        [WIRE_DECODE_START] = EVENT_STEP_START,     [WIRE_STEP_END] = EVENT_STEP_END,
        [WIRE_TOKEN_END] = EVENT_TOKEN_END,         [WIRE_REQUEST_END] = EVENT_REQUEST_END};
    if (r->kind < WIRE_REQUEST_START || r->kind > WIRE_REQUEST_END)
        return "an event is of no known kind";
    bool is_prefill = r->kind == WIRE_PREFILL_START;
    *event = (tmpc_event){
        .kind = kinds[r->kind],
        .time_s = within(r->time_s, now_s - OLDEST_S, now_s, now_s),
        .instructions = NAN,
        .cost_s = within(r->cost_s, 0.0, MOST_COST_S, 0.0),
        .phase = is_prefill ? TMPC_PREFILL : TMPC_DECODE,
        .tokens = within(r->tokens, 1.0, is_prefill ? MOST_TOKENS : WIRE_MOST_GENERATED, NAN),
        .context = within(r->context, 0.0, MOST_TOKENS, NAN),
        .model = r->model,
        .generated = (int32_t)within(r->generated, 0, WIRE_MOST_GENERATED, TMPC_USUAL_TOKENS)};
    return NULL;
}

const char *message_parse(message *out, const void *bytes, size_t size, double now_s)
{
    static const char magic[] = WIRE_MAGIC;
    wire_message in;
    if (size < sizeof in.header || size > sizeof in) return "its message has a wrong size";
    memcpy(&in, bytes, size);
    if (memcmp(in.header.magic, magic, sizeof magic)) return "its message is not tmpc's";
    if (in.header.version != WIRE_VERSION) return "its messages are of another version";
    size -= sizeof in.header;
    out->kind = (wire_message_kind)in.header.kind;
    out->count = 0;
    if (out->kind == WIRE_STATUS && !size) return NULL;
    if (out->kind == WIRE_HELLO && size <= WIRE_NAME_BYTES)
        return printable_name(out->name, in.body.name, size), NULL;
    if (out->kind != WIRE_EVENTS || size % sizeof(wire_record))
        return "its message has a wrong kind or size";
    for (; out->count < size / sizeof(wire_record); out->count++) {
        const char *fault =
            read_record(&out->events[out->count], &in.body.records[out->count], now_s);
        if (fault) return fault;
    }
    return NULL;
}
