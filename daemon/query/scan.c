#include "query/scan.h"

#include "model/symbol.h"
#include "model/wait.h"
#include "query/app_frames.h"
#include "query/filter.h"
#include "query/stack_filter.h"
#include "query/stack_sums.h"
#include "segment/folder.h"
#include "segment/suspects.h"

#define FEW_LOCATIONS 1024
#define PREFETCH_DISTANCE 8

/* For each id of one of the segment's tables: whether the selection takes it, and its object. */
struct choice {
    bool accepted;
    const void *object;
};

typedef VECTOR(struct choice) choices;

struct scan {
    struct scan_request request;
    struct segment segment;
    bool has_dictionary;
    struct dictionary dictionary;

    choices events, threads;
    stack_flags stacks; /* empty if the selection takes any */
    VECTOR(const struct stored_binary *) binaries;
    VECTOR(const struct function *) functions;
    VECTOR(struct source_line) files; /* by string; only the file is set */
    VECTOR(const struct location *) locations;
    size_t locations_made;
    u32_vector folds; /* by node */

    size_t next_block;
    struct rows samples;
    size_t row, next_row;
    struct wait selected; /* the times and the weight of that row, within the span */
    uint64_t duplicates;
    struct stack_sums sums;
    size_t next_sum;
    uint32_t thread, stack; /* of the current sample or sum */
    u32_vector path;
    VECTOR(const struct location *) frames;
};

/* Returns whether any sample could be selected. */
static bool make_choices(struct scan *scan)
{
    const struct selection *selection = scan->request.selection;
    const struct segment *segment = &scan->segment;
    bool any_event = false, any_thread = false, any_binary = false;

    VECTOR_FOREACH(row, &segment->events) {
        struct choice *choice = vector_at(&scan->events, (size_t)row->id);
        const struct event_row *taken = filter_event(selection, segment, row);

        choice->object = taken ? objects_event(scan->request.objects, taken) : NULL;
        choice->accepted = choice->object && (!scan->request.event || choice->object == scan->request.event ||
                                              choice->object == scan->request.other_event);
        any_event |= choice->accepted;
    }
    VECTOR_FOREACH(row, &segment->threads)
        any_thread |= vector_at(&scan->threads, (size_t)row->id)->accepted =
            filter_accepts_thread(selection, segment, row);
    VECTOR_FOREACH(row, &segment->binaries)
        any_binary |= filter_accepts_leaf(selection, row);
    return any_event && any_thread && any_binary;
}

static int damaged(const struct scan *scan, struct error *error)
{
    suspects_add(scan->request.entry->stem);
    return error_set(error, -EBADMSG, "cannot read the segment %s: one of its blocks is damaged",
                     scan->request.entry->stem);
}

/* What is live at the start of a span follows from the heap's rows before it. */
static bool needs_earlier_rows(const struct scan *scan)
{
    const struct segment_info *info = &scan->segment.info;

    VECTOR_FOREACH(choice, &scan->events)
        if (choice->accepted && ((const struct stored_event *)choice->object)->kind == EVENT_HEAP)
            return info->first_time + info->wall_offset < scan->request.selection->since;
    return false;
}

/* A wait is stored at its end, which can be after the span. */
static int64_t end_of_useful_rows(const struct scan_request *request)
{
    const struct selection *selection = request->selection;
    const struct segment_info *info = &request->entry->info;

    if ((selection->event && !selection_names_waits(selection)) ||
        !segment_covers_event(info, OFF_CPU_EVENT_NAME))
        return selection->until;
    return info->has_coverage ? MIN(selection->until, INT64_MAX - LONGEST_WAIT) + LONGEST_WAIT : INT64_MAX;
}

