#include "query/analyze/cost_tree.h"

#include "base/hash.h"

#define PENDING_COSTS 8
#define MOST_NODES_TO_RANK 200000

static void cost_add(struct cost *sum, const struct cost *cost)
{
    sum->weight += cost->weight;
    sum->variance += cost->variance;
    sum->samples += cost->samples;
}

static uint32_t intern_subject(struct cost_tree *tree, const uint64_t *key, struct subject subject)
{
    bool added;
    uint32_t number = key_table_intern(&tree->subject_keys, key, &added);

    if (added)
        vector_push(&tree->subjects, subject);
    return number;
}

/* An address means something only within one build, and the name of a script's function within one file. */
uint64_t function_scope(const struct function *function)
{
    if (!function->named)
        return function->binary->id;
    return code_kind_is_script(function->kind) ? hash_text(function->file, 0) : 0;
}

static uint64_t function_key(const struct cost_tree *tree, const struct function *function)
{
    return tree->keeps_namesakes_apart ? function->id : function->name_id;
}

static uint32_t function_subject(struct cost_tree *tree, const struct function *function)
{
    uint32_t *known = vector_at(&tree->known, function->id);
    const struct stored_binary *binary = function->binary;

    if (*known == 0)
        *known = intern_subject(
            tree,
            (uint64_t[]){function_key(tree, function), hash_text(binary->name, 0), function_scope(function)},
            (struct subject){.name = function->name,
                             .function = function,
                             .binary = function->binary,
                             .file = function->file,
                             .line = function->line});
    return *known;
}

static uint32_t line_subject(struct cost_tree *tree, const struct source_line *line)
{
    const struct function *function = line->function;
    uint64_t key[] = {function_key(tree, function), hash_text(function->binary->name, 0),
                      (uint64_t)line->file_id << 32 | line->line};

    return intern_subject(tree, key,
                          (struct subject){.name = function->name,
                                           .function = function,
                                           .binary = function->binary,
                                           .file = line->file,
                                           .line = line->line});
}

static uint32_t binary_subject(struct cost_tree *tree, const struct stored_binary *binary)
{
    uint32_t *known = vector_at(&tree->known, binary->id);

    if (*known == 0)
        *known = intern_subject(tree, (uint64_t[]){hash_text(binary->path, 0), 0, 0},
                                (struct subject){.name = binary->name, .binary = binary});
    return *known;
}

/* Where threads have no ids, as in the fleet store, they go by their names. */
static uint32_t thread_subject(struct cost_tree *tree, const struct stored_thread *thread)
{
    uint32_t *known = vector_at(&tree->known, thread->id);

    if (*known > 0)
        return *known;

    bool by_thread = tree->grouping.kind == BY_THREAD, by_id = by_thread || tree->grouping.kind == BY_PROCESS;
    struct subject made = {.name = grouping_name_thread(tree->grouping, thread),
                           .process = by_id ? thread->process : NULL,
                           .thread = by_thread ? thread : NULL};
    uint32_t tid = by_thread ? thread->tid : 0;
    uint64_t owner = by_id ? thread->process->id : 0;

    if (tree->grouping.kind == BY_POD) {
        made.namespace = grouping_name_thread((struct grouping){.kind = BY_NAMESPACE}, thread);
        owner = hash_text(made.namespace, 0);
    }
    *known = intern_subject(tree, (uint64_t[]){owner, tid, tid > 0 ? 0 : hash_text(made.name, 0)}, made);

    struct subject *subject = &tree->subjects.items[*known - 1];
    if (by_thread && thread->id > subject->thread->id) {
        subject->thread = thread;
        subject->name = made.name;
    }
    return *known;
}

static uint32_t wait_subject(struct cost_tree *tree, struct cursor *cursor, const struct sum *sum)
{
    const char *kind = sum->is_waiting ? wait_kind_of(&tree->wait_kinds, cursor) : "running";

    return intern_subject(tree, (uint64_t[]){hash_text(kind, 0), 0, 0}, (struct subject){.name = kind});
}

static uint32_t add_to_row(struct cost_tree *tree, struct cursor *cursor, const struct sum *sum)
{
    uint32_t subject =
        tree->grouping.kind == BY_WAIT ? wait_subject(tree, cursor, sum) : thread_subject(tree, sum->thread);

    if (tree->splits_kernel && cursor_in_kernel(cursor))
        tree->subjects.items[subject - 1].kernel_weight += (double)sum->amount.weight;
    return trie_child(&tree->calls.nodes, 0, subject);
}

