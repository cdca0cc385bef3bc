#include "export/pprof/pprof_samples.h"

#define MOST_UNMERGED 8000000
#define PREFETCH_DISTANCE 16

static struct live_blocks *find_live(struct pprof_samples *samples, uint32_t node, uint32_t thread)
{
    samples->keys.words = 1;
    return vector_at(&samples->live, pair_intern(&samples->keys, node, thread, NULL));
}

struct live_blocks pprof_samples_live(struct pprof_samples *samples, const struct pprof_sample *sample)
{
    return samples->live.count > 0 ? *find_live(samples, sample->node, sample->thread)
                                   : (struct live_blocks){0};
}

static int keep_sample(void *list, const struct pprof_sample *sample, struct error *error)
{
    (void)error;
    vector_push((pprof_sample_list *)list, *sample);
    return 0;
}

static void merge(struct pprof_samples *samples, const struct trie *tree)
{
    pprof_sample_list merged = {0};

    pprof_samples_visit(samples, tree, keep_sample, &merged, NULL);
    vector_free(&samples->all);
    samples->all = merged;
    samples->merged = merged.count;
}

void pprof_samples_add(struct pprof_samples *samples, const struct trie *tree, uint32_t node,
                       const struct sum *sum, bool is_heap)
{
    struct pprof_sample sample = {node, sum->thread->id, sum->amount.samples, sum->amount.weight};

    if (is_heap) {
        struct live_blocks *live = find_live(samples, node, sample.thread);

        live->count += sum->live_allocations;
        live->weight += sum->amount.weight;
        sample.count = sum->made.allocations;
        sample.weight = sum->made.bytes;
    }
    vector_push(&samples->all, sample);
    if (samples->all.count - samples->merged >= MOST_UNMERGED)
        merge(samples, tree);
}

static void order_by_node(const pprof_sample_list *list, const struct trie *tree, u32_vector *ret)
{
    CLEANUP(u32_vector_free) u32_vector places = {0}, ends = {0};

    trie_order(tree->nodes.items, trie_count(tree), NULL, &places);
    vector_at(&ends, places.count);
    VECTOR_FOREACH(sample, list)
        ends.items[places.items[sample->node]]++;
    u32_vector_accumulate(&ends);
    vector_reserve(ret, list->count);
    for (size_t i = ret->count = list->count; i-- > 0;)
        ret->items[--ends.items[places.items[list->items[i].node]]] = (uint32_t)i;
}

int pprof_samples_visit(const struct pprof_samples *samples, const struct trie *tree,
                        pprof_sample_visitor visit, void *context, struct error *error)
{
    CLEANUP(u32_vector_free) u32_vector order = {0}, threads = {0}; /* those of the present node */
    const struct pprof_sample *all = samples->all.items;
    pprof_sample_list sums = {0}; /* by thread */
    int r = 0;

    order_by_node(&samples->all, tree, &order);
    for (size_t i = 0; i < order.count && r >= 0; i++) {
        const struct pprof_sample *sample = &all[order.items[i]];
        struct pprof_sample *sum = vector_at(&sums, sample->thread);

        if (i + PREFETCH_DISTANCE < order.count)
            prefetch(&all[order.items[i + PREFETCH_DISTANCE]]);
        if (sum->node != sample->node) {
            *sum = (struct pprof_sample){.node = sample->node, .thread = sample->thread};
            vector_push(&threads, sample->thread);
        }
        sum->count += sample->count;
        sum->weight += sample->weight;
        if (i + 1 < order.count && all[order.items[i + 1]].node == sample->node)
            continue;
        VECTOR_FOREACH(thread, &threads)
            r = r < 0 ? r : visit(context, &sums.items[*thread], error);
        threads.count = 0;
    }
    vector_free(&sums);
    return r;
}

void pprof_samples_free(struct pprof_samples *samples)
{
    vector_free(&samples->all);
    key_table_free(&samples->keys);
    vector_free(&samples->live);
    samples->merged = 0;
}