static int unpack_stacks(struct scan *scan, struct error *error)
{
    if (!dictionary_unpack(&scan->segment, &scan->dictionary))
        return damaged(scan, error);
    scan->has_dictionary = true;
    vector_at(&scan->locations, scan->dictionary.locations.count);
    if (filter_looks_at_stacks(scan->request.selection))
        filter_stacks(scan->request.selection, &scan->segment, &scan->dictionary, &scan->stacks);
    if (scan->request.selection->frames == FRAMES_APP && scan->request.depth != SCAN_SAMPLES)
        app_frames_keep(&scan->segment, &scan->dictionary);
    return 0;
}

int scan_open(const struct scan_request *request, struct scan **ret, struct error *error)
{
    CLEANUP(scan_closep) struct scan *scan = NEW(struct scan);
    const struct selection *selection = request->selection;

    scan->request = *request;
    scan->samples.kind = BLOCK_SAMPLES;

    struct segment_query query = {true, request->depth != SCAN_SAMPLES || filter_looks_at_stacks(selection),
                                  true, .since = selection->since, .until = end_of_useful_rows(request)};
    int r = request->entry->in_memory ? 0 : segment_load(request->entry->stem, &query, &scan->segment, error);
    if (r < 0)
        return r;
    if (request->entry->in_memory)
        scan->segment = *request->entry->in_memory;

    bool any = make_choices(scan);
    if (any && !request->entry->in_memory && needs_earlier_rows(scan)) {
        segment_free(&scan->segment);
        query.since = INT64_MIN;
        r = segment_load(request->entry->stem, &query, &scan->segment, error);
        if (r < 0)
            return r;
        any = make_choices(scan);
    }

    if (!any)
        scan->next_block = scan->segment.blocks.count;
    else if (request->depth == SCAN_STACKS || filter_looks_at_stacks(selection))
        r = unpack_stacks(scan, error);
    if (r < 0)
        return r;
    *ret = TAKE(scan);
    return 0;
}

void scan_close(struct scan *scan)
{
    if (!scan)
        return;
    if (!scan->request.entry->in_memory)
        segment_free(&scan->segment);
    dictionary_free(&scan->dictionary);
    vector_free(&scan->events);
    vector_free(&scan->threads);
    vector_free(&scan->stacks);
    vector_free(&scan->binaries);
    stack_sums_free(&scan->sums);
    vector_free(&scan->functions);
    vector_free(&scan->files);
    vector_free(&scan->locations);
    vector_free(&scan->folds);
    rows_free(&scan->samples);
    vector_free(&scan->path);
    vector_free(&scan->frames);
    free(scan);
}

bool scan_has_labels(const struct scan *scan)
{
    return filter_accepts_labels(scan->request.selection, &scan->segment);
}

static int unpack_next_block(struct scan *scan, struct error *error)
{
    while (scan->next_block < scan->segment.blocks.count) {
        const struct block *block = &scan->segment.blocks.items[scan->next_block++];

        if (block->kind != BLOCK_SAMPLES || block->first_row > scan->request.entry->info.sample_rows)
            continue;
        scan->next_row = 0;
        if (!block_unpack(block, scan->request.codec, &scan->samples) ||
            !segment_has_sample_references(&scan->segment, &scan->samples) ||
            (scan->has_dictionary && !dictionary_has_stacks(&scan->dictionary, &scan->samples)))
            return damaged(scan, error);
        scan->samples.count =
            MIN(scan->samples.count, (size_t)(scan->request.entry->info.sample_rows - block->first_row + 1));
        return 1;
    }
    return 0;
}

static bool is_waiting(const struct scan *scan, uint64_t event)
{
    return scan->segment.events.items[event - 1].kind == EVENT_OFF_CPU;
}

/* A sum over a window of time has no waits of its own to tell apart. */
static bool has_duration(const struct scan *scan, size_t row)
{
    return is_waiting(scan, scan->samples.column[SAMPLE_EVENT][row]) &&
           scan->request.entry->resolution == 0 && !scan->request.selection->waits_at_end;
}

static struct wait stretch_of_row(const struct scan *scan, size_t row)
{
    uint64_t *const *column = scan->samples.column;
    uint64_t values[MAX_COLUMNS];
    int64_t duration = 0;

