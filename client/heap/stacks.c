#include "client/heap/stacks.h"

#include <string.h>

#define FIRST_CAPACITY (8 * KIB)
#define MAX_CAPACITY (64 * MIB)

static bool grow(struct stacks *stacks)
{
    size_t capacity = MAX(2 * stacks->capacity, FIRST_CAPACITY);
    uint64_t *addresses = capacity <= MAX_CAPACITY ? pages_allocate(capacity * sizeof(*addresses)) : NULL;

    if (!addresses)
        return false;
    if (stacks->count > 0)
        memcpy(addresses, stacks->addresses, stacks->count * sizeof(*addresses));
    pages_free(stacks->addresses, stacks->capacity * sizeof(*addresses));
    stacks->addresses = addresses;
    stacks->capacity = capacity;
    return true;
}

struct stack *stacks_put(struct stacks *stacks, uint64_t key, const uint64_t *addresses, size_t depth,
                         bool cut)
{
    struct stack *stack = table_find(&stacks->table, key);

    if (stack)
        return stack;
    stacks->table.entry_size = sizeof(*stack);
    if (stacks->count + depth >= stacks->capacity && !grow(stacks))
        return NULL;
    stack = table_put(&stacks->table, key);
    if (!stack)
        return NULL;
    *stack = (struct stack){key, (uint32_t)stacks->count, (uint32_t)depth, 0, cut};
    memcpy(stacks->addresses + stacks->count, addresses, depth * sizeof(*addresses));
    stacks->count += depth;
    return stack;
}

void stacks_free(struct stacks *stacks)
{
    table_free(&stacks->table);
    pages_free(stacks->addresses, stacks->capacity * sizeof(*stacks->addresses));
    *stacks = (struct stacks){0};
}
