#include "query/segment_stacks.h"

#include "model/symbol.h"

#define FEW_LOCATIONS 1024
#define PREFETCH_DISTANCE 8

void segment_stacks_free(struct segment_stacks *stacks)
{
    dictionary_free(&stacks->dictionary);
    vector_free(&stacks->binaries);
    vector_free(&stacks->functions);
    vector_free(&stacks->files);
    vector_free(&stacks->locations);
    vector_free(&stacks->folds);
    vector_free(&stacks->memos);
    vector_free(&stacks->path);
    vector_free(&stacks->frames);
}

static struct source_line make_line(struct segment_stacks *stacks, const struct stored_binary *binary,
                                    const struct line_entry *entry)
{
    const struct function **function = vector_at(&stacks->functions, entry->function);
    struct source_line *file = vector_at(&stacks->files, entry->file);

    /* One row can serve several binaries: a function inlined from a header. */
    if (!*function || (*function)->binary != binary)
        *function = objects_function(stacks->objects, binary, &stacks->dictionary,
                                     &stacks->dictionary.functions.items[entry->function]);
    if (stacks->only_functions)
        return (struct source_line){*function, "", 0, 0};
    if (!file->file)
        objects_file(stacks->objects, dictionary_string(&stacks->dictionary, entry->file), file);
    return (struct source_line){*function, file->file, file->file_id, entry->number};
}

static const struct location *make_location(struct segment_stacks *stacks, const struct location_entry *entry)
{
    struct objects *objects = stacks->objects;
    const struct stored_binary **binary = vector_at(&stacks->binaries, entry->binary);
    struct source_line lines[SYMBOL_MAX_FRAMES];

    if (!*binary)
        *binary =
            objects_binary(objects, stacks->segment, &stacks->segment->binaries.items[entry->binary - 1]);
    for (uint32_t level = 0; level < entry->line_count; level++)
        lines[level] = make_line(stacks, *binary, &stacks->dictionary.lines.items[entry->first_line + level]);
    if (entry->line_count == 0) {
        struct function_entry nameless = {.start = entry->address};

        lines[0] = (struct source_line){objects_function(objects, *binary, &stacks->dictionary, &nameless),
                                        "", 0, 0};
    }
    return objects_location(objects, *binary, stacks->only_functions ? 0 : entry->address, lines,
                            MAX(entry->line_count, 1));
}

/* In the order of use, making a location takes several cache misses, and in the order of the tables hardly
 * any. So a query that has needed many gets all the rest at once. */
static void make_missing_location(struct segment_stacks *stacks, uint32_t id)
{
    const struct location_entry *entries = stacks->dictionary.locations.items;
    size_t count = stacks->dictionary.locations.count;

    stacks->locations.items[id] = make_location(stacks, &entries[id]);
    if (++stacks->locations_made < MAX(count / 8, FEW_LOCATIONS))
        return;
    for (size_t other = 1; other < count; other++)
        if (!stacks->locations.items[other])
            stacks->locations.items[other] = make_location(stacks, &entries[other]);
}

const struct location *segment_stacks_leaf(struct segment_stacks *stacks, uint32_t node)
{
    uint32_t id = stacks->dictionary.nodes.items[node].location;

    if (!stacks->locations.items[id])
        make_missing_location(stacks, id);
    return stacks->locations.items[id];
}

bool segment_stacks_in_kernel(const struct segment_stacks *stacks, uint32_t node)
{
    uint32_t location = stacks->dictionary.nodes.items[node].location;

    return stacks->segment->binaries.items[stacks->dictionary.locations.items[location].binary - 1].kernel;
}

size_t segment_stacks_list(struct segment_stacks *stacks, uint32_t node, const struct location *const **ret)
{
    stacks->frames.count = 0;
    for (; node > 0; node = stacks->dictionary.nodes.items[node].parent)
        vector_push(&stacks->frames, segment_stacks_leaf(stacks, node));
    *ret = stacks->frames.items;
    return stacks->frames.count;
}

/* Nodes are first used in the order of their numbers. */
static void prefetch_for_nodes(const struct segment_stacks *stacks, size_t node)
{
    if (node + 2 * PREFETCH_DISTANCE >= stacks->dictionary.nodes.count)
        return;

    const struct node_entry *near = &stacks->dictionary.nodes.items[node + PREFETCH_DISTANCE];
    const struct node_entry *far = near + PREFETCH_DISTANCE;

    prefetch(&stacks->folds.items[far->parent]);
    prefetch(&stacks->memos.items[near->location]);
}

uint32_t segment_stacks_fold(struct segment_stacks *stacks, uint32_t node, stack_step step, void *context)
{
    const struct node_entry *nodes = stacks->dictionary.nodes.items;

    vector_at(&stacks->folds, stacks->dictionary.nodes.count);
    vector_at(&stacks->memos, stacks->dictionary.locations.count);
    for (; node > 0 && stacks->folds.items[node] == 0; node = nodes[node].parent)
        vector_push(&stacks->path, node);

    uint32_t value = stacks->folds.items[node];
    while (stacks->path.count > 0) {
        node = stacks->path.items[--stacks->path.count];
        prefetch_for_nodes(stacks, node);

        uint32_t *memo = &stacks->memos.items[nodes[node].location];
        value = stacks->folds.items[node] =
            step(context, value, *memo ? NULL : segment_stacks_leaf(stacks, node), memo);
    }
    return value;
}

void segment_stacks_forget_folds(struct segment_stacks *stacks)
{
    stacks->folds.count = stacks->memos.count = 0;
}