    if (has_duration(scan, row)) {
        rows_get(&scan->samples, row, values);
        duration = segment_wait_duration(&scan->segment.info, values);
    }
    return wait_ending_at((int64_t)column[SAMPLE_TIME][row] + scan->segment.info.wall_offset, duration,
                          column[SAMPLE_WEIGHT][row]);
}

static bool is_selected(const struct scan *scan, size_t row, struct wait stretch)
{
    const struct selection *selection = scan->request.selection;
    uint64_t *const *column = scan->samples.column;
    const struct choice *event = &scan->events.items[column[SAMPLE_EVENT][row]];
    uint64_t thread = column[SAMPLE_THREAD][row];

    if (!event->accepted || stretch.since >= selection->until ||
        (stretch.until <= selection->since &&
         ((const struct stored_event *)event->object)->kind != EVENT_HEAP))
        return false;

    /* It speaks for all of a process's threads and stacks. */
    if (column[SAMPLE_ACTION][row] == SAMPLE_WATCHED)
        return scan->threads.items[thread].accepted || selection->tids.count > 0 || selection->comm;
    return scan->threads.items[thread].accepted &&
           (scan->stacks.count == 0 || scan->stacks.items[column[SAMPLE_STACK][row]]);
}

/* Cuts a wait to the span, and to what no other segment has. Returns whether nothing is left of the row. */
static bool skip_duplicate(struct scan *scan, size_t row, struct wait *stretch)
{
    const struct segment *segment = &scan->segment;
    uint64_t *const *column = scan->samples.column;

    if (has_duration(scan, row))
        *stretch = wait_cut(*stretch, scan->request.selection->since, scan->request.selection->until);
    if (!scan->request.overlap ||
        !overlap_hides(scan->request.overlap, segment, &segment->events.items[column[SAMPLE_EVENT][row] - 1],
                       &segment->threads.items[column[SAMPLE_THREAD][row] - 1], stretch))
        return false;
    scan->duplicates += column[SAMPLE_COUNT][row];
    return true;
}

uint64_t scan_duplicates(const struct scan *scan)
{
    return scan->duplicates;
}

int scan_advance(struct scan *scan, int64_t *time, struct error *error)
{
    uint64_t *const *column = scan->samples.column;
    int r = 1;

    for (; r > 0; r = unpack_next_block(scan, error))
        while (scan->next_row < scan->samples.count) {
            size_t row = scan->next_row++;
            struct wait stretch = stretch_of_row(scan, row);

            if (is_selected(scan, row, stretch) && !skip_duplicate(scan, row, &stretch)) {
                *time = stretch.until - 1;
                scan->selected = stretch;
                scan->row = row;
                scan->thread = (uint32_t)column[SAMPLE_THREAD][row];
                scan->stack = (uint32_t)column[SAMPLE_STACK][row];
                return 1;
            }
        }
    return r;
}

const struct stored_thread *scan_thread(struct scan *scan)
{
    struct choice *thread = &scan->threads.items[scan->thread];

    if (!thread->object)
        thread->object = objects_thread(scan->request.objects, &scan->segment,
                                        &scan->segment.threads.items[scan->thread - 1]);
    return thread->object;
}

void scan_sample(struct scan *scan, struct sample *ret)
{
    uint64_t *const *column = scan->samples.column;
    size_t row = scan->row;

    *ret = (struct sample){
        .time = scan->selected.until - 1,
        .duration = has_duration(scan, row) ? scan->selected.until - scan->selected.since : 0,
        .is_waiting = is_waiting(scan, column[SAMPLE_EVENT][row]),
        .event = scan->events.items[column[SAMPLE_EVENT][row]].object,
        .cpu = (uint32_t)column[SAMPLE_CPU][row],
        .count = column[SAMPLE_COUNT][row],
        .weight = scan->selected.weight,
        .action = (enum sample_action)column[SAMPLE_ACTION][row],
        .block = column[SAMPLE_BLOCK][row],
    };

    /* A heap row is one sample, and its column of counts has the allocations. */
    if (ret->event->kind == EVENT_HEAP) {
        ret->allocations = ret->count;
        ret->count = 1;
    }
}

