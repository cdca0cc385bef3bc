#include "unwind/rule_cache.h"

#include "base/hash.h"

/* 5 MiB in all. A compiler, the worst case known, calls from about 20,000 addresses. */
#define MOST_RULES (96 * KIB - 1)

static bool is_for(const struct rule_cache *cache, uint32_t id, uint32_t binary_serial, uint64_t address)
{
    return id > 0 && cache->rules.items[id - 1].address == address &&
           cache->rules.items[id - 1].binary_serial == binary_serial;
}

static uint32_t look_up(struct rule_cache *cache, uint32_t binary_serial, uint64_t address, bool *is_new)
{
    uint32_t hash = (uint32_t)hash_u64(address ^ (uint64_t)binary_serial << 40), position = hash;

    for (uint32_t id; (id = id_index_next(&cache->index, hash, &position));)
        if (is_for(cache, id, binary_serial, address))
            return id;
    if (cache->rules.count == MOST_RULES)
        rule_cache_free(cache);
    vector_push(&cache->rules, (struct cached_rule){.address = address, .binary_serial = binary_serial});
    id_index_add(&cache->index, hash, (uint32_t)cache->rules.count);
    *is_new = true;
    return (uint32_t)cache->rules.count;
}

struct rule *rule_cache_find(struct rule_cache *cache, uint32_t binary_serial, uint64_t address, bool *is_new)
{
    uint32_t id = cache->last > 0 ? cache->rules.items[cache->last - 1].next : 0;

    *is_new = false;
    if (!is_for(cache, id, binary_serial, address)) {
        id = look_up(cache, binary_serial, address, is_new);
        if (cache->last > 0)
            cache->rules.items[cache->last - 1].next = id;
    }
    cache->last = id;
    return &cache->rules.items[id - 1].rule;
}

void rule_cache_free(struct rule_cache *cache)
{
    vector_free(&cache->rules);
    id_index_free(&cache->index);
    cache->last = 0;
}
