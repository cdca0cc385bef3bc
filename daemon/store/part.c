#include "store/part.h"

#include "resolve/symbols/symbol.h"
#include "store/filter.h"
#include "store/folder.h"
#include "store/suspects.h"

#define FEW_LOCATIONS 1024
#define PREFETCH_DISTANCE 8

/* For each id of one of the segment's tables: whether the selection takes it, and its object. */
struct choice {
    bool accepted;
    const void *object;
};

typedef VECTOR(struct choice) choices;

struct part {
    struct part_request request;
    struct segment segment;
    bool has_dictionary;
    struct dictionary dictionary;

    choices events, threads, binaries;
    VECTOR(const struct function *) functions;
    VECTOR(struct source_line) files; /* by string; only the file is set */
    VECTOR(const struct location *) locations;
    size_t locations_made;
    u32_vector folds; /* by node */

    size_t next_block;
    struct rows samples;
    size_t row, next_row;
    uint32_t stack;
    u32_vector path;
    VECTOR(const struct location *) frames;
};

/* Returns whether any sample could be selected. */
static bool make_choices(struct part *part)
{
    const struct selection *selection = part->request.selection;
    const struct segment *segment = &part->segment;
    bool any_event = false, any_thread = false, any_binary = false;

    VECTOR_FOREACH(row, &segment->events) {
        struct choice *choice = vector_at(&part->events, (size_t)row->id);

        choice->object =
            filter_accepts_event(selection, row) ? objects_event(part->request.objects, row) : NULL;
        choice->accepted = choice->object && (!part->request.event || choice->object == part->request.event);
        any_event |= choice->accepted;
    }
    VECTOR_FOREACH(row, &segment->threads)
        any_thread |= vector_at(&part->threads, (size_t)row->id)->accepted =
            filter_accepts_thread(selection, segment, row);
    VECTOR_FOREACH(row, &segment->binaries)
        any_binary |= vector_at(&part->binaries, (size_t)row->id)->accepted =
            filter_accepts_leaf(selection, row);
    return any_event && any_thread && any_binary;
}

static int damaged(const struct part *part, struct error *error)
{
    suspects_add(part->request.stem);
    return error_set(error, -EBADMSG, "cannot read the segment %s: one of its blocks is damaged",
                     part->request.stem);
}

/* What is live at the start of a span follows from the heap's rows before it. */
static bool needs_earlier_rows(const struct part *part)
{
    const struct segment_info *info = &part->segment.info;

    VECTOR_FOREACH(choice, &part->events)
        if (choice->accepted && ((const struct stored_event *)choice->object)->kind == EVENT_HEAP)
            return info->first_time + info->wall_offset < part->request.selection->since;
    return false;
}

int part_open(const struct part_request *request, struct part **ret, struct error *error)
{
    CLEANUP(part_closep) struct part *part = NEW(struct part);
    const struct selection *selection = request->selection;

    part->request = *request;
    part->samples.kind = BLOCK_SAMPLES;
    part->has_dictionary = request->with_stacks || selection->binary;

    struct segment_query query = {true, part->has_dictionary, true, .since = selection->since,
                                  .until = selection->until};
    int r = request->in_memory ? 0 : segment_load(request->stem, &query, &part->segment, error);
    if (r < 0)
        return r;
    if (request->in_memory)
        part->segment = *request->in_memory;

    bool any = make_choices(part);
    if (any && !request->in_memory && needs_earlier_rows(part)) {
        segment_free(&part->segment);
        query.since = INT64_MIN;
        r = segment_load(request->stem, &query, &part->segment, error);
        if (r < 0)
            return r;
        any = make_choices(part);
    }

    if (!any)
        part->next_block = part->segment.blocks.count;
    else if (part->has_dictionary && !dictionary_unpack(&part->segment, &part->dictionary))
        return damaged(part, error);
    if (request->with_stacks)
        vector_at(&part->locations, part->dictionary.locations.count);
    *ret = TAKE(part);
    return 0;
}