/* Thinning keeps one observation and scales it up, whereas a sum over time holds all that it counts. */
static struct amount amount_of_row(const struct scan *scan)
{
    uint64_t count = scan->samples.column[SAMPLE_COUNT][scan->row], weight = scan->selected.weight;
    double square = (double)weight * (double)weight;

    return (struct amount){count, weight,
                           scan->request.entry->resolution > 0 ? square / (double)MAX(count, 1) : square};
}

void scan_add_to_sums(struct scan *scan)
{
    struct stack_key key = {(uint32_t)scan->samples.column[SAMPLE_EVENT][scan->row], scan->thread,
                            scan->request.depth == SCAN_SAMPLES ? 0 : scan->stack};

    stack_sums_add(&scan->sums, key, amount_of_row(scan));
}

void scan_drop_samples(struct scan *scan)
{
    assert(!scan->request.entry->in_memory);
    stack_sums_finish(&scan->sums);
    rows_free(&scan->samples);
    VECTOR_FOREACH(block, &scan->segment.blocks)
        if (block->kind == BLOCK_SAMPLES)
            buffer_free(&block->data);
}

int scan_turn_to_sums(struct scan *scan, const struct stored_event *event, struct error *error)
{
    VECTOR_FOREACH(choice, &scan->events)
        choice->accepted = choice->object == event;
    if (scan->request.depth == SCAN_SAMPLES || scan->has_dictionary)
        return 0;

    int r = unpack_stacks(scan, error);
    VECTOR_FOREACH(sum, &scan->sums.all)
        if (r == 0 && (sum->key.stack == 0 || sum->key.stack >= scan->dictionary.nodes.count))
            r = damaged(scan, error);
    return r;
}

int scan_next_amount(struct scan *scan, struct sum *ret, struct error *error)
{
    while (scan->next_sum < scan->sums.all.count) {
        const struct stack_sum *sum = &scan->sums.all.items[scan->next_sum++];

        if (scan->events.items[sum->key.event].accepted) {
            scan->thread = sum->key.thread;
            scan->stack = sum->key.stack;
            ret->amount = sum->amount;
            ret->is_waiting = is_waiting(scan, sum->key.event);
            return 1;
        }
    }

    int64_t time;
    int r = scan_advance(scan, &time, error);
    if (r > 0) {
        ret->amount = amount_of_row(scan);
        ret->is_waiting = is_waiting(scan, scan->samples.column[SAMPLE_EVENT][scan->row]);
    }
    return r;
}

void scan_row(const struct scan *scan, uint64_t values[static MAX_COLUMNS])
{
    rows_get(&scan->samples, scan->row, values);
}

struct segment *scan_segment(struct scan *scan)
{
    assert(!scan->request.entry->in_memory);
    return &scan->segment;
}

static struct source_line make_line(struct scan *scan, const struct stored_binary *binary,
                                    const struct line_entry *entry)
{
    const struct function **function = vector_at(&scan->functions, entry->function);
    struct source_line *file = vector_at(&scan->files, entry->file);

    /* One row can serve several binaries: a function inlined from a header. */
    if (!*function || (*function)->binary != binary)
        *function = objects_function(scan->request.objects, binary, &scan->dictionary,
                                     &scan->dictionary.functions.items[entry->function]);
    if (!file->file)
        objects_file(scan->request.objects, dictionary_string(&scan->dictionary, entry->file), file);
    return (struct source_line){*function, file->file, file->file_id, entry->number};
}

