/* One price on time shares an allowance among the kernels. Twin: tmpc/twin/market.py. */
#include <string.h>

#include "budget.h"

#define GOLDEN 0.6180339887498949
#define OPENING_PRICE 5.0
#define COSTLESS 0.05
#define MEMORY 0.7

/* Four shelves to an octave, read from the bits of the double, with the floor on an edge. */
static int shelf(const market *m, double price)
{
    double ratio = greater(price / m->floor, 1e-9);
    uint64_t bits;
    memcpy(&bits, &ratio, sizeof bits);
    int index = (int)(bits >> 50) - 4 * 1023 + FLOOR_SHELF;
    return index < 0 ? 0 : index < SHELVES ? index : SHELVES - 1;
}

int tmpc_market_choose(market *m, const ladder *l, const block *b, int top, double stall_ratio)
{
    /* The lower convex hull of energy against time, from the top down. */
    double stall_s = stall_ratio * b->stall_s, cost[MAX_RUNGS], price[MAX_RUNGS];
    int hull[MAX_RUNGS], corners = 0;
    for (int rung = top; rung >= 0; rung--) {
        cost[rung] = (l->power[rung] - l->power[0]) * (b->hoped_s[rung] + stall_s);
        if (corners > 0 && cost[rung] >= cost[hull[corners - 1]]) continue;
        while (corners > 0) {
            int from = hull[corners - 1];
            price[corners] = (cost[from] - cost[rung]) / (b->hoped_s[rung] - b->hoped_s[from]);
            if (corners == 1 || price[corners] < price[corners - 1]) break;
            corners--;
        }
        hull[corners++] = rung;
    }

    offers *o = &m->filling;
    double energy = l->power[top] * (b->times_s[top] + stall_s);
    o->time_s += b->weight * (b->times_s[top] + b->stall_s + b->dipped_s);
    o->energy += b->weight * (energy + l->power[0] * stall_ratio * b->dipped_s);
    m->dither += m->dither < 1.0 - GOLDEN ? GOLDEN : GOLDEN - 1.0;
    int chosen = top;
    for (int corner = 1; corner < corners; corner++) {
        int rung = hull[corner], index = shelf(m, price[corner]);
        double lower_energy = l->power[rung] * (b->times_s[rung] + stall_s);
        o->extra_s[index] += b->weight * (b->times_s[rung] - b->times_s[hull[corner - 1]]);
        o->extra_energy[index] += b->weight * (lower_energy - energy);
        energy = lower_energy;
        if (index + m->dither >= m->threshold) chosen = rung;
    }
    return chosen;
}

void tmpc_market_settle(market *m)
{
    offers *old = &m->settled, *fresh = &m->filling;
    if (fresh->time_s == 0.0) return;
    old->time_s = MEMORY * old->time_s + fresh->time_s;
    old->energy = MEMORY * old->energy + fresh->energy;
    for (int i = 0; i < SHELVES; i++) {
        old->extra_s[i] = MEMORY * old->extra_s[i] + fresh->extra_s[i];
        old->extra_energy[i] = MEMORY * old->extra_energy[i] + fresh->extra_energy[i];
    }
    memset(fresh, 0, sizeof *fresh);
}

double tmpc_market_time_threshold(const market *m, double extra_share)
{
    const offers *o = &m->settled;
    if (extra_share <= 0.0) return SHELVES;
    if (o->time_s == 0.0) return shelf(m, m->floor + OPENING_PRICE);
    double left_s = extra_share * o->time_s;
    for (int i = SHELVES - 1; i >= FLOOR_SHELF; i--) {
        if (o->extra_s[i] > left_s) return i + 1.0 - left_s / o->extra_s[i];
        left_s -= o->extra_s[i];
    }
    return FLOOR_SHELF;
}

bool tmpc_market_costless(const market *m, double share)
{
    double extra_s = 0.0;
    for (int i = 0; i < SHELVES; i++) extra_s += m->settled.extra_s[i];
    return extra_s < (share + COSTLESS) * m->settled.time_s;
}

double tmpc_market_power_threshold(const market *m, double power_cap)
{
    const offers *o = &m->settled;
    double excess = o->energy - power_cap * o->time_s;
    if (excess <= 0.0) return SHELVES;
    for (int i = SHELVES - 1; i >= 0; i--) {
        double relief = power_cap * o->extra_s[i] - o->extra_energy[i];
        if (relief > excess) return i + 1.0 - excess / relief;
        excess -= relief;
    }
    return 0.0;
}
