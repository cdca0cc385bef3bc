/* The stacks of one segment as a cursor's objects, which are made when first needed. A stack goes by the id
 * of its leaf's node. */
#pragma once

#include "query/cursor.h"
#include "query/objects.h"

/* Set the first three, unpack the dictionary, and lengthen locations to as many as that has. */
struct segment_stacks {
    const struct segment *segment;
    struct objects *objects;
    bool only_functions; /* as in struct needs */
    struct dictionary dictionary;

    VECTOR(const struct stored_binary *) binaries;
    VECTOR(const struct function *) functions;
    VECTOR(struct source_line) files; /* by string; only the file is set */
    VECTOR(const struct location *) locations;
    size_t locations_made;
    u32_vector folds; /* by node */
    u32_vector memos; /* by location */
    u32_vector path;
    VECTOR(const struct location *) frames;
};

void segment_stacks_free(struct segment_stacks *stacks);

/* As their namesakes in cursor.h. */
const struct location *segment_stacks_leaf(struct segment_stacks *stacks, uint32_t node);
bool segment_stacks_in_kernel(const struct segment_stacks *stacks, uint32_t node);
size_t segment_stacks_list(struct segment_stacks *stacks, uint32_t node, const struct location *const **ret);
uint32_t segment_stacks_fold(struct segment_stacks *stacks, uint32_t node, stack_step step, void *context);
void segment_stacks_forget_folds(struct segment_stacks *stacks);

/* The tables of a large segment are far beyond the CPU's caches, but the next stacks to fold are known. */
static inline void segment_stacks_expect(const struct segment_stacks *stacks, uint64_t node)
{
    if (node < stacks->folds.count)
        prefetch(&stacks->folds.items[node]);
}
