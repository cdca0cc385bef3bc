#include "export/flamegraph/flame_tree.h"

#include "base/text.h"
#include "export/flamegraph/flame_namesakes.h"
#include "export/node_tags.h"
#include "query/call_tree.h"

/* About 30 MB of JSON, which a browser reads in a second. */
#define MOST_BOXES 3000000

/* The tree of places is pruned from the first size to the second. It then stays within some 500 MB. */
#define MOST_NODES_READ 8000000
#define NODES_KEPT_WHILE_READING 2000000

/* Where a node of reading.calls was copied to in reading.stacks. A root is the node of a process or thread.
 */
struct copy {
    uint32_t root, node;
};

/* The tree of places, while the cursors are read. */
struct reading {
    struct flame_tree *tree;
    struct flame_boxes stacks;

    /* For the cursor being read, since stacks was last pruned. */
    struct call_tree calls; /* labelled with places, and without the boxes of processes and threads */
    u32_vector root_of_thread;
    VECTOR(struct copy) copies; /* by node of calls: the latest that was made of it */
    struct node_tags leaves;    /* nodes of calls, tagged with roots */
    u32_vector copy_of_leaf;
    u64_vector passed; /* by root: the cost that no stack stands for yet */
    u32_vector path;
};

void flame_tree_free(struct flame_tree *tree)
{
    string_table_free(&tree->strings);
    key_table_free(&tree->frame_keys);
    vector_free(&tree->frames);
    key_table_free(&tree->place_keys);
    vector_free(&tree->places);
    flame_boxes_free(&tree->boxes);
}

static void forget_calls(struct reading *reading)
{
    call_tree_free(&reading->calls);
    vector_free(&reading->root_of_thread);
    vector_free(&reading->copies);
    node_tags_free(&reading->leaves);
    vector_free(&reading->copy_of_leaf);
    vector_free(&reading->passed);
    vector_free(&reading->path);
}

static void reading_free(struct reading *reading)
{
    forget_calls(reading);
    flame_boxes_free(&reading->stacks);
}

static uint32_t intern_frame(struct flame_tree *tree, const char *name, struct flame_frame frame)
{
    frame.name = string_table_intern(&tree->strings, name, NULL);

    uint64_t key[] = {(uint64_t)frame.name << 32 | frame.kind, (uint64_t)frame.match << 32 | frame.script};
    uint32_t id = key_table_intern(&tree->frame_keys, key, NULL);

    *vector_at(&tree->frames, id) = frame;
    return id;
}

static uint32_t intern_function(struct flame_tree *tree, const struct function *function)
{
    static const enum frame_kind kinds[CODE_KIND_COUNT] = {
        [CODE_NATIVE] = FRAME_FUNCTION, [CODE_KERNEL] = FRAME_KERNEL, [CODE_PYTHON] = FRAME_PYTHON,
        [CODE_RUBY] = FRAME_RUBY,       [CODE_PHP] = FRAME_PHP,       [CODE_JVM] = FRAME_JVM,
        [CODE_JS] = FRAME_JS,
    };
    struct flame_frame frame = {.kind = kinds[function->kind]};
    const char *name = function->full_name;

    if (tree->matching) {
        frame.match = matching_find(tree->matching, function) + 1;
        name = tree->matching->matches.items[frame.match - 1].full_name;
        function = tree->matching->matches.items[frame.match - 1].subject.function;
    }
    if (function->named && code_kind_is_script(function->kind) && *function->file)
        frame.script = string_table_intern(&tree->strings, function->file, NULL);
    return intern_frame(tree, name, frame);
}

static uint32_t intern_place(struct flame_tree *tree, struct flame_place place)
{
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

    place.file = string_table_intern(&tree->strings, line->file, NULL);
    place.binary = string_table_intern(&tree->strings, location->binary->name, NULL);
    place.frame = intern_function(tree, line->function);
    return intern_place(tree, place);
}

/* For a box that is no function. */
static uint32_t intern_heading(struct flame_tree *tree, const char *name, enum frame_kind kind)
{
    uint32_t frame = intern_frame(tree, name, (struct flame_frame){.kind = kind});

    return intern_place(tree, (struct flame_place){.frame = frame});
}

