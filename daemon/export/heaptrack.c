/* heaptrack's file format 3: text, a record a line, numbers in lower-case hex. A record's id is its place
 * among those of its letter, from 1 (from 0 for "a"), and it comes before its first use.
 *
 *     s LENGTH TEXT                            a string
 *     i ADDRESS MODULE FUNCTION [FILE LINE]    a place in the code
 *     t PLACE PARENT                           a node of the stack tree
 *     a SIZE NODE                              a kind of allocation
 *     + KIND, - KIND                           one allocation, one release
 *     c MILLISECONDS                           the clock
 *
 * For the heap these mean what they say. Of other events a sample is an allocation whose size is its weight,
 * released at the end of its window of time. So "calls" are samples, and the chart of consumed memory shows
 * load. */
#include <inttypes.h>

#include "base/intern.h"
#include "base/time_text.h"
#include "export/format.h"
#include "export/node_tags.h"
#include "query/call_tree.h"

enum {
    WINDOWS_MIN = 10,
    WINDOWS_MAX = 500, /* heaptrack_gui's charts skip points beyond this many */
    SAMPLES_PER_WINDOW = 25,
    MAX_ALLOCATIONS = 10000000, /* each is a line, and a sampled block can stand for thousands */
};

struct heaptrack {
    struct output *output;
    struct call_tree tree;
    struct string_table strings;
    u32_vector place_of_location; /* the "i" of its real function; those inlined into that follow it */
    u32_vector trace_of_node;
    uint32_t place_count, trace_count;
    struct key_table sizes;
    struct node_tags kinds; /* traces, tagged with sizes; kind 0 is not among them */
    bool has_kind_zero;
    size_t hidden_count; /* of hidden_functions that were written */

    int64_t start, window, window_end; /* window_end counts from start */
    u64_vector live;                   /* allocations in this window, by kind */
    u32_vector live_kinds;
};

/* heaptrack charges these functions' costs to their callers, which suits memory but not time. It knows
 * each by the first string with its name, so an unused copy up front keeps the real frames. */
static const char *const hidden_functions[] = {
    "operator new(unsigned long)",
    "operator new[](unsigned long)",
    "operator new(unsigned int)",
    "operator new[](unsigned int)",
};

static void heaptrack_free(struct heaptrack *writer)
{
    call_tree_free(&writer->tree);
    string_table_free(&writer->strings);
    vector_free(&writer->place_of_location);
    vector_free(&writer->trace_of_node);
    key_table_free(&writer->sizes);
    node_tags_free(&writer->kinds);
    vector_free(&writer->live);
    vector_free(&writer->live_kinds);
}

static void write_record(struct heaptrack *writer, char letter, const uint64_t *fields, size_t count)
{
    struct buffer *buffer = &writer->output->buffer;

    buffer_add_byte(buffer, (uint8_t)letter);
    for (size_t i = 0; i < count; i++) {
        buffer_add_byte(buffer, ' ');
        buffer_add_hex(buffer, fields[i]);
    }
    buffer_add_byte(buffer, '\n');
}

static void write_string(struct heaptrack *writer, const char *text)
{
    struct buffer *buffer = &writer->output->buffer;

    buffer_add_text(buffer, "s ");
    buffer_add_hex(buffer, strlen(text));
    buffer_add_byte(buffer, ' ');
    buffer_add_text(buffer, text);
    buffer_add_byte(buffer, '\n');
}

static uint64_t define_string(struct heaptrack *writer, const char *text)
{
    bool added;
    uint32_t id = string_table_intern(&writer->strings, text, &added);

    if (added)
        write_string(writer, text);
    return id > 0 ? id + writer->hidden_count : 0;
}

/* An "i" can list a whole chain of inlined functions, but heaptrack_print shows such a chain backwards.
 * So each gets an "i", and a node, of its own. */