void part_close(struct part *part)
{
    if (!part)
        return;
    if (!part->request.in_memory)
        segment_free(&part->segment);
    dictionary_free(&part->dictionary);
    vector_free(&part->events);
    vector_free(&part->threads);
    vector_free(&part->binaries);
    vector_free(&part->functions);
    vector_free(&part->files);
    vector_free(&part->locations);
    vector_free(&part->folds);
    rows_free(&part->samples);
    vector_free(&part->path);
    vector_free(&part->frames);
    free(part);
}

bool part_has_labels(const struct part *part)
{
    return filter_accepts_labels(part->request.selection, &part->segment);
}

static int unpack_next_block(struct part *part, struct error *error)
{
    while (part->next_block < part->segment.blocks.count) {
        const struct block *block = &part->segment.blocks.items[part->next_block++];

        if (block->kind != BLOCK_SAMPLES || block->first_row > part->request.sample_rows)
            continue;
        part->next_row = 0;
        if (!block_unpack(block, part->request.codec, &part->samples) ||
            !segment_has_sample_references(&part->segment, &part->samples) ||
            (part->has_dictionary && !dictionary_has_stacks(&part->dictionary, &part->samples)))
            return damaged(part, error);
        part->samples.count =
            MIN(part->samples.count, (size_t)(part->request.sample_rows - block->first_row + 1));
        return 1;
    }
    return 0;
}

static bool has_selected_leaf(const struct part *part, uint64_t stack)
{
    const struct dictionary *dictionary = &part->dictionary;

    return part->binaries.items[dictionary->locations.items[dictionary->nodes.items[stack].location].binary]
        .accepted;
}

static bool is_selected(const struct part *part, size_t row, int64_t time)
{
    const struct selection *selection = part->request.selection;
    uint64_t *const *column = part->samples.column;
    const struct choice *event = &part->events.items[column[SAMPLE_EVENT][row]];
    uint64_t thread = column[SAMPLE_THREAD][row];

    if (!event->accepted || time >= selection->until ||
        (time < selection->since && ((const struct stored_event *)event->object)->kind != EVENT_HEAP))
        return false;

    /* It speaks for all of a process's threads and stacks. */
    if (column[SAMPLE_ACTION][row] == SAMPLE_WATCHED)
        return part->threads.items[thread].accepted || selection->tids.count > 0 || selection->comm;
    return part->threads.items[thread].accepted &&
           (!selection->binary || has_selected_leaf(part, column[SAMPLE_STACK][row]));
}

int part_advance(struct part *part, int64_t *time, struct error *error)
{
    uint64_t *const *column = part->samples.column;
    int r = 1;

    for (; r > 0; r = unpack_next_block(part, error))
        while (part->next_row < part->samples.count) {
            size_t row = part->next_row++;

            *time = (int64_t)column[SAMPLE_TIME][row] + part->segment.info.wall_offset;
            if (is_selected(part, row, *time)) {
                part->row = row;
                part->stack = (uint32_t)column[SAMPLE_STACK][row];
                return 1;
            }
        }
    return r;
}

const struct stored_thread *part_thread(struct part *part)
{
    size_t id = part->samples.column[SAMPLE_THREAD][part->row];
    struct choice *thread = &part->threads.items[id];

    if (!thread->object)
        thread->object =
            objects_thread(part->request.objects, &part->segment, &part->segment.threads.items[id - 1]);
    return thread->object;
}

void part_sample(struct part *part, struct sample *ret)
{
    uint64_t *const *column = part->samples.column;
    size_t row = part->row;

    *ret = (struct sample){
        .time = (int64_t)column[SAMPLE_TIME][row] + part->segment.info.wall_offset,
        .event = part->events.items[column[SAMPLE_EVENT][row]].object,
        .thread = part->request.with_stacks ? part_thread(part) : NULL,
        .cpu = (uint32_t)column[SAMPLE_CPU][row],
        .count = column[SAMPLE_COUNT][row],
        .weight = column[SAMPLE_WEIGHT][row],
        .action = (enum sample_action)column[SAMPLE_ACTION][row],
        .block = column[SAMPLE_BLOCK][row],
    };
}

