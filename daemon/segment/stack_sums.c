#include "segment/stack_sums.h"

#include "base/hash.h"

struct amount *stack_sums_find(struct stack_sums *sums, struct stack_key key)
{
    uint32_t hash = hash_pair(key.thread + (key.event << 24) + (key.role << 29), key.stack), position = hash;

    for (uint32_t id; (id = id_index_next(&sums->index, hash, &position));)
        if (memcmp(&sums->all.items[id - 1].key, &key, sizeof(key)) == 0)
            return &sums->all.items[id - 1].amount;
    vector_push(&sums->all, (struct stack_sum){.key = key});
    id_index_add(&sums->index, hash, (uint32_t)sums->all.count);
    return &sums->all.items[sums->all.count - 1].amount;
}

void stack_sums_order(const struct stack_sums *sums, const uint32_t *places, u32_vector *ret)
{
    CLEANUP(u32_vector_free) u32_vector starts = {0};

    VECTOR_FOREACH(sum, &sums->all)
        ++*vector_at(&starts, places ? places[sum->key.stack] : sum->key.stack);
    u32_vector_accumulate(&starts);
    vector_at(ret, sums->all.count);
    for (size_t i = ret->count = sums->all.count; i-- > 0;) {
        uint32_t stack = sums->all.items[i].key.stack;

        ret->items[--starts.items[places ? places[stack] : stack]] = (uint32_t)i;
    }
}

void stack_sums_finish(struct stack_sums *sums)
{
    id_index_free(&sums->index);
}

void stack_sums_free(struct stack_sums *sums)
{
    stack_sums_finish(sums);
    vector_free(&sums->all);
}