static uint32_t define_places(struct heaptrack *writer, const struct location *location)
{
    uint32_t *first = vector_at(&writer->place_of_location, location->id);

    if (*first)
        return *first;
    *first = writer->place_count + 1;
    for (size_t i = location->line_count; i-- > 0;) {
        const struct source_line *line = &location->lines[i];
        uint64_t module = define_string(writer, location->binary->path);
        uint64_t function = define_string(writer, line->function->full_name);
        uint64_t file = define_string(writer, line->file);

        write_record(writer, 'i', (uint64_t[]){location->address, module, function, file, line->line},
                     file ? 5 : 3);
        writer->place_count++;
    }
    return *first;
}

static uint32_t define_trace(struct heaptrack *writer, struct cursor *cursor)
{
    uint32_t leaf = call_tree_add(&writer->tree, cursor);

    for (uint32_t node = (uint32_t)writer->trace_of_node.count; node <= call_tree_count(&writer->tree);
         node++) {
        const struct location *location = call_tree_location(&writer->tree, node);
        uint32_t place = define_places(writer, location);
        uint32_t trace = writer->trace_of_node.items[call_tree_parent(&writer->tree, node)];

        for (size_t i = 0; i < location->line_count; i++) {
            write_record(writer, 't', (uint64_t[]){place + i, trace}, 2);
            trace = ++writer->trace_count;
        }
        vector_push(&writer->trace_of_node, trace);
    }
    return writer->trace_of_node.items[leaf];
}

static uint32_t intern_kind(struct heaptrack *writer, uint64_t size, uint32_t trace)
{
    return node_tags_intern(&writer->kinds, trace, key_table_intern(&writer->sizes, &size, NULL));
}

/* heaptrack_gui crashes unless kinds get their first "+" in order of id with none skipped, so an "a" is
 * written only here. Kind 0 serves once, as the reader takes nearly every "- 0" for a temporary. */
static uint32_t allocate(struct heaptrack *writer, uint64_t size, uint32_t trace)
{
    size_t known = writer->kinds.all.count;
    uint32_t kind = writer->has_kind_zero ? intern_kind(writer, size, trace) : 0;

    writer->has_kind_zero = true;
    if (kind == 0 || kind > known)
        write_record(writer, 'a', (uint64_t[]){size, trace}, 2);
    write_record(writer, '+', &(uint64_t){kind}, 1);
    return kind;
}

static int end_window(struct heaptrack *writer, struct error *error)
{
    write_record(writer, 'c', &(uint64_t){(uint64_t)(writer->window_end / MILLISECOND)}, 1);
    writer->window_end += writer->window;

    VECTOR_FOREACH(kind, &writer->live_kinds) {
        for (uint64_t *live = &writer->live.items[*kind]; *live > 0; --*live) {
            write_record(writer, '-', &(uint64_t){*kind}, 1);

            int r = output_drain(writer->output, error);
            if (r < 0)
                return r;
        }
    }
    writer->live_kinds.count = 0;
    return 0;
}

static int write_sample(struct heaptrack *writer, struct cursor *cursor, const struct sample *sample,
                        struct error *error)
{
    int r = 0;

    while (r >= 0 && cursor_survey(cursor)->has_times && sample->time - writer->start >= writer->window_end)
        r = end_window(writer, error);

    uint32_t trace = define_trace(writer, cursor);
    for (uint64_t i = 0; r >= 0 && i < sample->count; i++) {
        uint32_t kind = allocate(writer, sample_share(sample, i), trace);

        if ((*vector_at(&writer->live, kind))++ == 0)
            vector_push(&writer->live_kinds, kind);
        r = output_drain(writer->output, error);
    }
    return r;
}

/* Writes a block as the allocations that it stands for, with up to bundle of them to a line. Its memo is its
 * trace, doubled, plus one if its first line had kind 0. */
static int write_block(struct heaptrack *writer, struct cursor *cursor, struct sample block, uint64_t bundle,
                       struct error *error)
{
    uint64_t *memo = cursor_block_memo(cursor);
    int r = 0;

    while (r >= 0 && block.time - writer->start >= writer->window_end)
        r = end_window(writer, error);
    if (block.action != SAMPLE_FREED)
        *memo = (uint64_t)define_trace(writer, cursor) * 2 + !writer->has_kind_zero;

