#include "query/scan.h"

#include "model/wait.h"
#include "query/app_frames.h"
#include "query/filter.h"
#include "query/stack_filter.h"
#include "segment/folder.h"
#include "segment/suspects.h"

#define PREFETCH_DISTANCE 8

/* With more nodes than this for each sum, sorting the sums into tree order does not pay. */
#define MOST_NODES_FOR_A_SUM 16
#define MOST_ROWS_FOR_A_NODE 8

/* For each id of one of the segment's tables: whether the selection takes it, and its object. */
struct choice {
    bool accepted;
    const void *object;
};

typedef VECTOR(struct choice) choices;

struct scan {
    struct scan_request request;
    struct segment segment;
    bool is_borrowed; /* the segment is the entry's */
    bool is_of_sums;  /* it is a view of a group */
    enum sums_view view;
    bool has_dictionary;
    struct segment_stacks stacks;

    choices events, threads;
    stack_flags accepted_stacks; /* empty if the selection takes any */

    size_t next_block;
    struct rows samples;
    size_t row, next_row;
    struct wait selected; /* the times and the weight of that row, within the span */
    uint64_t duplicates;
    struct stack_sums sums;
    u32_vector order; /* of the sums, by their positions; empty if they are read as they are */
    bool is_ordered;
    size_t next_sum;
    uint32_t thread, stack; /* of the current sample or sum */
};

/* Returns whether any sample could be selected. */
static bool make_choices(struct scan *scan)
{
    const struct selection *selection = scan->request.selection;
    const struct segment *segment = &scan->segment;
    bool any_event = false, any_thread = false, any_binary = !selection->binary;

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
    if (scan->is_of_sums)
        return error_set(error, -EBADMSG, "cannot read the sums from %s on: one of their blocks is damaged",
                         scan->request.entry->stem);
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
    if (!dictionary_unpack(&scan->segment, &scan->stacks.dictionary))
        return damaged(scan, error);
    scan->has_dictionary = true;
    vector_at(&scan->stacks.locations, scan->stacks.dictionary.locations.count);
    if (filter_looks_at_stacks(scan->request.selection))
        filter_stacks(scan->request.selection, &scan->segment, &scan->stacks.dictionary,
                      &scan->accepted_stacks);
    if (scan->request.selection->frames == FRAMES_APP && scan->request.depth != SCAN_SAMPLES)
        app_frames_keep(&scan->segment, &scan->stacks.dictionary);
    return 0;
}

static struct scan *scan_create(const struct scan_request *request)
{
    struct scan *scan = NEW(struct scan);

    scan->request = *request;
    scan->samples.kind = BLOCK_SAMPLES;
    scan->stacks = (struct segment_stacks){
        .segment = &scan->segment, .objects = request->objects, .only_functions = request->only_functions};
    return scan;
}

static bool needs_stacks_now(const struct scan_request *request)
{
    return request->depth == SCAN_STACKS || filter_looks_at_stacks(request->selection);
}

int scan_open(const struct scan_request *request, struct scan **ret, struct error *error)
{
    CLEANUP(scan_closep) struct scan *scan = scan_create(request);
    const struct selection *selection = request->selection;
    struct segment_query query = {true, request->depth != SCAN_SAMPLES || filter_looks_at_stacks(selection),
                                  true, .since = selection->since, .until = end_of_useful_rows(request)};
    int r = request->entry->in_memory ? 0 : segment_load(request->entry->stem, &query, &scan->segment, error);
    if (r < 0)
        return r;
    scan->is_borrowed = request->entry->in_memory;
    if (scan->is_borrowed)
        scan->segment = *request->entry->in_memory;

    bool any = make_choices(scan);
    if (any && !scan->is_borrowed && needs_earlier_rows(scan)) {
        segment_free(&scan->segment);
        query.since = INT64_MIN;
        r = segment_load(request->entry->stem, &query, &scan->segment, error);
        if (r < 0)
            return r;
        any = make_choices(scan);
    }

    if (!any)
        scan->next_block = scan->segment.blocks.count;
    else if (needs_stacks_now(request))
        r = unpack_stacks(scan, error);
    if (r < 0)
        return r;
    *ret = TAKE(scan);
    return 0;
}

struct scan *scan_open_sums(const struct scan_request *request, enum sums_view view, struct segment *sums)
{
    CLEANUP(scan_closep) struct scan *scan = scan_create(request);
    struct error ignored;

