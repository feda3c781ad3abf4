#include "hardware/nodes.h"

#include "service.h"

#include <math.h>
#include <string.h>

#include "messages.h"
#include "sharing.h"

#define STOPPED_S (4 * WIRE_ALIVE_S) /* with no message at all, which ends a request */
#define BURST_S 2.0
#define TOKENS_PER_EVENT 64.0 /* what these cost of a client's rate, in events */
#define EVENTS_PER_LEARNER 250.0
#define NOTE_PERIOD_S 60.0

/* ---- The clocks ---- */

static int working_learners(const service *s)
{
    int count = 0;
    EACH_LEARNER(s, l) count += l->governor.in_request;
    return count;
}

static int32_t highest_wanted(const service *s, int clock, const learner *excepted)
{
    int32_t highest = NO_LEVEL;
    EACH_LEARNER(s, l)
        if (l != excepted && l->governor.wanted[clock] > highest)
            highest = l->governor.wanted[clock];
    return highest;
}

/* Each learner is told how high the others hold each clock, so it learns from the true levels. */
static void share_clocks(service *s, double now_s)
{
    /* After a request a governor holds the top for a while, which is not to cost the others. */
    if (working_learners(s))
        EACH_LEARNER(s, l)
            if (!l->governor.in_request) tmpc_governor_release(&l->governor);
    for (int clock = 0; clock < s->clock_count; clock++) {
        s->wanted[clock] = highest_wanted(s, clock, NULL);
        EACH_LEARNER(s, l) {
            int32_t others = l->governor.in_request ? highest_wanted(s, clock, l) : NO_LEVEL;
            tmpc_clock_shared(l->governor.controller, now_s, (uint32_t)clock,
                              others == NO_LEVEL ? 0 : others);
        }
    }
}

void service_take_reading(service *s, const tmpc_event *reading)
{
    bool is_power = reading->kind == EVENT_POWER;
    if (is_power) s->watts = reading->watts;
    if (reading->kind == EVENT_TEMPERATURE) s->celsius = reading->celsius;
    if (is_power && s->compares) tmpc_proof_power(&s->proof, reading->time_s, reading->watts);
    if (is_power && working_learners(s) > 1) return; /* nobody can tell whose it is */
    EACH_LEARNER(s, l)
        if (l->governor.wanted[0] != NO_LEVEL) tmpc_governor_take(&l->governor, reading);
    share_clocks(s, reading->time_s);
}

/* ---- Learners ---- */

/* Two names' models may have one id, so the proof knows a model by its learner too. */
static void observe(void *context, tmpc_governor *g, const tmpc_event *event)
{
    service *s = context;
    tmpc_event named = *event;
    if (!s->compares) return;
    EACH_LEARNER(s, l)
        if (&l->governor == g) named.model ^= l->key;
    tmpc_proof_observer(&s->proof, g, &named);
    s->saving.has_changed = true;
}

static void retire_all_but(service *s, int resting)
{
    for (learner **at = &s->learners, *l; (l = *at);) {
        if (l->governor.in_request || resting-- > 0) {
            at = &l->next;
            continue;
        }
        *at = l->next;
        learner_save(l, &s->store, INFINITY);
        learner_free(l);
    }
}

/* Two clients that run one model at once need a learner each. The second starts from the store. */
static learner *find_learner(service *s, client *c)
{
    uint64_t key = learner_key(&c->id);
    learner **at = &s->learners, *l;
    while ((l = *at) && (l->key != key || l->id.uid != c->id.uid || l->governor.in_request))
        at = &l->next;
    if (l) *at = l->next;
    else {
        retire_all_but(s, MAX_RESTING_LEARNERS);
        c->paid_s += EVENTS_PER_LEARNER / EVENTS_PER_S;
        if (!(l = learner_open(&c->id, &s->config, &s->store))) return NULL;
        l->governor.observer = observe;
        l->governor.observer_context = s;
    }
    l->next = s->learners;
    return s->learners = l;
}

/* ---- Requests ---- */

/* Follows anything that the client's governor was told. `before` is its count of tokens. */
static void account(service *s, client *c, uint64_t before)
{
    uint64_t tokens = c->learner->governor.tokens - before;
    s->tokens += tokens;
    c->tokens += tokens;
    c->paid_s += (double)tokens / TOKENS_PER_EVENT / EVENTS_PER_S;
    if (!c->learner->governor.in_request) c->learner = NULL;
}