    block.count = (MAX(block.allocations, 1) - 1) / bundle + 1;
    for (uint64_t i = 0; r >= 0 && i < block.count; i++) {
        uint64_t size = sample_share(&block, i);
        uint32_t trace = (uint32_t)(*memo / 2);

        if (block.action != SAMPLE_FREED)
            allocate(writer, size, trace);
        else
            write_record(writer, '-', &(uint64_t){i == 0 && *memo % 2 ? 0 : intern_kind(writer, size, trace)},
                         1);
        r = output_drain(writer->output, error);
    }
    return r;
}

static int write_heap(struct heaptrack *writer, struct cursor *cursor, struct error *error)
{
    const struct sample *sample;
    uint64_t blocks = 0, allocations = 0;
    int r;

    while ((r = cursor_next(cursor, &sample, error)) > 0) {
        blocks += sample->action != SAMPLE_FREED;
        allocations += sample->action != SAMPLE_FREED ? sample->allocations : 0;
    }
    if (r < 0)
        return r;

    uint64_t bundle = (allocations - blocks) / MAX_ALLOCATIONS + 1;
    if (bundle > 1)
        cursor_note(cursor,
                    "%" PRIu64 " allocations are too many for heaptrack, so up to %" PRIu64
                    " small ones appear as one; the bytes are right, and pprof has the counts",
                    allocations, bundle);
    cursor_rewind(cursor);
    while (r >= 0 && (r = cursor_next(cursor, &sample, error)) > 0)
        r = write_block(writer, cursor, *sample, bundle, error);
    return r < 0 ? r : end_window(writer, error);
}

/* 1, 2 or 5 times a power of ten milliseconds, and wide enough for the chart to show load, not noise. */
static int64_t choose_window(const struct survey *survey)
{
    uint64_t wanted =
        survey->events[0]->kind == EVENT_HEAP ? WINDOWS_MAX : survey->samples / SAMPLES_PER_WINDOW;
    uint64_t windows = MAX(MIN(wanted, WINDOWS_MAX), WINDOWS_MIN);
    int64_t least = (survey->last_time - survey->first_time) / (int64_t)windows, decade = MILLISECOND;

    while (5 * decade <= least)
        decade *= 10;
    return decade > least ? decade : 2 * decade > least ? 2 * decade : 5 * decade;
}

static void write_header(struct heaptrack *writer, struct cursor *cursor)
{
    const struct survey *survey = cursor_survey(cursor);
    const struct stored_event *event = survey->events[0];

    buffer_printf(&writer->output->buffer, "v 10400 3\nX %s (%s)\n", survey->title, event->name);
    if (event->kind == EVENT_HEAP)
        return;
    while (writer->hidden_count < ARRAY_SIZE(hidden_functions))
        write_string(writer, hidden_functions[writer->hidden_count++]);

    cursor_note(cursor, "in heaptrack, an allocation is a sample of %s, and %s", event->name,
                event->unit == UNIT_NANOSECONDS ? "1 MB is 1 ms" : "a byte is one event");
    if (survey->has_times)
        cursor_note(cursor, "the Consumed chart has a point every %s", format_duration(writer->window).text);
}

static int heaptrack_write(const struct export_request *request, struct error *error)
{
    const struct survey *survey = cursor_survey(request->cursor);
    int64_t window = choose_window(survey);
    CLEANUP(heaptrack_free)
    struct heaptrack writer = {
        .output = request->output,
        .sizes = KEY_TABLE(1),
        .start = survey->first_time,
        .window = window,
        .window_end = window,
    };
    const struct sample *sample;
    int r;

    vector_push(&writer.trace_of_node, 0);
    write_header(&writer, request->cursor);
    if (survey->events[0]->kind == EVENT_HEAP)
        return write_heap(&writer, request->cursor, error);
    while ((r = cursor_next(request->cursor, &sample, error)) > 0) {
        r = write_sample(&writer, request->cursor, sample, error);
        if (r < 0)
            return r;
    }
    return r < 0 ? r : end_window(&writer, error);
}

const struct format heaptrack_format = {
    .name = "heaptrack",
    .content_type = "text/plain; charset=utf-8",
    .one_event = true,
    .shows_heap = true,
    .write = heaptrack_write,
};