static uint32_t frame_subject(void *context, const struct location *location, const struct source_line *line)
{
    struct cost_tree *tree = context;

    if (tree->grouping.kind == BY_BINARY)
        return binary_subject(tree, location->binary);
    return tree->grouping.kind == BY_LINE ? line_subject(tree, line) : function_subject(tree, line->function);
}

/* A large tree's costs are beyond the CPU's caches, so each is fetched a few samples before it is added to.
 */
struct pending_costs {
    uint32_t nodes[PENDING_COSTS];
    struct cost costs[PENDING_COSTS];
    size_t next;
};

static void charge(struct cost_tree *tree, struct pending_costs *pending, uint32_t node, struct cost cost)
{
    size_t oldest = pending->next++ % PENDING_COSTS;

    prefetch(vector_at(&tree->self, node));
    cost_add(&tree->self.items[pending->nodes[oldest]], &pending->costs[oldest]);
    pending->nodes[oldest] = node;
    pending->costs[oldest] = cost;
}

/* What cost_tree_sum() needs for each node. */
struct branch {
    struct cost total;
    uint32_t first_child, next_sibling;
};

static void settle_costs(struct cost_tree *tree, struct pending_costs *pending)
{
    for (size_t i = 0; i < PENDING_COSTS; i++)
        charge(tree, pending, 0, (struct cost){0});
    vector_at(&tree->self, call_tree_count(&tree->calls));
}

static void drop_stacks(struct cost_tree *tree, struct cursor *cursor)
{
    cost_rows rows = {0};

    cost_tree_sum(tree, NULL, &rows);
    cost_rows_free(&tree->dropped);
    tree->dropped = rows;
    trie_free(&tree->calls.nodes);
    key_table_free(&tree->function_nodes);
    tree->self.count = tree->function_costs.count = 0;
    cursor_forget_folds(cursor);
}

int cost_tree_read(struct cost_tree *tree, struct cursor *cursor, struct error *error)
{
    const struct sum *sum;
    struct pending_costs pending = {0};
    int r;

    tree->calls = (struct call_tree){.label_frame = frame_subject, .context = tree};
    while ((r = cursor_next_sum(cursor, &sum, error)) > 0) {
        struct cost cost = {(double)sum->amount.weight, sum->amount.variance, (double)sum->amount.samples};

        /* A chain of function_sums.h must keep each link, even if two have one subject. */
        tree->calls.merges_recursion = sum->role == SUM_OF_STACK;

        uint32_t node = grouping_is_by_frames(tree->grouping) ? call_tree_add(&tree->calls, cursor)
                                                              : add_to_row(tree, cursor, sum);

        if (sum->role == SUM_OF_STACK)
            charge(tree, &pending, node, cost);
        else
            cost_add(&vector_at(&tree->function_costs, pair_intern(&tree->function_nodes, 0, node, NULL))
                          ->by_role[sum->role],
                     &cost);
        if (sum->role == SUM_OF_STACK || sum->role == SUM_SELF)
            cost_add(&tree->whole, &cost);
        if (tree->only_ranks && call_tree_count(&tree->calls) > MOST_NODES_TO_RANK) {
            settle_costs(tree, &pending);
            drop_stacks(tree, cursor);
        }
    }
    settle_costs(tree, &pending);
    return r < 0 ? r
                 : cursor_check_room(cursor, call_tree_count(&tree->calls) * sizeof(struct branch), error);
}

static void sum_rows(const struct cost_tree *tree, const uint32_t *row_of_subject,
                     const uint32_t *row_of_node, cost_rows *ret)
{
    uint32_t count = call_tree_count(&tree->calls);
    AUTO_FREE struct branch *branches = xcalloc((size_t)count + 1, sizeof(*branches));
    CLEANUP(u32_vector_free) u32_vector on_path = {0}; /* by row: how many of its nodes the walk is within */

    for (uint32_t node = count; node > 0; node--) {
        struct branch *parent = &branches[call_tree_parent(&tree->calls, node)];

        cost_add(&branches[node].total, &tree->self.items[node]);
        cost_add(&parent->total, &branches[node].total);
        branches[node].next_sibling = parent->first_child;
        parent->first_child = node;
    }

    /* Depth first, so that only the outermost call of a recursion adds to the total. */
    bool entering = true;
    for (uint32_t node = branches[0].first_child; node > 0;) {
        const struct branch *branch = &branches[node];
        struct trie_node place = trie_node(&tree->calls.nodes, node);
        uint32_t index = row_of_node      ? row_of_node[node]
                         : row_of_subject ? row_of_subject[place.label - 1]
                                          : place.label - 1;
        uint32_t *depth = vector_at(&on_path, index);

        if (entering) {
            struct cost_row *row = vector_at(ret, index);

            cost_add(&row->self, &tree->self.items[node]);
            if ((*depth)++ == 0)
                cost_add(&row->total, &branch->total);
        }
        if (entering && branch->first_child > 0) {
            node = branch->first_child;
        } else {
            --*depth;
            entering = branch->next_sibling > 0;
            node = entering ? branch->next_sibling : place.parent;
        }
    }
}

