/* The rules of the addresses that have been unwound. A zeroed cache is empty.
 *
 * At the default rate, other programs have emptied the CPU's caches before each batch of samples, and a
 * lookup costs as many misses as it touches lines. So rules lie in order of first use, which puts the common
 * ones and those of one stack together, and each remembers which came after it last time. */
#pragma once

#include "base/id_index.h"
#include "base/vector.h"
#include "cfi/rule.h"

struct cached_rule {
    uint64_t address;
    uint32_t binary_serial;
    uint32_t next; /* an id, or 0 */
    struct rule rule;
};

struct rule_cache {
    VECTOR(struct cached_rule) rules; /* by id - 1 */
    struct id_index index;
    uint32_t last;
};

/* If it is new, the caller must fill in the result. That lasts until the next call. */
struct rule *rule_cache_find(struct rule_cache *cache, uint32_t binary_serial, uint64_t address,
                             bool *is_new);
void rule_cache_free(struct rule_cache *cache);