static uint32_t add_owner(struct reading *reading, uint32_t node, const char *name, enum frame_kind kind)
{
    uint32_t place = intern_heading(reading->tree, *name ? name : "[unknown]", kind);

    return trie_child(&reading->stacks.nodes, node, place);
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
        node = trie_child(&reading->stacks.nodes, node, call_tree_label(&reading->calls, call));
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

static uint32_t omitted_place(struct flame_tree *tree)
{
    return intern_heading(tree, "[smaller calls]", FRAME_OMITTED);
}

static void add_cost(struct reading *reading, struct cursor *cursor, enum side side, uint32_t root,
                     uint64_t weight)
{
    if (reading->tree->grain > 0) {
        uint64_t *passed = vector_at(&reading->passed, root);

        weight += *passed;
        *passed = weight < reading->tree->grain ? weight : 0;
        weight -= *passed;
    }
    if (weight > 0)
        *vector_at(&reading->stacks.self[side], add_stack(reading, cursor, root)) += weight;
}

static void end_calls(struct reading *reading, enum side side)
{
    for (uint32_t root = 0; root < reading->passed.count; root++)
        if (reading->passed.items[root] > 0)
            *vector_at(&reading->stacks.self[side],
                       trie_child(&reading->stacks.nodes, root, omitted_place(reading->tree))) +=
                reading->passed.items[root];
    forget_calls(reading);
}

static void prune(struct flame_tree *tree, struct flame_boxes *boxes, size_t most_nodes)
{
    flame_boxes_prune(boxes, most_nodes, omitted_place(tree));
    tree->is_pruned = true;
}

static int read_side(struct reading *reading, struct cursor *cursor, enum side side, bool by_thread,
                     struct error *error)
{
    const struct sum *sum;
    int r;

    while ((r = cursor_next_sum(cursor, &sum, error)) > 0) {
        if (sum->amount.weight == 0)
            continue;

        add_cost(reading, cursor, side, by_thread ? find_root(reading, sum->thread) : 0, sum->amount.weight);
        if (trie_count(&reading->stacks.nodes) > MOST_NODES_READ) {
            end_calls(reading, side);
            cursor_forget_folds(cursor);
            prune(reading->tree, &reading->stacks, NODES_KEPT_WHILE_READING);
        }
    }
    end_calls(reading, side);
    return r;
}

/* Makes one box of all places of a function, labelled with its frame, and says which each node went into. */
static void merge_places(const struct flame_boxes *stacks, struct flame_tree *tree, u32_vector *ret)
{
    struct flame_boxes *boxes = &tree->boxes;

    boxes->nodes.has_windows = true;
    vector_push(ret, 0);
    for (uint32_t node = 1; node <= trie_count(&stacks->nodes); node++) {
        struct trie_node link = trie_node(&stacks->nodes, node);
        uint32_t box =
            trie_child(&boxes->nodes, ret->items[link.parent], tree->places.items[link.label].frame);

        vector_push(ret, box);
        for (enum side side = 0; side < SIDE_COUNT; side++)
            if (flame_boxes_self(stacks, side, node) > 0)
                *vector_at(&boxes->self[side], box) += flame_boxes_self(stacks, side, node);
    }
}

/* The search for the costliest place of each box. A cost for each place is kept only for the boxes that have
 * several, which are few. */
struct contest {
    struct key_table entries; /* (box, place) */
    u64_vector costs;         /* by entry */
    u32_vector leaders;       /* by box: its costliest place so far */
    u64_vector best;          /* by box: the cost there */
};

static void contest_free(struct contest *contest)
{
    key_table_free(&contest->entries);
    vector_free(&contest->costs);
    vector_free(&contest->leaders);
    vector_free(&contest->best);
}

/* Decides between places of equal cost, so that the order of the sums does not matter. */
static bool comes_first(const struct flame_tree *tree, uint32_t first, uint32_t second)
{
    const struct flame_place *a = &tree->places.items[first], *b = &tree->places.items[second];
    const struct string_table *strings = &tree->strings;

    return (COMPARE(a->line, b->line) ?: COMPARE(a->inlined, b->inlined)
                ?: strcmp(string_table_text(strings, a->file), string_table_text(strings, b->file))
                ?: strcmp(string_table_text(strings, a->binary), string_table_text(strings, b->binary))) < 0;
}

static void credit_place(const struct flame_tree *tree, struct contest *contest, uint32_t box, uint32_t place,
                         uint64_t cost)
{
    uint32_t *leader = vector_at(&contest->leaders, box);
    uint64_t *best = vector_at(&contest->best, box);

    if (*leader == 0 || *leader == place) {
        *leader = place;
        *best += cost;
        return;
    }
    uint64_t *rival = vector_at(&contest->costs, pair_intern(&contest->entries, box, place, NULL));
    uint64_t sum = *rival += cost;
    if (sum > *best || (sum == *best && comes_first(tree, place, *leader))) {
        *vector_at(&contest->costs, pair_intern(&contest->entries, box, *leader, NULL)) = *best;
        *leader = place;
        *best = sum;
    }
}

static void make_boxes(const struct flame_boxes *stacks, struct flame_tree *tree)
{
    CLEANUP(contest_free) struct contest contest = {.entries = KEY_TABLE(1)};
    CLEANUP(u32_vector_free) u32_vector box_of_node = {0};
    CLEANUP(u64_vector_free) u64_vector totals = {0};
    struct trie *boxes = &tree->boxes.nodes;

    merge_places(stacks, tree, &box_of_node);
    trie_finish(boxes); /* its index goes by the labels, which are replaced below */
    flame_boxes_sum(stacks, &totals);
    for (uint32_t node = trie_count(&stacks->nodes); node > 0; node--) {
        uint32_t box = box_of_node.items[node];

        credit_place(tree, &contest, box, trie_node(&stacks->nodes, node).label, totals.items[node]);
        boxes->nodes.items[box - 1].label = contest.leaders.items[box];
    }
}

int flame_tree_read(struct flame_tree *tree, struct cursor *cursor, struct cursor *base, struct error *error)
{
    CLEANUP(reading_free)
    struct reading reading = {.tree = tree,
                              .stacks.nodes.has_windows = true,
                              .calls = CALL_TREE_IN_ORDER(.label_frame = find_place, .context = tree)};
    int r = read_side(&reading, cursor, SIDE_CURRENT, !base, error);

    if (r >= 0 && base)
        r = read_side(&reading, base, SIDE_BASE, false, error);
    if (r < 0)
        return r;
    trie_finish(&reading.stacks.nodes);
    flame_rename_namesakes(tree);
    make_boxes(&reading.stacks, tree);
    flame_boxes_free(&reading.stacks);
    if (trie_count(&tree->boxes.nodes) > MOST_BOXES)
        prune(tree, &tree->boxes, MOST_BOXES);
    return 0;
}