static void deliver(service *s, client *c, const tmpc_event *event)
{
    learner *l = c->learner;
    uint64_t before = l->governor.tokens;
    if (event->cost_s > 0.0)
        tmpc_governor_take(&l->governor, &(tmpc_event){EVENT_CHARGE, .time_s = event->time_s,
                                                       .cost_s = event->cost_s});
    tmpc_governor_take(&l->governor, event);
    if (event->kind == EVENT_STEP_START || event->kind == EVENT_TOKEN_END) c->has_stepped = true;
    l->saving.has_changed |= c->has_stepped;
    account(s, c, before);
}

static void end_request(service *s, client *c)
{
    if (!c->learner) return;
    deliver(s, c,
            &(tmpc_event){EVENT_REQUEST_END, .time_s = c->learner->governor.active_s,
                          .instructions = NAN});
}

/* Silence is judged by the client's own times, so one that reports late is not taken for idle. */
static void check_silence(service *s, client *c, double now_s)
{
    if (now_s - c->heard_s > STOPPED_S) end_request(s, c);
    if (!c->learner) return;
    uint64_t before = c->learner->governor.tokens;
    tmpc_governor_check_idleness(&c->learner->governor, now_s - c->lateness_s);
    account(s, c, before);
}

static void take_event(service *s, client *c, const tmpc_event *event, double now_s)
{
    /* Until its first step, a request is taken to be of the client's last model. */
    bool is_first_step = event->kind == EVENT_STEP_START && !(c->learner && c->has_stepped);
    if (is_first_step && event->model != c->id.model) {
        end_request(s, c);
        c->id.model = event->model;
    }
    if (!c->learner) {
        if (event->kind == EVENT_STEP_END || event->kind == EVENT_REQUEST_END) return;
        if (!(c->learner = find_learner(s, c))) return;
        c->has_stepped = false;
    }
    deliver(s, c, event);
    if (c->learner) c->lateness_s = now_s - c->learner->governor.active_s;
    share_clocks(s, now_s);
}

/* ---- Clients ---- */

int service_admit(service *s, long pid, uint32_t uid, const char *program, double now_s)
{
    int of_process = 0;
    double paid_s = 0.0; /* a process does not shed its debt by connecting again */
    client *chosen = NULL;
    EACH_CLIENT(s, c) {
        if (c->pid != pid) continue;
        of_process += c->is_connected;
        paid_s = fmax(paid_s, c->paid_s);
    }
    EACH_CLIENT(s, c) {
        if (of_process >= MAX_CLIENTS_OF_PROCESS && !(c->is_connected && c->pid == pid)) continue;
        if (!c->is_connected) c->heard_s = -INFINITY;
        if (!c->learner && (!chosen || c->heard_s < chosen->heard_s)) chosen = c;
    }
    if (!chosen) return -1;
    *chosen = (client){
        .is_connected = true, .pid = pid, .id.uid = uid, .heard_s = now_s, .paid_s = paid_s};
    printable_name(chosen->program, program, strlen(program));
    return (int)(chosen - s->clients);
}

void service_dismiss(service *s, int place, double now_s)
{
    end_request(s, &s->clients[place]);
    s->clients[place].is_connected = false;
    share_clocks(s, now_s);
}

static verdict expel(service *s, const client *c, const char *fault, double now_s)
{
    if (!s->expelled++ || now_s - s->noted_s > NOTE_PERIOD_S) {
        note("process %ld (%s) was disconnected: %s", c->pid, c->program, fault);
        s->noted_s = now_s;
    }
    return HANG_UP;
}

verdict service_receive(service *s, int place, const void *bytes, size_t size, double now_s)
{
    client *c = &s->clients[place];
    message m;
    const char *fault = message_parse(&m, bytes, size, now_s);
    if (fault) return expel(s, c, fault, now_s);
    if (m.kind == WIRE_STATUS) return ANSWER_STATUS;
    if (c->has_greeted == (m.kind == WIRE_HELLO))
        return expel(s, c, "it must say hello first, and once", now_s);
    if (m.kind == WIRE_HELLO) {
        c->has_greeted = true;
        c->has_name = m.name[0];
        strcpy(c->id.name, c->has_name ? m.name : c->program);
    }
    c->heard_s = now_s;
    c->paid_s = fmax(c->paid_s, now_s - BURST_S) + fmax((double)m.count, 1.0) / EVENTS_PER_S;
    for (size_t i = 0; i < m.count; i++) take_event(s, c, &m.events[i], now_s);
    return GO_ON;
}