static struct source_line make_line(struct part *part, const struct stored_binary *binary,
                                    const struct line_entry *entry)
{
    const struct function **function = vector_at(&part->functions, entry->function);
    struct source_line *file = vector_at(&part->files, entry->file);

    /* One row can serve several binaries: a function inlined from a header. */
    if (!*function || (*function)->binary != binary)
        *function = objects_function(part->request.objects, binary, &part->dictionary,
                                     &part->dictionary.functions.items[entry->function]);
    if (!file->file)
        objects_file(part->request.objects, dictionary_string(&part->dictionary, entry->file), file);
    return (struct source_line){*function, file->file, file->file_id, entry->number};
}

static const struct location *make_location(struct part *part, const struct location_entry *entry)
{
    struct objects *objects = part->request.objects;
    struct choice *binary = &part->binaries.items[entry->binary];
    struct source_line lines[SYMBOL_MAX_FRAMES];

    if (!binary->object)
        binary->object =
            objects_binary(objects, &part->segment, &part->segment.binaries.items[entry->binary - 1]);
    for (uint32_t level = 0; level < entry->line_count; level++)
        lines[level] =
            make_line(part, binary->object, &part->dictionary.lines.items[entry->first_line + level]);
    if (entry->line_count == 0) {
        struct function_entry nameless = {.start = entry->address};

        lines[0] = (struct source_line){
            objects_function(objects, binary->object, &part->dictionary, &nameless), "", 0, 0};
    }
    return objects_location(objects, binary->object, entry->address, lines, MAX(entry->line_count, 1));
}

/* In the order of use, making a location takes several cache misses, and in the order of the tables hardly
 * any. So a query that has needed many gets all the rest at once. */
static void make_missing_location(struct part *part, uint32_t id)
{
    const struct location_entry *entries = part->dictionary.locations.items;
    size_t count = part->dictionary.locations.count;

    part->locations.items[id] = make_location(part, &entries[id]);
    if (++part->locations_made < MAX(count / 8, FEW_LOCATIONS))
        return;
    for (size_t other = 1; other < count; other++)
        if (!part->locations.items[other])
            part->locations.items[other] = make_location(part, &entries[other]);
}

static const struct location *location_of_node(struct part *part, uint32_t node)
{
    uint32_t id = part->dictionary.nodes.items[node].location;

    if (!part->locations.items[id])
        make_missing_location(part, id);
    return part->locations.items[id];
}

const struct location *part_leaf(struct part *part)
{
    return location_of_node(part, part->stack);
}

size_t part_stack(struct part *part, const struct location *const **ret)
{
    part->frames.count = 0;
    for (uint32_t node = part->stack; node > 0; node = part->dictionary.nodes.items[node].parent)
        vector_push(&part->frames, location_of_node(part, node));
    *ret = part->frames.items;
    return part->frames.count;
}

/* The tables of a large segment are far beyond the CPU's caches. But the next samples' stacks are known, and
 * nodes are first used in the order of their numbers. */
static void prefetch_for_samples(const struct part *part)
{
    if (part->row + PREFETCH_DISTANCE < part->samples.count)
        prefetch(&part->folds.items[part->samples.column[SAMPLE_STACK][part->row + PREFETCH_DISTANCE]]);
}

static void prefetch_for_nodes(const struct part *part, size_t node)
{
    if (node + 2 * PREFETCH_DISTANCE >= part->dictionary.nodes.count)
        return;

    const struct node_entry *near = &part->dictionary.nodes.items[node + PREFETCH_DISTANCE];
    const struct node_entry *far = near + PREFETCH_DISTANCE;
    const struct location *location = part->locations.items[near->location];

    prefetch(&part->folds.items[far->parent]);
    prefetch(&part->locations.items[far->location]);
    if (location) {
        prefetch(location);
        prefetch(location + 1); /* its lines */
    }
}

uint32_t part_fold_stack(struct part *part, stack_step step, void *context)
{
    uint32_t node = part->stack;

    vector_at(&part->folds, part->dictionary.nodes.count);
    prefetch_for_samples(part);
    for (; node > 0 && part->folds.items[node] == 0; node = part->dictionary.nodes.items[node].parent)
        vector_push(&part->path, node);

    uint32_t value = part->folds.items[node];
    while (part->path.count > 0) {
        node = part->path.items[--part->path.count];
        prefetch_for_nodes(part, node);
        value = part->folds.items[node] = step(context, value, location_of_node(part, node));
    }
    return value;
}