static uint32_t row_of(const struct cost_tree *tree, const uint32_t *row_of_subject, uint32_t node)
{
    uint32_t index = call_tree_label(&tree->calls, node) - 1;

    return row_of_subject ? row_of_subject[index] : index;
}

/* For each row, which role has its total. One that holds unnamed functions at several addresses holds all the
 * unnamed ones of their binaries. */
static void choose_totals(const struct cost_tree *tree, const uint32_t *row_of_subject, u32_vector *ret)
{
    VECTOR(const struct function *) examples = {0};

    for (uint32_t i = 0; i < tree->subjects.count; i++) {
        const struct function *function = tree->subjects.items[i].function;
        uint32_t row = row_of_subject ? row_of_subject[i] : i, *role = vector_at(ret, row);
        const struct function **example = vector_at(&examples, row);

        *example = *example ?: function;
        *role = !function->named && function->start != (*example)->start ? SUM_UNNAMED_TOTAL : *role ?: SUM_TOTAL;
    }
    vector_free(&examples);
}

static void add_function_costs(const struct cost_tree *tree, const uint32_t *row_of_subject, cost_rows *rows)
{
    CLEANUP(u32_vector_free) u32_vector totals = {0};

    choose_totals(tree, row_of_subject, &totals);
    for (uint32_t id = 1; id <= tree->function_nodes.count; id++) {
        const struct cost *costs = tree->function_costs.items[id].by_role;
        uint32_t node = pair_second(&tree->function_nodes, id), index = row_of(tree, row_of_subject, node);
        struct cost_row *row = vector_at(rows, index);

        do
            node = call_tree_parent(&tree->calls, node);
        while (node > 0 && row_of(tree, row_of_subject, node) != index);
        if (node == 0)
            cost_add(&row->total, &costs[*vector_at(&totals, index)]);
        cost_add(&row->self, &costs[SUM_SELF]);
        cost_add(&row->own, &costs[SUM_OWN]);
    }
}

void cost_tree_sum(const struct cost_tree *tree, const uint32_t *row_of_subject, cost_rows *ret)
{
    vector_splice(ret, 0, 0, tree->dropped.items, tree->dropped.count);
    sum_rows(tree, row_of_subject, NULL, ret);
    if (tree->function_nodes.count > 0)
        add_function_costs(tree, row_of_subject, ret);
}

void cost_tree_sum_nodes(const struct cost_tree *tree, const uint32_t *row_of_node, cost_rows *ret)
{
    sum_rows(tree, NULL, row_of_node, ret);
}

void cost_tree_sum_own(const struct cost_tree *tree, const uint32_t *row_of_subject, cost_rows *rows)
{
    CLEANUP(u32_vector_free) u32_vector owners = {0}; /* by node: the innermost subject of a runtime, or 0 */
    bool has_runtimes = false;

    VECTOR_FOREACH(subject, &tree->subjects)
        has_runtimes |= subject->function && code_kind_is_of_runtime(subject->function->kind);
    if (!has_runtimes) {
        VECTOR_FOREACH(row, rows)
            row->own = row->self;
        return;
    }

    vector_push(&owners, 0);
    for (uint32_t node = 1; node <= call_tree_count(&tree->calls); node++) {
        uint32_t subject = call_tree_label(&tree->calls, node);
        uint32_t owner = code_kind_is_of_runtime(tree->subjects.items[subject - 1].function->kind)
                             ? subject
                             : owners.items[call_tree_parent(&tree->calls, node)];

        vector_push(&owners, owner);
        cost_add(&vector_at(rows, row_of_subject[(owner ?: subject) - 1])->own, &tree->self.items[node]);
    }
}

void cost_tree_free(struct cost_tree *tree)
{
    vector_free(&tree->subjects);
    key_table_free(&tree->subject_keys);
    call_tree_free(&tree->calls);
    vector_free(&tree->self);
    vector_free(&tree->known);
    wait_kinds_free(&tree->wait_kinds);
    key_table_free(&tree->function_nodes);
    vector_free(&tree->function_costs);
    cost_rows_free(&tree->dropped);
}

void cost_rows_free(cost_rows *rows)
{
    vector_free(rows);
}