    scan->is_of_sums = true;
    scan->view = view;
    scan->segment = *sums;
    *sums = (struct segment){0};
    if (!make_choices(scan))
        scan->next_block = scan->segment.blocks.count;
    else if (needs_stacks_now(request) && unpack_stacks(scan, &ignored) < 0)
        return NULL;
    return TAKE(scan);
}

void scan_close(struct scan *scan)
{
    if (!scan)
        return;
    if (!scan->is_borrowed)
        segment_free(&scan->segment);
    segment_stacks_free(&scan->stacks);
    vector_free(&scan->events);
    vector_free(&scan->threads);
    vector_free(&scan->accepted_stacks);
    stack_sums_free(&scan->sums);
    vector_free(&scan->order);
    rows_free(&scan->samples);
    free(scan);
}

bool scan_has_labels(const struct scan *scan)
{
    return filter_accepts_labels(scan->request.selection, &scan->segment);
}

static int unpack_next_block(struct scan *scan, struct error *error)
{
    int64_t rows = (scan->is_of_sums ? &scan->segment.info : &scan->request.entry->info)->sample_rows;

    while (scan->next_block < scan->segment.blocks.count) {
        const struct block *block = &scan->segment.blocks.items[scan->next_block++];

        if (block->kind != BLOCK_SAMPLES || block->first_row > rows)
            continue;
        scan->next_row = 0;
        if (!block_unpack(block, scan->request.codec, &scan->samples) ||
            !segment_has_sample_references(&scan->segment, &scan->samples) ||
            (scan->has_dictionary && !dictionary_has_stacks(&scan->stacks.dictionary, &scan->samples)))
            return damaged(scan, error);
        scan->samples.count = MIN(scan->samples.count, (size_t)(rows - block->first_row + 1));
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

static bool accepts_row(const struct scan *scan, size_t row)
{
    uint64_t *const *column = scan->samples.column;

    return scan->events.items[column[SAMPLE_EVENT][row]].accepted &&
           scan->threads.items[column[SAMPLE_THREAD][row]].accepted &&
           (scan->accepted_stacks.count == 0 || scan->accepted_stacks.items[column[SAMPLE_STACK][row]]);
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

    /* This row is about a whole process, whichever of its threads and stacks it names. */
    if (column[SAMPLE_ACTION][row] == SAMPLE_WATCHED)
        return scan->threads.items[thread].accepted || selection->tids.count > 0 || selection->comm;
    return accepts_row(scan, row);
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
static struct stack_sum sum_of_row(const struct scan *scan)
{
    uint64_t count = scan->samples.column[SAMPLE_COUNT][scan->row], weight = scan->selected.weight;
    double square = (double)weight * (double)weight;

    return (struct stack_sum){
        .key = {(uint32_t)scan->samples.column[SAMPLE_EVENT][scan->row], scan->thread,
                scan->request.depth == SCAN_SAMPLES ? 0 : scan->stack, SUM_OF_STACK},
        .amount = {count, weight,
                   scan->request.entry->resolution > 0 ? square / (double)MAX(count, 1) : square},
    };
}

void scan_add_to_sums(struct scan *scan)
{
    struct stack_sum sum = sum_of_row(scan);

    stack_sums_add(&scan->sums, sum.key, sum.amount);
}

void scan_drop_samples(struct scan *scan)
{
    assert(!scan->is_borrowed);
    stack_sums_finish(&scan->sums);
    rows_free(&scan->samples);
    VECTOR_FOREACH(block, &scan->segment.blocks)
        if (block->kind == BLOCK_SAMPLES)
            buffer_free(&block->data);
}

int scan_turn_to_sums(struct scan *scan, const struct scan_request *request, struct error *error)
{
    scan->request.tree_order = request->tree_order;
    VECTOR_FOREACH(choice, &scan->events)
        choice->accepted = choice->object == request->event;
    if (scan->request.depth == SCAN_SAMPLES || scan->has_dictionary)
        return 0;

    int r = unpack_stacks(scan, error);
    VECTOR_FOREACH(sum, &scan->sums.all)
        if (r == 0 && (sum->key.stack == 0 || sum->key.stack >= scan->stacks.dictionary.nodes.count))
            r = damaged(scan, error);
    return r;
}

static int next_stored_sum(struct scan *scan, struct stack_sum *ret, struct error *error)
{
    enum sum_role last_role = scan->view == SUMS_FUNCTIONS ? SUM_UNNAMED_TOTAL : SUM_OF_STACK;
    int r = 1;

    for (; r > 0; r = unpack_next_block(scan, error))
        while (scan->next_row < scan->samples.count) {
            scan->row = scan->next_row++;
            if (scan->samples.column[SAMPLE_CPU][scan->row] <= last_role && accepts_row(scan, scan->row)) {
                *ret = sums_read_row(&scan->samples, scan->row);
                return 1;
            }
        }
    return r;
}

static int next_row_as_sum(struct scan *scan, struct stack_sum *ret, struct error *error)
{
    int64_t time;
    int r = scan->is_of_sums ? next_stored_sum(scan, ret, error) : scan_advance(scan, &time, error);

    if (r > 0 && !scan->is_of_sums)
        *ret = sum_of_row(scan);
    return r;
}

/* Reads all the sums, and sorts them into tree order. A view's nodes are numbered in that order already. */
static int order_sums(struct scan *scan, struct error *error)
{
    CLEANUP(u32_vector_free) u32_vector places = {0};
    struct stack_sum sum;
    int r;

    scan->is_ordered = true;
    while ((r = next_row_as_sum(scan, &sum, error)) > 0)
        if (scan->is_of_sums)
            vector_push(&scan->sums.all, sum);
        else
            stack_sums_add(&scan->sums, sum.key, sum.amount);
    stack_sums_finish(&scan->sums);
    if (scan->sums.all.count <= scan->stacks.dictionary.nodes.count / MOST_NODES_FOR_A_SUM)
        return r;
    if (!scan->is_of_sums)
        dictionary_order_nodes(&scan->stacks.dictionary, &places);
    stack_sums_order(&scan->sums, places.items, &scan->order);
    return r;
}

static bool next_kept_sum(struct scan *scan, struct stack_sum *ret)
{
    const u32_vector *order = &scan->order;

    while (scan->next_sum < scan->sums.all.count) {
        size_t next = scan->next_sum++;

        if (next + PREFETCH_DISTANCE < order->count)
            prefetch(&scan->sums.all.items[order->items[next + PREFETCH_DISTANCE]]);
        *ret = scan->sums.all.items[next < order->count ? order->items[next] : next];
        if (scan->events.items[ret->key.event].accepted)
            return true;
    }
    return false;
}

/* Ordering costs a lookup for each sample and saves one for each node, so a small tree is better without. */
static bool needs_ordering(const struct scan *scan)
{
    if (!scan->request.tree_order || !scan->has_dictionary || scan->is_ordered)
        return false;
    if (scan->is_of_sums)
        return scan->view != SUMS_THREAD_STACKS;
    return scan->stacks.dictionary.nodes.count >=
           (size_t)scan->segment.info.sample_rows / MOST_ROWS_FOR_A_NODE;
}

int scan_next_amount(struct scan *scan, struct sum *ret, struct error *error)
{
    int r = needs_ordering(scan) ? order_sums(scan, error) : 0;
    struct stack_sum sum;

    if (r == 0)
        r = next_kept_sum(scan, &sum) ? 1 : next_row_as_sum(scan, &sum, error);
    if (r <= 0)
        return r;
    scan->thread = sum.key.thread;
    scan->stack = sum.key.stack;
    ret->role = (enum sum_role)sum.key.role;
    ret->amount = sum.amount;
    ret->is_waiting = is_waiting(scan, sum.key.event);
    return 1;
}

void scan_row(const struct scan *scan, uint64_t values[static MAX_COLUMNS])
{
    rows_get(&scan->samples, scan->row, values);
}

struct segment *scan_segment(struct scan *scan)
{
    assert(!scan->is_borrowed);
    return &scan->segment;
}

struct segment_stacks *scan_stacks(struct scan *scan)
{
    return &scan->stacks;
}

uint32_t scan_stack(const struct scan *scan)
{
    if (scan->row + PREFETCH_DISTANCE < scan->samples.count)
        segment_stacks_expect(&scan->stacks,
                              scan->samples.column[SAMPLE_STACK][scan->row + PREFETCH_DISTANCE]);
    return scan->stack;
}
