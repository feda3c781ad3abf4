/* Kernels by id, in fixed memory. Twin: tmpc/twin/table.py. */
#include <string.h>

#include "budget.h"

#define STALE_ROUNDS 4

static uint32_t bucket_count(int capacity)
{
    uint32_t count = 2;
    while (count < 2u * (uint32_t)capacity) count *= 2;
    return count;
}

static size_t stride(int rungs)
{
    return sizeof(kernel) + (size_t)(rungs * (rungs + 2)) * sizeof(double);
}

static int32_t *bucket(const table *t, uint64_t id)
{
    uint32_t hash = (uint32_t)(((id ^ id >> 32) * UINT64_C(0x9E3779B97F4A7C15)) >> 32);
    return (int32_t *)storage_at(t, t->capacity) + (hash & t->bucket_mask);
}

size_t tmpc_table_size(int capacity, int rungs)
{
    return (size_t)capacity * stride(rungs) + bucket_count(capacity) * sizeof(int32_t);
}

void tmpc_table_init(table *t, int capacity, int rungs)
{
    *t = (table){capacity, 0, 0, bucket_count(capacity) - 1, stride(rungs)};
    memset(storage_at(t, capacity), 0xFF, bucket_count(capacity) * sizeof(int32_t));
}

int32_t tmpc_table_find(const table *t, uint64_t id)
{
    int32_t slot = *bucket(t, id);
    while (slot != NONE && storage_at(t, slot)->id != id) slot = storage_at(t, slot)->chain;
    return slot;
}

static int32_t evict(table *t, int64_t launch)
{
    int32_t slot = t->hand;
    const kernel *k = storage_at(t, slot);
    t->hand = (slot + 1) % t->capacity;
    if (launch - k->last_launch <= (int64_t)STALE_ROUNDS * t->capacity) return NONE;
    int32_t *link = bucket(t, k->id);
    while (*link != slot) link = &storage_at(t, *link)->chain;
    *link = k->chain;
    return slot;
}

int32_t tmpc_table_add(table *t, uint64_t id, int64_t launch)
{
    int32_t slot = t->used < t->capacity ? t->used++ : evict(t, launch);
    if (slot == NONE) return NONE;
    kernel *k = storage_at(t, slot);
    memset(k, 0, t->stride);
    k->id = id;
    k->next = NONE;
    k->share = 1.0;
    k->chain = *bucket(t, id);
    *bucket(t, id) = slot;
    return slot;
}
