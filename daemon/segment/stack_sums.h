/* Amounts added up by event, thread and stack, which go by the ids of one segment. A zeroed table is empty.
 */
#pragma once

#include "base/id_index.h"
#include "base/vector.h"
#include "model/profile.h"

struct stack_key {
    uint32_t event, thread, stack;
    uint32_t role; /* an enum sum_role */
};

struct stack_sum {
    struct stack_key key;
    struct amount amount;
};

struct stack_sums {
    VECTOR(struct stack_sum) all; /* in order of first appearance */
    struct id_index index;
};

/* Adds it, as zero, if it is new. It stays where it is until the next one is added. */
struct amount *stack_sums_find(struct stack_sums *sums, struct stack_key key);

static inline void stack_sums_add(struct stack_sums *sums, struct stack_key key, struct amount amount)
{
    struct amount *sum = stack_sums_find(sums, key);

    sum->samples += amount.samples;
    sum->weight += amount.weight;
    sum->variance += amount.variance;
}

/* Lists the positions of the sums in the order of their stacks' places, and else as they are. With NULL, a
 * stack is its own place. */
void stack_sums_order(const struct stack_sums *sums, const uint32_t *places, u32_vector *ret);

/* Frees what is only needed for adding. */
void stack_sums_finish(struct stack_sums *sums);
void stack_sums_free(struct stack_sums *sums);
