#include "query/explain/leaks.h"

#include <math.h>

#include "query/analyze/significance.h"

#define POINTS 240
#define STRETCHES 5

/* A process must live this long, or for such a part of the span. The heap of a short one, such as a compiler,
 * grows to its end without leaking. */
#define LONG_LIFE HOUR
#define LONG_LIFE_PARTS 20

#define LEAST_BYTES (256.0 * KIB)
#define LEAST_SHARE 0.02 /* of the process's heap at the end */
#define LEAST_LIFE_PART 0.1

/* A call path holds little else if so much of all that it allocated has leaked. */
#define MOSTLY 0.85

struct node {
    double allocated, kept; /* bytes: in all; and made after the first moments and live at the end */
    uint32_t first_child, next_sibling;
    uint32_t place, size; /* of its subtree, in a depth-first order */
};

/* One process's life. */
struct life {
    struct history *history;
    struct names *names;
    struct findings *findings;
    size_t workload;
    struct heap_block *blocks;
    size_t count;
    uint32_t first, last; /* ticks */
    bool goes_on;
    double heap, least; /* bytes at the end; the least leak */

    struct trie tree;
    VECTOR(struct node) nodes;
    u32_vector node_of_block;
};

struct growth {
    uint32_t since; /* a tick */
    double bytes;
};

static void life_free(struct life *life)
{
    trie_free(&life->tree);
    vector_free(&life->nodes);
    vector_free(&life->node_of_block);
}

static uint32_t add_frame(void *context, uint32_t caller, uint32_t function)
{
    struct life *life = context;
    uint32_t node = trie_child(&life->tree, caller, names_find(life->names, function));

    if (node == life->nodes.count) {
        vector_push(&life->nodes, (struct node){.next_sibling = life->nodes.items[caller].first_child});
        life->nodes.items[caller].first_child = node;
    }
    return node;
}

static bool is_kept(const struct life *life, const struct heap_block *block)
{
    return block->made <= life->last && block->freed > life->last;
}

static void build_tree(struct life *life)
{
    uint32_t settled = life->first + (life->last - life->first) / 50;

    vector_at(&life->nodes, 0);
    history_forget_folds(life->history);
    for (const struct heap_block *block = life->blocks; block < life->blocks + life->count; block++) {
        uint32_t id = history_fold(life->history, block->stack, add_frame, life);

        vector_push(&life->node_of_block, id);
        life->nodes.items[id].allocated += block->bytes;
        life->nodes.items[id].kept += is_kept(life, block) && block->made > settled ? block->bytes : 0;
        life->heap += is_kept(life, block) ? block->bytes : 0;
    }

    struct node *nodes = life->nodes.items;
    for (uint32_t id = (uint32_t)life->nodes.count; id-- > 0;) {
        struct node *parent = &nodes[id > 0 ? trie_node(&life->tree, id).parent : 0];

        nodes[id].size++;
        if (id > 0) {
            parent->allocated += nodes[id].allocated;
            parent->kept += nodes[id].kept;
            parent->size += nodes[id].size;
        }
    }
    VECTOR_FOREACH(node, &life->nodes)
        for (uint32_t child = node->first_child, place = node->place + 1; child;
             child = nodes[child].next_sibling) {
            nodes[child].place = place;
            place += nodes[child].size;
        }
}

static bool is_under(const struct life *life, size_t block, uint32_t node)
{
    const struct node *nodes = life->nodes.items;

    return life->blocks[block].freed > 0 &&
           nodes[life->node_of_block.items[block]].place - nodes[node].place < nodes[node].size;
}

static uint32_t tick_at(const struct life *life, size_t point)
{
    return life->first + (uint32_t)((uint64_t)(life->last - life->first) * point / (POINTS - 1));
}

/* The first point at or after a tick; POINTS if there is none. */
static size_t point_from(const struct life *life, uint32_t tick)
{
    uint64_t length = life->last - life->first;

    return tick > life->last ? POINTS : ((uint64_t)(tick - life->first) * (POINTS - 1) + length - 1) / length;
}

