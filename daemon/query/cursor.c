#include "query/cursor.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "query/cursor_state.h"
#include "query/span.h"

#define SAMPLES_BETWEEN_CHECKS 64 /* each can add thousands of frames to a tree */
#define MAX_NOTES 32
#define FEWEST_SOURCES_TO_ORDER 3 /* with fewer, sorting takes longer than it saves */

/* A query that takes only one part in this many of the memory is never refused for what others take. */
#define SMALL_QUERIES 16

void cursor_note(struct cursor *cursor, const char *format, ...)
{
    va_list arguments;
    char note[1024];

    va_start(arguments, format);
    vsnprintf(note, sizeof(note), format, arguments);
    va_end(arguments);
    text_make_printable(note);

    VECTOR_FOREACH(known, &cursor->notes)
        if (text_equal(*known, note))
            return;
    if (cursor->notes.count < MAX_NOTES)
        vector_push(&cursor->notes, xstrdup(note));
}

const string_vector *cursor_notes(const struct cursor *cursor)
{
    return &cursor->notes;
}

int cursor_check_room(struct cursor *cursor, size_t bytes, struct error *error)
{
    const struct cursor_limits *limits = &cursor->limits;

    cursor->since_check = 0;
    if (limits->cancelled && *limits->cancelled)
        return error_set(error, -ECANCELED, "the query was cancelled");
    if (limits->memory == 0)
        return 0;

    int64_t own = memory_thread_balance() - cursor->memory_at_start + (int64_t)bytes,
            limit = (int64_t)limits->memory;
    if (own > limit)
        return error_set(error, -E2BIG,
                         "the query needs more than its %s of memory; select less time, or fewer processes",
                         format_size(limits->memory).text);
    if (own > limit / SMALL_QUERIES && memory_pool_balance() + (int64_t)bytes > limit)
        return error_set(error, -E2BIG,
                         "the queries under way need more than their %s of memory together; ask again later, "
                         "or select less time",
                         format_size(limits->memory).text);
    return 0;
}

struct overlap **cursor_overlap(struct cursor *cursor, const struct segment_entry *entry)
{
    return vector_at(&cursor->overlaps, (size_t)(entry - cursor->segments.items));
}

struct scan_request cursor_scan_request(struct cursor *cursor, const struct segment_entry *entry,
                                        enum scan_depth depth)
{
    return (struct scan_request){
        .entry = entry,
        .selection = &cursor->selection,
        .event = cursor->only_event,
        .other_event = cursor->waits,
        .depth = depth,
        .tree_order = cursor->needs.tree_order && cursor->sources.count >= FEWEST_SOURCES_TO_ORDER,
        .only_functions = cursor->needs.only_functions,
        .objects = cursor->objects,
        .codec = &cursor->codec,
        .overlap = *cursor_overlap(cursor, entry),
    };
}

int cursor_open_scan(struct cursor *cursor, const struct segment_entry *entry, enum scan_depth depth,
                     struct scan **ret, struct error *error)
{
    struct scan_request request = cursor_scan_request(cursor, entry, depth);

    return scan_open(&request, ret, error);
}

void cursor_note_skipped(struct cursor *cursor, const char *reason)
{
    size_t known = cursor->notes.count;

    cursor_note(cursor, "warning: %s; samples are missing from this answer", reason);
    if (cursor->notes.count > known)
        vector_push(&cursor->skip_reasons, xstrdup(reason));
}

void cursor_note_skipped_by(struct cursor *cursor, const struct cursor *other)
{
    VECTOR_FOREACH(reason, &other->skip_reasons)
        cursor_note_skipped(cursor, *reason);
}

static struct cursor *cursor_create(const struct selection *selection, struct needs needs,
                                    const struct cursor_limits *limits)
{
    struct cursor *cursor = NEW(struct cursor);

    cursor->selection = *selection;
    cursor->asked = (struct span){selection->since, selection->until};
    cursor->needs = needs;
    cursor->limits = limits ? *limits : (struct cursor_limits){0};
    cursor->objects = objects_create();
    return cursor;
}

int cursor_open(struct catalog *catalog, const struct selection *selection, struct needs needs,
                const struct cursor_limits *limits, struct cursor **ret, struct error *error)
{
    CLEANUP(cursor_closep) struct cursor *cursor = cursor_create(selection, needs, limits);
    int r = catalog_list(catalog, &cursor->segments, error);

    if (r < 0)
        return r;
    cursor->catalog = catalog;
    cursor->memory_at_start = memory_thread_balance();
    cursor->selection.all |= catalog_is_archive(catalog); /* it is a selection already */
    span_settle(&cursor->segments, catalog_is_live(catalog), &cursor->selection);
    r = cursor_take_survey(cursor, catalog_name(catalog), error);
    if (r < 0)
        return r;
    cursor_rewind(cursor);
    *ret = TAKE(cursor);
    return 0;
}

