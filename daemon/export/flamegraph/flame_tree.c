#include "export/flamegraph/flame_tree.h"

#include "base/text.h"
#include "export/node_tags.h"
#include "query/call_tree.h"

/* A call as a node under one root. */
struct copy {
    uint32_t root, node;
};

/* The tree of places, while the cursors are read. */
struct reading {
    struct flame_tree *tree;
    struct trie stacks;
    VECTOR(int64_t) self[SIDE_COUNT]; /* by node of stacks */

    /* For the cursor being read. */
    struct call_tree calls; /* labelled with places, and without the boxes of processes and threads */
    u32_vector root_of_thread;
    VECTOR(struct copy) copies; /* by node of calls: the latest that was made of it */
    struct node_tags leaves;    /* nodes of calls, tagged with roots */
    u32_vector copy_of_leaf;
    u32_vector path;
};

void flame_tree_free(struct flame_tree *tree)
{
    string_table_free(&tree->strings);
    key_table_free(&tree->frames);
    key_table_free(&tree->place_keys);
    vector_free(&tree->places);
    vector_free(&tree->nodes);
}

static void forget_cursor(struct reading *reading)
{
    call_tree_free(&reading->calls);
    vector_free(&reading->root_of_thread);
    vector_free(&reading->copies);
    node_tags_free(&reading->leaves);
    vector_free(&reading->copy_of_leaf);
    vector_free(&reading->path);
}

static void reading_free(struct reading *reading)
{
    forget_cursor(reading);
    trie_free(&reading->stacks);
    for (size_t side = 0; side < SIDE_COUNT; side++)
        vector_free(&reading->self[side]);
}

static uint32_t intern_place(struct flame_tree *tree, const char *name, enum frame_kind kind,
                             struct flame_place place)
{
    place.frame = pair_intern(&tree->frames, string_table_intern(&tree->strings, name, NULL), kind, NULL);

    uint64_t key[] = {(uint64_t)place.frame << 32 | place.binary, (uint64_t)place.file << 32 | place.line,
                      place.inlined};
    uint32_t id = key_table_intern(&tree->place_keys, key, NULL);
    *vector_at(&tree->places, id) = place;
    return id;
}

static uint32_t find_place(void *context, const struct location *location, const struct source_line *line)
{
    struct flame_tree *tree = context;
    struct flame_place place = {.line = line->line,
                                .inlined = line < &location->lines[location->line_count - 1]};
    const char *name = tree->matching ? matching_name(tree->matching, line->function) : line->function->name;

    place.file = string_table_intern(&tree->strings, line->file, NULL);
    place.binary = string_table_intern(&tree->strings, location->binary->name, NULL);
    return intern_place(tree, name, location->binary->kernel ? FRAME_KERNEL : FRAME_FUNCTION, place);
}

static uint32_t add_owner(struct reading *reading, uint32_t node, const char *name, enum frame_kind kind)
{
    uint32_t place = intern_place(reading->tree, *name ? name : "[unknown]", kind, (struct flame_place){0});

    return trie_child(&reading->stacks, node, place);
}

static uint32_t find_root(struct reading *reading, const struct stored_thread *thread)
{
    uint32_t *root = vector_at(&reading->root_of_thread, thread->id);

    if (*root == 0) {
        *root = add_owner(reading, 0, thread->process->name, FRAME_PROCESS);
        if (!text_equal(thread->name, thread->process->name))
            *root = add_owner(reading, *root, thread->name, FRAME_THREAD);
    }
    return *root;
}

/* Goes up only as far as a caller whose latest copy is under the same root. */
static uint32_t copy_calls(struct reading *reading, uint32_t root, uint32_t call)
{
    vector_at(&reading->copies, call);

    struct copy *copies = reading->copies.items;
    for (; call > 0 && (copies[call].node == 0 || copies[call].root != root);
         call = call_tree_parent(&reading->calls, call))
        vector_push(&reading->path, call);

    uint32_t node = call > 0 ? copies[call].node : root;
    while (reading->path.count > 0) {
        call = reading->path.items[--reading->path.count];
        node = trie_child(&reading->stacks, node, call_tree_label(&reading->calls, call));
        copies[call] = (struct copy){root, node};
    }
    return node;
}

static uint32_t add_stack(struct reading *reading, struct cursor *cursor, uint32_t root)
{
    uint32_t leaf = call_tree_add(&reading->calls, cursor);
    uint32_t *node = vector_at(&reading->copy_of_leaf, node_tags_intern(&reading->leaves, leaf, root));

    if (*node == 0)
        *node = copy_calls(reading, root, leaf);
    return *node;
}

static int read_side(struct reading *reading, struct cursor *cursor, enum side side, bool by_thread,
                     struct error *error)
{
    const struct sample *sample;
    int r;

    while ((r = cursor_next(cursor, &sample, error)) > 0) {
        uint32_t node = add_stack(reading, cursor, by_thread ? find_root(reading, sample->thread) : 0);
        int64_t *self = vector_at(&reading->self[side], node);
        uint64_t change = sample->action == SAMPLE_FREED ? -sample->weight : sample->weight;

        *self = (int64_t)((uint64_t)*self + change);
    }
    forget_cursor(reading);
    return r;
}