static void draw_levels(const struct life *life, uint32_t node, double levels[static POINTS + 1])
{
    memset(levels, 0, (POINTS + 1) * sizeof(double));
    for (size_t i = 0; i < life->count; i++)
        if (is_under(life, i, node)) {
            levels[point_from(life, life->blocks[i].made)] += life->blocks[i].bytes;
            levels[point_from(life, life->blocks[i].freed)] -= life->blocks[i].bytes;
        }
    for (size_t point = 1; point < POINTS; point++)
        levels[point] += levels[point - 1];
}

/* The knee of the line that is level at first and then rises, with the least squares. */
static size_t find_knee(const double *levels)
{
    const size_t settled = POINTS / 50;
    double best = 0, count = POINTS - settled;
    size_t knee = 0;

    for (size_t at = settled; at < POINTS * (1 - LEAST_LIFE_PART / 2); at++) {
        double x = 0, xx = 0, xy = 0, y = 0;

        for (size_t point = settled; point < POINTS; point++) {
            double rise = point > at ? (double)(point - at) : 0;

            x += rise;
            xx += rise * rise;
            xy += rise * levels[point];
            y += levels[point];
        }

        double fit = (xy - x * y / count) / sqrt(xx - x * x / count);
        if (fit > best) {
            best = fit;
            knee = at;
        }
    }
    return knee > settled ? knee : 0;
}

static double floor_of(const double *levels, size_t knee, size_t stretch)
{
    size_t length = POINTS - 1 - knee;
    double least = INFINITY;

    for (size_t point = knee + length * stretch / STRETCHES;
         point <= MIN(knee + length * (stretch + 1) / STRETCHES, POINTS - 1); point++)
        least = fmin(least, levels[point]);
    return least;
}

/* The first stretch is not held against it, as a program takes much of its memory at once when it starts. */
static bool keeps_rising(const double *levels, size_t knee, double *ret)
{
    double floors[STRETCHES + 1];

    for (size_t stretch = 0; stretch <= STRETCHES; stretch++)
        floors[stretch] = floor_of(levels, knee, stretch);
    *ret = floors[STRETCHES] - floors[1];
    for (size_t stretch = 2; stretch <= STRETCHES; stretch++)
        if (floors[stretch] - floors[stretch - 1] <
            (stretch == STRETCHES ? 0.35 : 0.2) * *ret / (STRETCHES - 1))
            return false;
    for (size_t point = 0; point < knee; point++) /* it has been as high before, and came down */
        if (levels[point] > floors[STRETCHES] - *ret / 4)
            return false;
    return *ret > 0;
}

/* A leak that was slower at first began before its knee, and has left blocks from then. */
static uint32_t find_first_loss(const struct life *life, uint32_t node, uint32_t knee)
{
    uint32_t margin = (life->last - life->first) / 50, first = knee;
    size_t count = 0;

    for (size_t i = 0; i < life->count; i++) {
        const struct heap_block *block = &life->blocks[i];

        if (is_under(life, i, node) && is_kept(life, block) && block->made > life->first + margin &&
            block->made < knee) {
            first = MIN(first, block->made);
            count++;
        }
    }
    if (count < 3)
        first = knee;
    return first <= life->first + 2 * margin ? life->first : first;
}

static bool find_growth(const struct life *life, uint32_t node, struct growth *ret)
{
    double levels[POINTS + 1], rise, old = 0, outlived = 0, variance = 0;

    draw_levels(life, node, levels);

    size_t knee = find_knee(levels);
    if (POINTS - knee < LEAST_LIFE_PART * POINTS || !keeps_rising(levels, knee, &rise))
        return false;

    uint32_t since = tick_at(life, knee), from = since + (life->last - since) / STRETCHES,
             middle = from + (life->last - from) / 2;
    for (size_t i = 0; i < life->count; i++) {
        const struct heap_block *block = &life->blocks[i];
        bool was_there = block->made <= from && block->freed > from;

        if (!is_under(life, i, node))
            continue;
        if (block->made >= from && block->freed <= life->last &&
            block->freed - block->made > (life->last - from) / 4)
            outlived += block->bytes;
        if (was_there == is_kept(life, block))
            continue;
        variance += block->bytes * block->bytes;
        old += !was_there && block->made <= middle ? block->bytes : 0;
    }
    *ret = (struct growth){find_first_loss(life, node, since),
                           fmin(rise * STRETCHES / (STRETCHES - 1), levels[POINTS - 1])};
    return ret->bytes >= life->least && old >= 0.25 * rise && outlived < 0.3 * rise &&
           rise >= significance_threshold(100) * sqrt(variance);
}

