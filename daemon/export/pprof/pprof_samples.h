/* Sums by thread and stack, for a profile. There can be millions, and finding each by its hash would miss the
 * CPU's caches. So they are only listed as they come, and sorted now and then, which makes equal ones meet.
 */
#pragma once

#include "base/error.h"
#include "base/intern.h"
#include "base/trie.h"
#include "model/profile.h"

struct pprof_sample {
    uint32_t node, thread;
    uint64_t count, weight; /* of the heap: all that was allocated */
};

typedef VECTOR(struct pprof_sample) pprof_sample_list;

struct live_blocks {
    uint64_t count, weight;
};

/* A zeroed list is empty. */
struct pprof_samples {
    pprof_sample_list all;
    size_t merged;         /* so many of them, from the first, are distinct and in order */
    struct key_table keys; /* of the heap: (node, thread) */
    VECTOR(struct live_blocks) live;
};

void pprof_samples_add(struct pprof_samples *samples, const struct trie *tree, uint32_t node,
                       const struct sum *sum, bool is_heap);

/* Visits them added up, with each subtree's together, until that returns a negative value. */
typedef int (*pprof_sample_visitor)(void *context, const struct pprof_sample *sample, struct error *error);
int pprof_samples_visit(const struct pprof_samples *samples, const struct trie *tree,
                        pprof_sample_visitor visit, void *context, struct error *error);

/* Nothing, unless it is of the heap. */
struct live_blocks pprof_samples_live(struct pprof_samples *samples, const struct pprof_sample *sample);
void pprof_samples_free(struct pprof_samples *samples);
