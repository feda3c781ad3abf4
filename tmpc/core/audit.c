/* Where nothing reports the clock, test the assumed latency against the kernels' own times.
 * Twin: tmpc/twin/audit.py. */
#include "budget.h"

#define FINE_LATENCY_S 1e-5
#define MIDDLE_LATENCY_S 1e-4
#define COARSE_LATENCY_S 0.012
#define COARSEST_LATENCY_S 0.12
#define LONG_PULSE_S 0.008
#define SHALLOW_PULSE_S 0.04
#define MIN_CONTRAST 0.03
#define MAX_CARRY 0.2
#define PASS_SCORE 7
#define FAIL_SCORE 9
#define AGREEMENTS 3
#define MAX_DOUBTED 8
#define FIRST_PATIENCE 4
#define MAX_DULL 24
#define MAX_PULSES 64
#define MIN_PAIRS 16
#define MAX_PAIRS 48
#define SOAK_S 0.5
#define SOAK_CYCLES 16.0

static void add(tally *t, double value)
{
    t->count++;
    t->sum += value;
    t->squares += value * value;
}

static double mean(const tally *t) { return t->sum / t->count; }

static double mean_variance(const tally *t)
{
    return greater(0.0, t->squares / t->count - mean(t) * mean(t)) / t->count;
}

static int draw(audit *a)
{
    a->random = a->random * 1664525u + 1013904223u;
    return (int)(a->random >> 30);
}

static void assume(audit *a, double latency_s, int stage)
{
    a->trial = (trial){
        .latency_s = latency_s,
        .stage = latency_s < COARSEST_LATENCY_S ? stage : STAGE_TRUSTED,
        .fine = latency_s <= 2.0 * MIDDLE_LATENCY_S,
        .until_s = -INFINITY,
    };
}

void tmpc_audit_init(audit *a, double declared_s)
{
    bool unknown = isnan(declared_s);
    a->may_soak = true;
    a->patience = FIRST_PATIENCE;
    a->soak_scale = 1.0;
    a->retries = unknown ? 2 : 1;
    a->retry_s = unknown ? FINE_LATENCY_S : declared_s;
    assume(a, unknown ? COARSE_LATENCY_S : declared_s, STAGE_PULSES);
}

static void retry(audit *a)
{
    a->retries--;
    assume(a, a->retry_s, STAGE_PULSES);
    a->trial.retried = true;
}

static void fail(audit *a)
{
    if (a->trial.retried && a->retries > 0) retry(a);
    else if (a->trial.retried) assume(a, COARSE_LATENCY_S, STAGE_TRUSTED);
    else if (a->trial.latency_s < COARSE_LATENCY_S) assume(a, COARSE_LATENCY_S, STAGE_PULSES);
    else assume(a, COARSEST_LATENCY_S, STAGE_TRUSTED);
}

static void succeed(audit *a)
{
    double latency_s = a->trial.latency_s;
    if (latency_s == COARSE_LATENCY_S && a->retries > 0 && a->retry_s < latency_s) retry(a);
    else assume(a, latency_s, a->trial.fine ? STAGE_CARRY : STAGE_TRUSTED);
}

void tmpc_audit_reopen(audit *a)
{
    if (a->trial.latency_s <= greater(a->retry_s, COARSE_LATENCY_S) || ++a->waited < a->patience)
        return;
    a->waited = 0;
    if (a->patience < 1 << 20) a->patience *= 4;
    assume(a, greater(a->retry_s, COARSE_LATENCY_S), STAGE_PULSES);
}

void tmpc_audit_recheck(audit *a, double cycle_s)
{
    if (a->rechecked || a->trial.fine || a->trial.stage == STAGE_PULSES) return;
    a->rechecked = true;
    assume(a, a->trial.latency_s, STAGE_PULSES);
    a->trial.unpaid_s = 2.0 * cycle_s;
}

static double contrast(const conditions *c, const tally *one, const tally *other)
{
    return MIN_CONTRAST + 2.5 * sqrt(c->noise * (2.0 / one->count + 2.0 / other->count));
}

static double judge(trial *t, const conditions *c)
{
    const tally *before = &t->before, *low = &t->low, *after = &t->current;
    t->pulses++;
    if (low->count == 0 || after->count == 0) return t->worst_s;
    double own = mean(low) - mean(before), carry = mean(after) - mean(before);
    double noise = contrast(c, before, low);
    bool miss = t->stirred || own < -noise ||
                fabs(carry) > greater(contrast(c, before, after), MAX_CARRY * own);
    bool hit = !miss && own > noise;
    t->score += t->long_pulse ? (hit ? 4 : miss ? -4 : -1) : hit - 2 * miss;
    t->dull = hit || miss ? 0 : t->dull + 1;
    t->own += own;
    t->carry += carry;
    double least = lesser(mean(before), lesser(mean(low), mean(after)));
    return clip(t->spent_s - (1.0 + least) * t->expected_s, 0.0, t->worst_s);
}

static double end_pulse(audit *a, const conditions *c)
{
    trial *t = &a->trial;
    double lost_s = judge(t, c);
    t->unpaid_s += t->worst_s - lost_s;
    t->arm = ARM_CONTROL;
    t->wait = t->long_pulse ? 0 : draw(a);
    t->stirred = false;
    t->before = t->low = (tally){0};
    t->worst_s = t->spent_s = t->expected_s = 0.0;
    if (t->score >= PASS_SCORE + (t->retried ? 4 : 0) && t->carry < MAX_CARRY * t->own) succeed(a);
    else if (t->score <= -FAIL_SCORE || t->dull >= MAX_DULL || t->pulses >= MAX_PULSES) {
        lost_s += t->unpaid_s;
        fail(a);
    }
    return lost_s;
}

