/* Hash functions for tables. They resist accidents, not adversaries. */
#pragma once

#include <string.h>

#include "base/macros.h"

static inline uint64_t hash_u64(uint64_t value)
{
    __uint128_t product = (__uint128_t)(value ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint32_t hash_pair(uint32_t first, uint32_t second)
{
    return (uint32_t)hash_u64((uint64_t)first << 32 | second);
}

uint64_t hash_bytes(const void *data, size_t size, uint64_t seed);

static inline uint64_t hash_text(const char *text, uint64_t seed)
{
    return hash_bytes(text, strlen(text), seed);
}
