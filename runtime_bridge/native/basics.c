/* The time and the hash that every part shares. */
#define _DEFAULT_SOURCE
#include <time.h>

#include "tmpc_session.h"

double tmpc_now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

uint64_t tmpc_hash(uint64_t id, const void *bytes, size_t size)
{
    const unsigned char *byte = bytes;
    id ^= UINT64_C(0xCBF29CE484222325); /* FNV-1a */
    while (size--) id = (id ^ *byte++) * UINT64_C(0x100000001B3);
    return id;
}
