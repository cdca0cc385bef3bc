/* The samples of one segment, added up by event, thread and stack. All three go by the segment's own ids. A
 * zeroed table is empty. */
#pragma once

#include "base/id_index.h"
#include "base/vector.h"
#include "model/profile.h"

struct stack_key {
    uint32_t event, thread, stack;
};

struct stack_sum {
    struct stack_key key;
    struct amount amount;
};

struct stack_sums {
    VECTOR(struct stack_sum) all; /* in order of first appearance */
    struct id_index index;
};

void stack_sums_add(struct stack_sums *sums, struct stack_key key, struct amount amount);

/* Frees what is only needed for adding. */
void stack_sums_finish(struct stack_sums *sums);
void stack_sums_free(struct stack_sums *sums);
