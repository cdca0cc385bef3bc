#include "query/stack_sums.h"

#include "base/hash.h"

void stack_sums_add(struct stack_sums *sums, struct stack_key key, struct amount amount)
{
    uint32_t hash = hash_pair(hash_pair(key.event, key.thread), key.stack), position = hash;

    for (uint32_t id; (id = id_index_next(&sums->index, hash, &position));) {
        struct stack_sum *sum = &sums->all.items[id - 1];

        if (memcmp(&sum->key, &key, sizeof(key)) == 0) {
            sum->amount.samples += amount.samples;
            sum->amount.weight += amount.weight;
            sum->amount.variance += amount.variance;
            return;
        }
    }
    vector_push(&sums->all, (struct stack_sum){key, amount});
    id_index_add(&sums->index, hash, (uint32_t)sums->all.count);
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
