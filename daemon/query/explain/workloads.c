#include "query/explain/workloads.h"

#include <math.h>

#include "base/text.h"

/* The heap is weighed at no more points than these, of all stacks and bins together. */
#define MOST_HEAP_HITS 2000000

void workload_free(struct workload *workload)
{
    vector_free(&workload->hits);
    vector_free(&workload->first_hit);
    vector_free(&workload->blocks);
}

const char *workload_service_of(const struct stored_thread *thread)
{
    return text_ends_with(thread->labels->unit, ".service") ? thread->labels->unit : "";
}

static bool differ_only_in_digits(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "0123456789.");
        b += strspn(b, "0123456789.");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

/* Whether one workload began as another ended and is the same service, as when a program has its version in
 * its name. */
static bool takes_over(const struct history *history, const struct workload *old,
                       const struct workload *newer)
{
    int64_t whole = span_length(history->span);
    const char *service = workload_service_of(old->thread);

    if (span_length(old->seen) < whole / 25 || span_length(newer->seen) < whole / 200 ||
        newer->seen.since < old->seen.until - whole / 200 || newer->seen.until <= old->seen.until ||
        !((*service && text_equal(service, workload_service_of(newer->thread))) ||
          differ_only_in_digits(old->thread->process->name, newer->thread->process->name)))
        return false;
    return history_seconds_in(history, (struct span){old->seen.until, newer->seen.since}) <
           history->seconds / 200;
}

static void join_successors(struct history *history)
{
    struct workload *workloads = history->workloads.items;

    VECTOR_FOREACH(old, &history->workloads) {
        bool has_ended = old->seen.until < history->span.until - span_length(history->span) / 200;

        for (struct workload *newer = old + 1; has_ended && newer < workloads + history->workloads.count;
             newer++) {
            if (span_length(old->seen) < span_length(history->span) / 25)
                break;
            if (!takes_over(history, old, newer))
                continue;
            vector_splice(&old->hits, old->hits.count, 0, newer->hits.items, newer->hits.count);
            vector_splice(&old->blocks, old->blocks.count, 0, newer->blocks.items, newer->blocks.count);
            old->seen = span_join(old->seen, newer->seen);
            old->weight += newer->weight;
            workload_free(newer);
            *newer = (struct workload){.thread = newer->thread, .seen = NO_SPAN};
            VECTOR_FOREACH(life, &history->threads)
                if (life->workload == newer - workloads)
                    life->workload = (uint32_t)(old - workloads);
        }
    }
}

/* A counting sort by bin. Hits mostly come in order already, except those of waits and of the heap. */
static void order_hits(const struct history *history, struct workload *workload)
{
    CLEANUP(u32_vector_free) u32_vector next = {0};
    bool is_ordered = true;
    uint32_t last = 0;

    vector_free(&workload->first_hit);
    vector_at(&workload->first_hit, history->bins.count);
    vector_reserve(&workload->hits, 1);
    VECTOR_FOREACH(hit, &workload->hits) {
        is_ordered &= hit->tick / TICKS_PER_BIN >= last;
        last = hit->tick / TICKS_PER_BIN;
        workload->first_hit.items[last + 1]++;
    }
    u32_vector_accumulate(&workload->first_hit);
    if (is_ordered)
        return;

    AUTO_FREE struct hit *hits = xmemdup(workload->hits.items, workload->hits.count * sizeof(struct hit));
    vector_splice(&next, 0, 0, workload->first_hit.items, history->bins.count);
    for (size_t i = 0; i < workload->hits.count; i++)
        workload->hits.items[next.items[hits[i].tick / TICKS_PER_BIN]++] = hits[i];
}

static int compare_workloads(const void *left, const void *right)
{
    const struct workload *a = left, *b = right;

    return COMPARE(b->weight, a->weight) ?: COMPARE(a->number, b->number);
}

void workloads_rank(struct history *history)
{
    CLEANUP(u32_vector_free) u32_vector ranks = {0};
    size_t kept = 0;

    VECTOR_FOREACH(life, &history->threads)
        if (life->thread) {
            struct workload *workload = &history->workloads.items[life->workload];

            workload->seen = span_join(workload->seen, life->seen);
        }
    join_successors(history);
    VECTOR_FOREACH(workload, &history->workloads) {
        workload->number = (uint32_t)(workload - history->workloads.items);
        if (span_length(workload->seen) > 0)
            history->workloads.items[kept++] = *workload;
    }
    history->workloads.count = kept;
    vector_sort(&history->workloads, compare_workloads);
    for (uint32_t rank = 0; rank < kept; rank++) {
        struct workload *workload = &history->workloads.items[rank];

        *vector_at(&ranks, workload->number) = rank;
        history->weight += workload->weight;
        if (rank < HISTORY_MOST_WORKLOADS)
            order_hits(history, workload);
    }
    VECTOR_FOREACH(life, &history->threads)
        life->workload = *vector_at(&ranks, life->workload);
}

static int compare_blocks(const void *left, const void *right)
{
    const struct heap_block *a = left, *b = right;

    return COMPARE(a->stack, b->stack) ?: COMPARE(a->thread, b->thread);
}

/* Adds hits for blocks of one stack and thread: what was live in the middle of each bin. */
static void weigh_run(const struct history *history, struct workload *workload,
                      const struct heap_block *blocks, size_t count, double *changes, double least)
{
    double bytes = 0, largest = 0;

    for (size_t i = 0; i < count; i++)
        bytes += blocks[i].freed > 0 ? blocks[i].bytes : 0;
    if (bytes <= least)
        return;
    memset(changes, 0, (history->bins.count + 1) * sizeof(double));
    for (const struct heap_block *block = blocks; block < blocks + count; block++)
        if (block->freed > 0) {
            changes[(block->made + TICKS_PER_BIN / 2) / TICKS_PER_BIN] += block->bytes;
            changes[MIN(((size_t)block->freed + TICKS_PER_BIN / 2) / TICKS_PER_BIN, history->bins.count)] -=
                block->bytes;
        }
    bytes = 0;
    for (uint32_t bin = 0; bin < history->bins.count && workload->hits.count < MOST_HEAP_HITS; bin++) {
        double weight = (bytes += changes[bin]) * history->bins.items[bin].seconds;

        largest = fmax(largest, bytes);

        /* A level is not sampled anew in each bin, so its hits get next to no variance. */
        if (weight > 0 && bytes > largest * 1e-9)
            vector_push(&workload->hits, (struct hit){bin * TICKS_PER_BIN + TICKS_PER_BIN / 2, blocks->stack,
                                                      blocks->thread, (float)weight, (float)weight});
    }
}

void workload_weigh_blocks(const struct history *history, struct workload *workload)
{
    AUTO_FREE double *changes = xcalloc(history->bins.count + 1, sizeof(double));
    const struct heap_block *blocks = workload->blocks.items;
    double least = workload->weight / fmax(history->seconds, 1) / 1000;

    vector_sort(&workload->blocks, compare_blocks);
    for (size_t first = 0, end = 0; first < workload->blocks.count; first = end) {
        while (end < workload->blocks.count && compare_blocks(&blocks[first], &blocks[end]) == 0)
            end++;
        weigh_run(history, workload, blocks + first, end - first, changes, least);
    }
    order_hits(history, workload);
}