int cursor_open_segments(const char *name, segment_list *segments, const struct selection *selection,
                         const struct cursor_limits *limits, struct cursor **ret, struct error *error)
{
    CLEANUP(cursor_closep)
    struct cursor *cursor = cursor_create(selection, (struct needs){.detail = DETAIL_STACKS}, limits);

    cursor->segments = *segments;
    *segments = (segment_list){0};
    cursor->strict = true;
    cursor->memory_at_start = memory_thread_balance();

    int r = cursor_take_survey(cursor, name, error);
    if (r < 0)
        return r;
    cursor_rewind(cursor);
    *ret = TAKE(cursor);
    return 0;
}

int cursor_open_unfiltered(const struct cursor *cursor, struct cursor **ret, struct error *error)
{
    const struct selection *narrow = &cursor->selection;
    struct selection wide = {.since = narrow->since,
                             .until = narrow->until,
                             .run = narrow->run,
                             .all = narrow->all,
                             .without_runs = narrow->without_runs,
                             .event = cursor->only_event->name,
                             .labels = narrow->labels,
                             .frames = narrow->frames};

    *ret = NULL;
    if (!cursor->catalog || !selection_has_filters(narrow))
        return 0;

    int r = cursor_open(cursor->catalog, &wide, cursor->needs, &cursor->limits, ret, error);
    if (r < 0)
        return r;

    /* The name cycles also selects cycles:u. */
    const struct stored_event *event = (*ret)->events.items[0];
    VECTOR_FOREACH(other, &(*ret)->events)
        event = text_equal((*other)->name, wide.event) ? *other : event;
    cursor_keep_event(*ret, event);
    return 0;
}

void cursor_close(struct cursor *cursor)
{
    if (!cursor)
        return;
    VECTOR_FOREACH(source, &cursor->sources) {
        scan_close(source->scan);
        scan_close(source->summed);
        buffer_free(&source->summary);
    }
    VECTOR_FOREACH(overlap, &cursor->overlaps)
        overlap_destroy(*overlap);
    vector_free(&cursor->overlaps);
    free(cursor->failure);
    vector_free(&cursor->sources);
    vector_free(&cursor->queue);
    vector_free(&cursor->is_labelled);
    sums_groups_free(&cursor->groups);
    vector_free(&cursor->events);
    heap_window_free(&cursor->heap);
    string_vector_free(&cursor->notes);
    string_vector_free(&cursor->skip_reasons);
    string_vector_free(&cursor->coverage_notes);
    coverage_free(&cursor->survey.coverage);
    block_codec_free(&cursor->codec);
    objects_destroy(cursor->objects);
    segment_list_free(&cursor->segments);
    free(cursor);
}

const struct selection *cursor_selection(const struct cursor *cursor)
{
    return &cursor->selection;
}

void cursor_flatten_heap(struct cursor *cursor)
{
    cursor->heap.is_flat = true;
}

void cursor_free_abandoned_blocks(struct cursor *cursor)
{
    cursor->heap.frees_abandoned = true;
}

bool cursor_block_is_stray(const struct cursor *cursor, uint64_t block)
{
    return number_set_has(&cursor->heap.unfinished, block);
}

uint64_t *cursor_block_memo(struct cursor *cursor)
{
    return cursor->heap.memo;
}

void cursor_rewind(struct cursor *cursor)
{
    cursor->current = NULL;
    cursor->queue.count = 0;
    heap_window_rewind(&cursor->heap);
    VECTOR_FOREACH(source, &cursor->sources) {
        scan_close(TAKE(source->scan));
        source->is_read = false;
        time_queue_push(&cursor->queue, source->first_time, (size_t)(source - cursor->sources.items));
    }
}

enum scan_depth cursor_depth(const struct cursor *cursor)
{
    return cursor->needs.detail & DETAIL_STACKS ? SCAN_STACKS : SCAN_SAMPLES;
}

/* Takes the earliest source off the queue; result is that of its last read. One that failed is left out from
 * there on with a note, or fails the query if the cursor is strict. */
static int end_source(struct cursor *cursor, struct source *source, int result, struct error *error)
{
    if (result < 0 && cursor->strict)
        return result;
    if (result < 0) {
        cursor_note_skipped(cursor, error->message);
        replace_string(&cursor->failure, error->message);
    }
    scan_close(TAKE(source->scan));
    time_queue_pop(&cursor->queue);
    return 0;
}

/* The survey may have counted samples from the summary of a segment with damaged blocks. If none could be
 * read, the empty answer must not pass for a whole one. */
static int end_reading(const struct cursor *cursor, struct error *error)
{
    return cursor->failure && !cursor->has_yielded ? error_set(error, -EBADMSG, "%s", cursor->failure) : 0;
}