/* ---- The evidence of a saving ---- */

static unsigned char evidence[TMPC_PROOF_BYTES];

static void save_evidence(service *s, double now_s)
{
    char file[STORE_NAME_BYTES];
    if (!save_is_due(&s->saving, now_s)) return;
    store_name_evidence(&s->store, file);
    size_t size = tmpc_proof_save(&s->proof, evidence, sizeof evidence);
    s->saving.has_changed = !store_write(&s->store, file, evidence, size);
}

static void load_evidence(service *s)
{
    char file[STORE_NAME_BYTES];
    store_name_evidence(&s->store, file);
    size_t size = store_read(&s->store, file, evidence, sizeof evidence);
    if (size) store_drop(&s->store, file, tmpc_proof_load(&s->proof, evidence, size));
}

/* ---- Time ---- */

bool service_is_busy(const service *s)
{
    return working_learners(s) || s->wanted[0] != NO_LEVEL ||
           (s->compares && tmpc_proof_wants_power(&s->proof));
}

void service_tick(service *s, double now_s)
{
    bool was_busy = service_is_busy(s);
    EACH_CLIENT(s, c) check_silence(s, c, now_s);
    EACH_LEARNER(s, l) {
        if (!l->governor.in_request) tmpc_governor_check_idleness(&l->governor, now_s);
        learner_save(l, &s->store, now_s);
    }
    retire_all_but(s, MAX_RESTING_LEARNERS);
    share_clocks(s, now_s);
    tmpc_proof_tick(&s->proof, now_s);
    s->saving.has_changed |= was_busy && s->compares;
    if (!service_is_busy(s)) s->watts = s->celsius = NAN;
    save_evidence(s, now_s);
}

/* ---- Opening and settings ---- */

static bool differ(double a, double b) { return a != b && !(isnan(a) && isnan(b)); }

static double prefill_budget(const tmpc_config *c)
{
    return c->prefill_differs ? c->max_prefill_slowdown : c->max_slowdown;
}

void service_configure(service *s, const settings *chosen, bool is_on_battery)
{
    tmpc_config config = *s->design, before = s->config;
    bool compares = s->may_compare;
    config.kernel_capacity = 1; /* no client reports kernels */
    settings_apply(chosen, ALWAYS, &config, &compares);
    settings_apply(chosen, is_on_battery ? ON_BATTERY : ON_MAINS, &config, &compares);
    compares &= isnan(config.temperature_limit_c); /* a stock governor would not keep the limit */
    s->is_on_battery = is_on_battery;
    s->config = config;
    if (before.size && compares == s->compares &&
        !differ(config.max_slowdown, before.max_slowdown) &&
        !differ(prefill_budget(&config), prefill_budget(&before)) &&
        !differ(config.max_token_s, before.max_token_s) &&
        !differ(config.temperature_limit_c, before.temperature_limit_c))
        return;
    EACH_CLIENT(s, c) end_request(s, c);
    EACH_LEARNER(s, l) learner_redesign(l, &config);
    s->compares = compares;
    /* A floor on speed replaces the budget, so it gets findings of its own. */
    tmpc_proof_set_budget(&s->proof,
                          config.max_token_s > 0.0 ? -config.max_token_s : config.max_slowdown,
                          prefill_budget(&config));
}

const char *service_open(service *s, const service_options *options, double now_s, char *error)
{
    const tmpc_config *design = options->design;
    if (!design || !tmpc_controller_size(design) || design->law != TMPC_LAW_TMPC)
        return tmpc_say(error, "the service needs a plan with a design for tmpc's own law");
    memset(s, 0, sizeof *s);
    if (store_open(&s->store, options->state_dir, design, error)) return error;
    s->design = design;
    s->may_compare = options->compares;
    s->clock_count = design_clock_count(design);
    s->start_s = now_s;
    s->watts = s->celsius = NAN;
    tmpc_proof_init(&s->proof, options->seed);
    load_evidence(s);
    share_clocks(s, now_s);
    return NULL;
}

void service_close(service *s, double now_s)
{
    for (int place = 0; place < MAX_CLIENTS; place++) service_dismiss(s, place, now_s);
    retire_all_but(s, 0);
    tmpc_proof_tick(&s->proof, now_s);
    save_evidence(s, INFINITY);
    tmpc_node_close(&s->store.folder);
}