static enum role role_of(const struct life *life, uint32_t node)
{
    return names_role(life->names, node > 0 ? trie_node(&life->tree, node).label : 0);
}

/* Whether its function allocates for other callers too, as xmalloc() does. */
static bool is_shared(const struct life *life, uint32_t node)
{
    double elsewhere = 0;

    for (uint32_t other = 1; other < life->nodes.count; other++)
        if (other != node && trie_node(&life->tree, other).label == trie_node(&life->tree, node).label)
            elsewhere += life->nodes.items[other].allocated;
    return elsewhere > 0.05 * life->nodes.items[node].allocated;
}

static void report(struct life *life, uint32_t node, struct growth growth)
{
    struct history *history = life->history;
    const struct heap_block *example = life->blocks;
    struct episode episode = {
        .kind = EPISODE_LEAK,
        .span = {history_time_of_tick(history, growth.since),
                 life->goes_on ? history->span.until : history_time_of_tick(history, life->last)},
        .goes_on = life->goes_on,
        .workload = life->workload,
        .excess = growth.bytes,
        .rise = growth.bytes < 0.999 * life->heap ? growth.bytes / (life->heap - growth.bytes) : INFINITY,
    };
    int64_t slack = span_length(episode.span) / 30 + history->width;

    for (size_t i = 0; i < life->count; i++)
        if (is_under(life, i, node) && is_kept(life, &life->blocks[i]) &&
            life->blocks[i].made >= growth.since)
            example = &life->blocks[i];
    episode.thread = episode.base_thread = history->threads.items[example->thread].thread;
    episode.start = (struct span){episode.span.since - slack, episode.span.since + slack};
    episode.base =
        (struct span){episode.span.since, episode.span.since + span_length(episode.span) / STRETCHES};
    episode.rate = growth.bytes * SECOND / (double)MAX(span_length(episode.span), 1);

    uint32_t named = node;
    for (uint32_t outer = node;
         outer > 0 && (role_of(life, named) == ROLE_SYSTEM || is_shared(life, named));) {
        outer = trie_node(&life->tree, outer).parent;
        if (role_of(life, outer) == ROLE_APP ||
            (outer > 0 && role_of(life, named) == ROLE_SYSTEM && role_of(life, outer) == ROLE_ENTRY))
            named = outer;
    }
    episode_trace(&life->tree, named, life->names, episode.span.since, &episode.path);
    vector_push(&life->findings->episodes, episode);
    for (size_t i = 0; i < life->count; i++)
        if (is_under(life, i, node) && is_kept(life, &life->blocks[i]) &&
            life->blocks[i].made >= growth.since)
            life->blocks[i].freed = 0;
}

/* Returns whether it reported anything. Only paths with a part of the growth are followed, so there are few.
 */
static bool search_node(struct life *life, uint32_t id, unsigned depth)
{
    const struct node *node = &life->nodes.items[id];
    bool has_found = false;
    struct growth growth;

    if (node->kept < life->least || depth > 2048)
        return false;

    bool is_own = role_of(life, id) == ROLE_APP && node->allocated < 0.98 * life->nodes.items[0].allocated &&
                  node->kept >= MOSTLY * node->allocated;
    if (is_own && find_growth(life, id, &growth)) {
        report(life, id, growth);
        return true;
    }
    for (uint32_t child = node->first_child; child; child = life->nodes.items[child].next_sibling)
        has_found |= search_node(life, child, depth + 1);
    if (has_found || is_own || !find_growth(life, id, &growth))
        return has_found;
    report(life, id, growth);
    return true;
}

/* Sets the first and last ticks, and returns whether the process lived long enough to be judged. The last
 * hundredth is cut off, because a program may take a moment to give up its heap. */