/* Moves the earliest source on, opening it if need be. */
static int advance_earliest(struct cursor *cursor, struct error *error)
{
    struct source *source = &cursor->sources.items[cursor->queue.items[0].item];
    int64_t time = 0;
    int r = source->scan
                ? 0
                : cursor_open_scan(cursor, source->entry, cursor_depth(cursor), &source->scan, error);

    if (r == 0)
        r = scan_advance(source->scan, &time, error);
    if (r > 0) {
        time_queue_postpone(&cursor->queue, time);
        return 0;
    }
    return end_source(cursor, source, r, error);
}

static bool take_sample(struct cursor *cursor, struct scan *scan)
{
    scan_sample(scan, &cursor->sample);
    return cursor->sample.event->kind != EVENT_HEAP ||
           (!cursor->without_heap && heap_window_admit(&cursor->heap, &cursor->sample));
}

int cursor_next(struct cursor *cursor, const struct sample **ret, struct error *error)
{
    int r = TAKE(cursor->current) ? advance_earliest(cursor, error) : 0;

    while (r == 0 && cursor->queue.count > 0) {
        struct scan *scan = cursor->sources.items[cursor->queue.items[0].item].scan;

        r = !scan || ++cursor->since_check == SAMPLES_BETWEEN_CHECKS ? cursor_check_room(cursor, 0, error)
                                                                     : 0;
        if (r < 0)
            return r;
        if (scan && take_sample(cursor, scan)) {
            cursor->sample.thread = scan_thread(scan);
            cursor->current = scan;
            cursor->has_yielded = true;
            *ret = &cursor->sample;
            return 1;
        }
        r = advance_earliest(cursor, error);
    }
    return r < 0 ? r : end_reading(cursor, error);
}

/* Opens nothing for a source that was read with its group. What a heap row is worth depends on later rows, so
 * the survey could not sum those. */
static int open_for_sums(struct cursor *cursor, struct source *source, struct error *error)
{
    CLEANUP(scan_closep) struct scan *summed = TAKE(source->summed);
    bool is_heap = cursor->only_event->kind == EVENT_HEAP;

    if (!source->is_read && !is_heap)
        source->scan = cursor_open_group_sums(cursor, source);
    if (source->is_read)
        return 0;
    source->is_read = true;

    struct scan_request request = cursor_scan_request(cursor, source->entry, cursor_depth(cursor));
    if (!summed || is_heap)
        return scan_open(&request, &source->scan, error);
    source->scan = TAKE(summed);
    return scan_turn_to_sums(source->scan, &request, error);
}

static int read_sum(struct cursor *cursor, struct scan *scan, struct error *error)
{
    struct sample *row = &cursor->sample;
    int r;

    if (cursor->only_event->kind != EVENT_HEAP)
        return scan_next_amount(scan, &cursor->sum, error);
    while ((r = scan_advance(scan, &row->time, error)) > 0) {
        scan_sample(scan, row);
        if (heap_window_sum(&cursor->heap, row, &cursor->sum))
            break;
    }
    return r;
}

int cursor_next_sum(struct cursor *cursor, const struct sum **ret, struct error *error)
{
    assert(cursor->only_event);
    while (cursor->queue.count > 0) {
        struct source *source = &cursor->sources.items[cursor->queue.items[0].item];
        int r = !source->scan || ++cursor->since_check == SAMPLES_BETWEEN_CHECKS
                    ? cursor_check_room(cursor, 0, error)
                    : 0;

        if (r < 0)
            return r;
        if (!source->scan)
            r = open_for_sums(cursor, source, error);
        if (r == 0 && source->scan)
            r = read_sum(cursor, source->scan, error);
        if (r > 0) {
            cursor->sum.thread = scan_thread(source->scan);
            cursor->current = source->scan;
            cursor->has_yielded = true;
            *ret = &cursor->sum;
            return 1;
        }
        r = end_source(cursor, source, r, error);
        if (r < 0)
            return r;
    }
    return end_reading(cursor, error);
}

const struct location *cursor_leaf(struct cursor *cursor)
{
    return segment_stacks_leaf(scan_stacks(cursor->current), scan_stack(cursor->current));
}

bool cursor_in_kernel(const struct cursor *cursor)
{
    return segment_stacks_in_kernel(scan_stacks(cursor->current), scan_stack(cursor->current));
}

size_t cursor_stack(struct cursor *cursor, const struct location *const **ret)
{
    return segment_stacks_list(scan_stacks(cursor->current), scan_stack(cursor->current), ret);
}

uint32_t cursor_fold_stack(struct cursor *cursor, stack_step step, void *context)
{
    return segment_stacks_fold(scan_stacks(cursor->current), scan_stack(cursor->current), step, context);
}

void cursor_forget_folds(struct cursor *cursor)
{
    VECTOR_FOREACH(source, &cursor->sources)
        if (source->scan)
            segment_stacks_forget_folds(scan_stacks(source->scan));
}