/* Merges places of one function, and says which node each node of stacks became. */
static void merge_places(struct reading *reading, u32_vector *ret)
{
    CLEANUP(trie_free) struct trie merged = {0};
    struct flame_tree *tree = reading->tree;

    vector_push(ret, 0);
    vector_at(&tree->nodes, 0);
    for (uint32_t fine = 1; fine <= trie_count(&reading->stacks); fine++) {
        struct trie_node link = trie_node(&reading->stacks, fine);
        uint32_t parent = ret->items[link.parent];
        uint32_t node = trie_child(&merged, parent, tree->places.items[link.label].frame);

        vector_at(&tree->nodes, node)->parent = parent;
        vector_push(ret, node);
    }
}

/* The cost that a node has at each of its places is kept only for those that have several, which are few. */
struct contest {
    struct key_table entries; /* (node, place) */
    u64_vector costs;         /* by entry */
    u64_vector best;          /* by node: the cost at its place */
};

static void contest_free(struct contest *contest)
{
    key_table_free(&contest->entries);
    vector_free(&contest->costs);
    vector_free(&contest->best);
}

static void credit_place(struct contest *contest, struct flame_node *node, uint32_t number, uint32_t place,
                         uint64_t cost)
{
    uint64_t *best = vector_at(&contest->best, number);

    if (node->place == 0 || node->place == place) {
        node->place = place;
        *best += cost;
        return;
    }
    uint64_t *rival = vector_at(&contest->costs, pair_intern(&contest->entries, number, place, NULL));
    uint64_t sum = *rival += cost;
    if (sum > *best) {
        *vector_at(&contest->costs, pair_intern(&contest->entries, number, node->place, NULL)) = *best;
        node->place = place;
        *best = sum;
    }
}

static void add_costs(struct reading *reading, const u32_vector *merged)
{
    CLEANUP(contest_free) struct contest contest = {.entries = KEY_TABLE(1)};
    CLEANUP(u64_vector_free) u64_vector totals = {0};
    struct flame_node *nodes = reading->tree->nodes.items;

    vector_at(&totals, trie_count(&reading->stacks));
    for (uint32_t fine = trie_count(&reading->stacks); fine > 0; fine--) {
        struct trie_node link = trie_node(&reading->stacks, fine);
        struct flame_node *node = &nodes[merged->items[fine]];

        for (size_t side = 0; side < SIDE_COUNT; side++) {
            int64_t self = fine < reading->self[side].count ? reading->self[side].items[fine] : 0;

            /* A selection can hold the end of a heap block without its beginning. */
            node->self[side] += (uint64_t)MAX(self, 0);
            totals.items[fine] += (uint64_t)MAX(self, 0);
        }
        totals.items[link.parent] += totals.items[fine];
        node->total += totals.items[fine];
        credit_place(&contest, node, merged->items[fine], link.label, totals.items[fine]);
    }
    nodes[0].total = totals.items[0];
}

int flame_tree_read(struct flame_tree *tree, struct cursor *cursor, struct cursor *base, struct error *error)
{
    CLEANUP(reading_free)
    struct reading reading = {.tree = tree, .calls = {.label_frame = find_place, .context = tree}};
    CLEANUP(u32_vector_free) u32_vector merged = {0};
    int r = read_side(&reading, cursor, SIDE_CURRENT, !base, error);

    if (r >= 0 && base)
        r = read_side(&reading, base, SIDE_BASE, false, error);
    if (r < 0)
        return r;
    merge_places(&reading, &merged);
    add_costs(&reading, &merged);
    return 0;
}

static int compare_descending(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* The largest total that must go. */
static uint64_t find_threshold(const struct flame_tree *tree, size_t most_nodes)
{
    CLEANUP(u64_vector_free) u64_vector totals = {0};

    for (size_t i = 1; i < tree->nodes.count; i++)
        vector_push(&totals, tree->nodes.items[i].total);
    vector_sort(&totals, compare_descending);
    return most_nodes < totals.count ? totals.items[most_nodes] : 0;
}

size_t flame_tree_prune(struct flame_tree *tree, size_t most_nodes)
{
    if (tree->nodes.count <= most_nodes + 1)
        return 0;

    CLEANUP(u32_vector_free) u32_vector renumbered = {0}, stand_in = {0};
    uint64_t threshold = find_threshold(tree, most_nodes);
    uint32_t omitted = intern_place(tree, "[smaller calls]", FRAME_OMITTED, (struct flame_place){0});
    struct flame_node *nodes = tree->nodes.items;
    uint32_t count = 1;
    size_t dropped = 0;

    /* In place: each node adds at most one, so writing never overtakes reading. */
    vector_push(&renumbered, 0);
    for (size_t i = 1; i < tree->nodes.count; i++) {
        struct flame_node node = nodes[i];

        node.parent = renumbered.items[node.parent];
        if (node.total > threshold) {
            vector_push(&renumbered, count);
            nodes[count++] = node;
            continue;
        }
        uint32_t sink = node.parent;
        if (nodes[sink].place != omitted) {
            uint32_t *child = vector_at(&stand_in, node.parent);

            if (*child == 0) {
                *child = count;
                nodes[count++] = (struct flame_node){.parent = node.parent, .place = omitted};
            }
            sink = *child;
            nodes[sink].total += node.total;
        }
        for (size_t side = 0; side < SIDE_COUNT; side++)
            nodes[sink].self[side] += node.self[side];
        vector_push(&renumbered, sink);
        dropped += node.total > 0;
    }
    tree->nodes.count = count;
    return dropped;
}