static bool measure_life(struct life *life)
{
    const struct history *history = life->history;
    uint32_t end = history_tick_of_time(history, history->span.until), last = 0;

    life->first = UINT32_MAX;
    for (const struct heap_block *block = life->blocks; block < life->blocks + life->count; block++) {
        life->first = MIN(life->first, block->made);
        last = MAX(last, MIN(block->freed, end));
        life->goes_on |= block->freed == STILL_LIVE;
    }
    if (last <= life->first + POINTS)
        return false;
    life->last = last - (last - life->first) / 100;
    return history_time_of_tick(history, last) - history_time_of_tick(history, life->first) >=
           MAX(MIN(LONG_LIFE, span_length(history->span) / LONG_LIFE_PARTS), SECOND);
}

static bool is_same_leak(const struct episode *a, const struct episode *b)
{
    return episodes_share_path(a, b) || (a->path.count == 0 && b->path.count == 0);
}

/* The workers of a service, and its runs between restarts, have one leak. */
static void merge_leaks(episode_vector *episodes)
{
    size_t kept = 0;

    for (size_t i = 0; i < episodes->count; i++) {
        struct episode *leak = &episodes->items[i], *known = episodes->items;

        while (known < episodes->items + kept && !is_same_leak(known, leak))
            known++;
        if (known == episodes->items + kept) {
            episodes->items[kept++] = *leak;
            continue;
        }

        bool is_beside = span_length(span_intersect(known->span, leak->span)) > span_length(leak->span) / 2;
        known->rate = is_beside && leak->goes_on == known->goes_on ? known->rate + leak->rate
                                                                   : fmax(known->rate, leak->rate);
        known->excess = is_beside && leak->goes_on == known->goes_on ? known->excess + leak->excess
                                                                     : fmax(known->excess, leak->excess);

        /* A run with less evidence may have got only as far as a caller. */
        if (leak->path.count > known->path.count) {
            name_vector path = known->path;

            known->path = leak->path;
            leak->path = path;
        }
        if (leak->span.since < known->span.since)
            known->start = leak->start;
        if (leak->span.until > known->span.until) {
            known->base = leak->base;
            known->thread = known->base_thread = leak->thread;
        }
        known->span = span_join(known->span, leak->span);
        known->goes_on |= leak->goes_on;
        episode_free(leak);
    }
    episodes->count = kept;
}

static uint32_t process_of(const struct history *history, const struct heap_block *block)
{
    return history->threads.items[block->thread].process;
}

static int compare_processes(const void *a, const void *b, void *history)
{
    return COMPARE(process_of(history, a), process_of(history, b));
}

void leaks_search(struct history *history, struct names *names, size_t workload, struct findings *findings)
{
    heap_block_vector *blocks = &history->workloads.items[workload].blocks;
    struct sensitivity sensitivity = {0};

    if (blocks->count > 1)
        qsort_r(blocks->items, blocks->count, sizeof(struct heap_block), compare_processes, history);
    for (size_t first = 0, end = 0; first < blocks->count; first = end) {
        while (end < blocks->count &&
               process_of(history, &blocks->items[end]) == process_of(history, &blocks->items[first]))
            end++;

        CLEANUP(life_free)
        struct life life = {history, names, findings, workload, blocks->items + first, .count = end - first};
        if (!measure_life(&life))
            continue;
        build_tree(&life);
        life.least = fmax(LEAST_BYTES, LEAST_SHARE * life.heap);

        /* The least weight of a block is about the interval of sampling. */
        double grain = INFINITY;
        for (size_t i = 0; i < life.count; i++)
            grain = fmin(grain, life.blocks[i].bytes);

        double visible = fmax(life.least, 2 * pow(significance_threshold(100), 2) * grain);
        if (visible > sensitivity.rate)
            sensitivity = (struct sensitivity){history->workloads.items[workload].thread,
                                               visible / fmax(life.heap, 1), visible};
        search_node(&life, 0, 0);
    }
    merge_leaks(&findings->episodes);
    if (sensitivity.thread && workload < MOST_SENSITIVITIES)
        vector_push(&findings->sensitivities, sensitivity);
}