static const struct location *make_location(struct scan *scan, const struct location_entry *entry)
{
    struct objects *objects = scan->request.objects;
    const struct stored_binary **binary = vector_at(&scan->binaries, entry->binary);
    struct source_line lines[SYMBOL_MAX_FRAMES];

    if (!*binary)
        *binary = objects_binary(objects, &scan->segment, &scan->segment.binaries.items[entry->binary - 1]);
    for (uint32_t level = 0; level < entry->line_count; level++)
        lines[level] = make_line(scan, *binary, &scan->dictionary.lines.items[entry->first_line + level]);
    if (entry->line_count == 0) {
        struct function_entry nameless = {.start = entry->address};

        lines[0] =
            (struct source_line){objects_function(objects, *binary, &scan->dictionary, &nameless), "", 0, 0};
    }
    return objects_location(objects, *binary, entry->address, lines, MAX(entry->line_count, 1));
}

/* In the order of use, making a location takes several cache misses, and in the order of the tables hardly
 * any. So a query that has needed many gets all the rest at once. */
static void make_missing_location(struct scan *scan, uint32_t id)
{
    const struct location_entry *entries = scan->dictionary.locations.items;
    size_t count = scan->dictionary.locations.count;

    scan->locations.items[id] = make_location(scan, &entries[id]);
    if (++scan->locations_made < MAX(count / 8, FEW_LOCATIONS))
        return;
    for (size_t other = 1; other < count; other++)
        if (!scan->locations.items[other])
            scan->locations.items[other] = make_location(scan, &entries[other]);
}

static const struct location *location_of_node(struct scan *scan, uint32_t node)
{
    uint32_t id = scan->dictionary.nodes.items[node].location;

    if (!scan->locations.items[id])
        make_missing_location(scan, id);
    return scan->locations.items[id];
}

const struct location *scan_leaf(struct scan *scan)
{
    return location_of_node(scan, scan->stack);
}

bool scan_in_kernel(const struct scan *scan)
{
    uint32_t location = scan->dictionary.nodes.items[scan->stack].location;

    return scan->segment.binaries.items[scan->dictionary.locations.items[location].binary - 1].kernel;
}

size_t scan_stack(struct scan *scan, const struct location *const **ret)
{
    scan->frames.count = 0;
    for (uint32_t node = scan->stack; node > 0; node = scan->dictionary.nodes.items[node].parent)
        vector_push(&scan->frames, location_of_node(scan, node));
    *ret = scan->frames.items;
    return scan->frames.count;
}

/* The tables of a large segment are far beyond the CPU's caches. But the next samples' stacks are known, and
 * nodes are first used in the order of their numbers. */
static void prefetch_for_samples(const struct scan *scan)
{
    if (scan->row + PREFETCH_DISTANCE < scan->samples.count)
        prefetch(&scan->folds.items[scan->samples.column[SAMPLE_STACK][scan->row + PREFETCH_DISTANCE]]);
}

static void prefetch_for_nodes(const struct scan *scan, size_t node)
{
    if (node + 2 * PREFETCH_DISTANCE >= scan->dictionary.nodes.count)
        return;

    const struct node_entry *near = &scan->dictionary.nodes.items[node + PREFETCH_DISTANCE];
    const struct node_entry *far = near + PREFETCH_DISTANCE;
    const struct location *location = scan->locations.items[near->location];

    prefetch(&scan->folds.items[far->parent]);
    prefetch(&scan->locations.items[far->location]);
    if (location) {
        prefetch(location);
        prefetch(location + 1); /* its lines */
    }
}

uint32_t scan_fold_stack(struct scan *scan, stack_step step, void *context)
{
    uint32_t node = scan->stack;

    vector_at(&scan->folds, scan->dictionary.nodes.count);
    prefetch_for_samples(scan);
    for (; node > 0 && scan->folds.items[node] == 0; node = scan->dictionary.nodes.items[node].parent)
        vector_push(&scan->path, node);

    uint32_t value = scan->folds.items[node];
    while (scan->path.count > 0) {
        node = scan->path.items[--scan->path.count];
        prefetch_for_nodes(scan, node);
        value = scan->folds.items[node] = step(context, value, location_of_node(scan, node));
    }
    return value;
}

void scan_forget_folds(struct scan *scan)
{
    scan->folds.count = 0;
}