static void end_control(audit *a, const conditions *c, const ledger *l, int cycle, double now_s)
{
    trial *t = &a->trial;
    if (t->current.count == 0) return;
    if (!t->long_pulse && t->before.count > 0 && t->pulses > 0 &&
        mean(&t->current) - mean(&t->before) > 1.5 * contrast(c, &t->before, &t->current))
        t->stirred = true;
    t->before = t->current;
    if (t->pulses == 0 && t->agreed < AGREEMENTS) {
        bool agrees = fabs(mean(&t->current)) < 2.0 * contrast(c, &t->current, &t->current);
        t->agreed = agrees || ++t->doubted > MAX_DOUBTED + cycle
                        ? t->agreed + (t->fine ? 1 : AGREEMENTS)
                        : 0;
        if (t->agreed < AGREEMENTS) return;
    }
    if (t->wait > 0) {
        t->wait--;
        return;
    }
    if (now_s < t->until_s || l->debt_s >= l->limit_s || l->budget <= 0.0) return;
    t->arm = ARM_LOW;
    int patience = t->long_pulse ? 3 : cycle < 5 ? cycle + 1 : 6;
    if (!a->may_soak || t->dull < patience || t->score > 0) return;
    t->arm = ARM_SOAK;
    t->until_s = now_s + a->soak_scale * greater(SOAK_S, SOAK_CYCLES * l->cycle_s);
    a->soak_scale = lesser(1.5 * a->soak_scale, 3.0);
    t->soak_limit_s = l->debt_s + 0.3 * l->cycle_s;
}

double tmpc_audit_next_arm(audit *a, const conditions *c, const ledger *l, int cycle, double now_s)
{
    trial *t = &a->trial;
    double lost_s = 0.0;
    if (t->arm == ARM_CONTROL) {
        end_control(a, c, l, cycle, now_s);
    } else if (t->arm == ARM_LOW && !t->fine && t->low.count == 0 && t->extended < 3) {
        t->extended++;
    } else if (t->arm == ARM_LOW) {
        t->extended = 0;
        t->arm = ARM_AFTER;
        if (t->long_pulse) t->until_s = now_s + COARSEST_LATENCY_S;
    } else if (t->arm == ARM_AFTER) {
        lost_s = end_pulse(a, c);
    } else if (t->arm == ARM_SOAK) {
        t->soak_limit_s = lesser(t->soak_limit_s, l->debt_s + 0.3 * l->cycle_s + 1e-3);
        a->may_soak = l->debt_s < lesser(t->soak_limit_s, l->limit_s);
        if (!a->may_soak || c->jumped || now_s >= t->until_s) {
            t->arm = ARM_DRAIN;
            t->until_s = now_s + COARSEST_LATENCY_S;
        }
    } else if (now_s >= t->until_s && !a->may_soak && !t->fine) {
        fail(a);
    } else if (now_s >= t->until_s) {
        bool retried = t->retried;
        assume(a, t->latency_s, STAGE_PULSES);
        t->retried = retried;
        t->wait = a->may_soak && t->fine ? cycle : 0;
    }
    t->current = (tally){0};
    return lost_s;
}

int tmpc_audit_rung(audit *a, const ladder *l, int top, double span_s, double cycle_s)
{
    trial *t = &a->trial;
    if (t->arm != ARM_LOW) return t->arm == ARM_SOAK ? 0 : top;
    t->long_pulse = !t->fine || (span_s >= LONG_PULSE_S && span_s >= 0.25 * cycle_s);
    double clock = span_s >= SHALLOW_PULSE_S && t->dull == 0 ? 0.75 : t->dull < 2 ? 0.5 : 0.0;
    int rung = top > 0 ? top - 1 : 0;
    while (rung > 0 && l->clock[rung] > clock) rung--;
    t->worst_s += 1.5 * span_s * (1.0 - l->clock[rung]);
    return rung;
}

void tmpc_audit_pulse(audit *a, bool lowered, double duration_s, double expected_s, bool settled)
{
    trial *t = &a->trial;
    t->spent_s += duration_s;
    t->expected_s += expected_s;
    if (settled)
        add(lowered ? &t->low : &t->current, clip(duration_s / expected_s - 1.0, -0.9, 3.0));
}

bool tmpc_audit_skips_dip(audit *a)
{
    a->trial.paired = a->trial.stage == STAGE_CARRY;
    a->trial.skipped = a->trial.paired && draw(a) == 0;
    return a->trial.skipped;
}

double tmpc_audit_carry(audit *a, double duration_s, double expected_s)
{
    trial *t = &a->trial;
    tally *skipped = &t->before, *dipped = &t->low;
    t->spent_s += duration_s;
    if (expected_s == 0.0) return 0.0;
    add(t->skipped ? skipped : dipped, clip(duration_s / expected_s - 1.0, -0.3, 0.3));
    if (skipped->count < MIN_PAIRS || dipped->count < MIN_PAIRS) return 0.0;
    double carry = mean(dipped) - mean(skipped), lost_s = carry * t->spent_s;
    double doubt = sqrt(mean_variance(dipped) + mean_variance(skipped));
    if (carry - 3.0 * doubt > 0.003) {
        a->retries = 0;
        if (t->latency_s < MIDDLE_LATENCY_S) assume(a, MIDDLE_LATENCY_S, STAGE_CARRY);
        else fail(a);
        return lost_s;
    }
    if (carry + 2.0 * doubt < 0.015 || skipped->count >= (carry > 1.5 * doubt ? 8 : 1) * MAX_PAIRS)
        t->stage = STAGE_TRUSTED;
    return 0.0;
}
