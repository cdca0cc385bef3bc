/* A profile for the Firefox Profiler, in version 55 of its processed format, which later readers upgrade.
 * Unlike the Gecko format it has weights. Each thread has tables of its own, and each table is an object of
 * columns. */
#include <stdio.h>

#include "base/hash.h"
#include "base/hash_map.h"
#include "base/intern.h"
#include "base/text.h"
#include "export/format.h"
#include "export/json_text.h"
#include "model/wait.h"
#include "query/call_tree.h"

#define NONE (-1) /* is written as null */

static const char *const colours[CODE_KIND_COUNT] = {
    [CODE_NATIVE] = "blue", [CODE_KERNEL] = "orange", [CODE_PYTHON] = "yellow", [CODE_RUBY] = "red",
    [CODE_PHP] = "purple",  [CODE_JVM] = "green",     [CODE_JS] = "yellow",
};

struct timed_stack {
    int64_t time; /* since the start */
    uint64_t weight;
    uint32_t node;
};

struct track {
    const struct stored_thread *thread; /* as it was last */
    VECTOR(struct timed_stack) samples;
};

struct named_function {
    const struct function *function;
    const char *file;
};

struct firefox {
    struct call_tree tree;      /* labelled with frames */
    struct key_table functions; /* (name, binary, script): an inlined function is the same as its real one */
    VECTOR(struct named_function) named; /* by those ids */
    struct key_table frames;             /* (function, line) */
    struct key_table threads;            /* (process, tid) */
    VECTOR(struct track) tracks;         /* by those ids - 1 */
    struct hash_map pids;                /* the first process that had each */
    bool weighs_time;
};

/* The rows of one thread's tables, by the ids that they have in the whole profile. */
struct tables {
    struct key_table stacks, frames, functions, binaries;
    struct string_table strings;
};

static void firefox_free(struct firefox *firefox)
{
    call_tree_free(&firefox->tree);
    key_table_free(&firefox->functions);
    vector_free(&firefox->named);
    key_table_free(&firefox->frames);
    key_table_free(&firefox->threads);
    VECTOR_FOREACH(track, &firefox->tracks)
        vector_free(&track->samples);
    vector_free(&firefox->tracks);
    hash_map_free(&firefox->pids);
}

static void tables_free(struct tables *tables)
{
    key_table_free(&tables->stacks);
    key_table_free(&tables->frames);
    key_table_free(&tables->functions);
    key_table_free(&tables->binaries);
    string_table_free(&tables->strings);
}

/* A frame has no file of its own, so it keeps its line only if that is in its function's. */
static uint32_t label_frame(void *context, const struct location *location, const struct source_line *line)
{
    struct firefox *firefox = context;
    const struct function *function = line->function;
    const char *script = code_kind_is_script(function->kind) ? function->file : "";
    uint64_t key[] = {(uint64_t)function->name_id << 32 | location->binary->id, hash_text(script, 0)};
    uint32_t id = key_table_intern(&firefox->functions, key, NULL);
    struct named_function *named = vector_at(&firefox->named, id);

    if (!named->function)
        *named = (struct named_function){function, *function->file ? function->file : line->file};
    return pair_intern(&firefox->frames, id, text_equal(named->file, line->file) ? line->line : 0, NULL);
}

static void add_sample(struct firefox *firefox, struct cursor *cursor, const struct sample *sample)
{
    uint32_t id = pair_intern(&firefox->threads, sample->thread->process->id, sample->thread->tid, NULL);
    struct track *track = vector_at(&firefox->tracks, id - 1);
    int64_t start = wait_ending_at(sample->time, sample->duration, 0).since;

    track->thread = sample->thread;
    vector_push(&track->samples, (struct timed_stack){start - cursor_survey(cursor)->first_time,
                                                      firefox->weighs_time ? sample->weight : sample->count,
                                                      call_tree_add(&firefox->tree, cursor)});
}

static int compare_times(const void *left, const void *right)
{
    const struct timed_stack *a = left, *b = right;

    return COMPARE(a->time, b->time) ?: COMPARE(a->node, b->node) ?: COMPARE(a->weight, b->weight);
}

/* Numbers rows from 0 as they are first asked for. */
static int64_t row_of(struct key_table *table, uint64_t id)
{
    return (int64_t)key_table_intern(table, &id, NULL) - 1;
}

static uint32_t id_at(const struct key_table *table, size_t row)
{
    return (uint32_t)table->keys.items[row];
}

static int64_t string_of(struct tables *tables, const char *text)
{
    return (int64_t)string_table_intern(&tables->strings, text, NULL) - 1;
}

/* A stack must come after its caller's, as nodes do. */
static void number_stacks(const struct call_tree *tree, const struct track *track, struct key_table *stacks)
{
    CLEANUP(key_table_free) struct key_table seen = KEY_TABLE(1);
    CLEANUP(u32_vector_free) u32_vector fresh = {0};

    VECTOR_FOREACH(sample, &track->samples) {
        bool added = true;

        for (uint32_t node = sample->node; node > 0 && added; node = call_tree_parent(tree, node)) {
            key_table_intern(&seen, &(uint64_t){node}, &added);
            if (added)
                vector_push(&fresh, node);
        }
        while (fresh.count > 0)
            row_of(stacks, fresh.items[--fresh.count]);
    }
}

static void add_number(struct buffer *buffer, int64_t number)
{
    if (number == NONE)
        buffer_add_text(buffer, "null");
    else
        buffer_add_decimal(buffer, (uint64_t)number);
}

static void add_milliseconds(struct buffer *buffer, uint64_t nanoseconds)
{
    buffer_printf(buffer, "%ju.%06ju", (uintmax_t)(nanoseconds / MILLISECOND),
                  (uintmax_t)(nanoseconds % MILLISECOND));
}

/* add_item writes the value of the row `row`. */
#define ADD_COLUMN(buffer, name, count, add_item)        \
    do {                                                 \
        buffer_add_text(buffer, ",\"" name "\":[");      \
        for (size_t row = 0; row < (count); row++) {     \
            buffer_add_text(buffer, row > 0 ? "," : ""); \
            add_item;                                    \
        }                                                \
        buffer_add_byte(buffer, ']');                    \
    } while (0)

static void add_constant(struct buffer *buffer, const char *name, size_t count, const char *value)
{
    buffer_printf(buffer, ",\"%s\":[", name);
    for (size_t row = 0; row < count; row++) {
        buffer_add_text(buffer, row > 0 ? "," : "");
        buffer_add_text(buffer, value);
    }
    buffer_add_byte(buffer, ']');
}

/* Also ends the table before it. Returns count. */
static size_t begin_table(struct buffer *buffer, const char *name, size_t count)
{
    buffer_printf(buffer, "},\n\"%s\":{\"length\":%zu", name, count);
    return count;
}

static void add_samples(const struct firefox *firefox, const struct track *track, struct tables *tables,
                        struct buffer *buffer)
{
    const struct timed_stack *samples = track->samples.items;
    size_t count = begin_table(buffer, "samples", track->samples.count);

    buffer_printf(buffer, ",\"weightType\":\"%s\"", firefox->weighs_time ? "tracing-ms" : "samples");
    ADD_COLUMN(buffer, "stack", count, add_number(buffer, row_of(&tables->stacks, samples[row].node)));
    ADD_COLUMN(buffer, "time", count, add_milliseconds(buffer, (uint64_t)MAX(samples[row].time, 0)));
    ADD_COLUMN(buffer, "weight", count,
               (firefox->weighs_time ? add_milliseconds : buffer_add_decimal)(buffer, samples[row].weight));
}

static void add_stacks(const struct call_tree *tree, struct tables *tables, struct buffer *buffer)
{
    struct key_table *stacks = &tables->stacks;
    size_t count = begin_table(buffer, "stackTable", stacks->count);

    ADD_COLUMN(buffer, "prefix", count, {
        uint32_t parent = call_tree_parent(tree, id_at(stacks, row));

        add_number(buffer, parent > 0 ? row_of(stacks, parent) : NONE);
    });
    ADD_COLUMN(buffer, "frame", count,
               add_number(buffer, row_of(&tables->frames, call_tree_label(tree, id_at(stacks, row)))));
}

static void add_frames(const struct firefox *firefox, struct tables *tables, struct buffer *buffer)
{
    const struct key_table *all = &firefox->frames, *own = &tables->frames;
    size_t count = begin_table(buffer, "frameTable", own->count);

    ADD_COLUMN(buffer, "func", count,
               add_number(buffer, row_of(&tables->functions, pair_first(all, id_at(own, row)))));
    ADD_COLUMN(buffer, "line", count, add_number(buffer, (int64_t)pair_second(all, id_at(own, row)) ?: NONE));
    ADD_COLUMN(buffer, "category", count,
               add_number(buffer, firefox->named.items[pair_first(all, id_at(own, row))].function->kind + 1));
    add_constant(buffer, "subcategory", count, "0");
    add_constant(buffer, "address", count, "-1");
    add_constant(buffer, "inlineDepth", count, "0");
    add_constant(buffer, "innerWindowID", count, "0");
    add_constant(buffer, "nativeSymbol", count, "null");
    add_constant(buffer, "column", count, "null");
}

/* The viewer can show the functions of scripts alone, which it calls JavaScript. */
static void add_functions(const struct firefox *firefox, struct tables *tables, struct buffer *buffer)
{
    const struct named_function *named = firefox->named.items;
    const struct key_table *own = &tables->functions;
    size_t count = begin_table(buffer, "funcTable", own->count);

    ADD_COLUMN(buffer, "name", count,
               add_number(buffer, string_of(tables, named[id_at(own, row)].function->name)));
    ADD_COLUMN(buffer, "fileName", count, add_number(buffer, string_of(tables, named[id_at(own, row)].file)));
    ADD_COLUMN(buffer, "lineNumber", count,
               add_number(buffer, (int64_t)named[id_at(own, row)].function->line ?: NONE));
    ADD_COLUMN(buffer, "isJS", count,
               buffer_add_text(buffer, code_kind_is_of_runtime(named[id_at(own, row)].function->kind)
                                           ? "true"
                                           : "false"));
    ADD_COLUMN(buffer, "resource", count, {
        const char *binary = named[id_at(own, row)].function->binary->name;

        add_number(buffer,
                   row_of(&tables->binaries, (uint64_t)string_of(tables, *binary ? binary : "[unknown]")));
    });
    add_constant(buffer, "relevantForJS", count, "false");
    add_constant(buffer, "columnNumber", count, "null");
}

/* Binaries have only names, so that the viewer asks no server for their symbols. */
static void add_binaries_and_strings(struct tables *tables, struct buffer *buffer)
{
    size_t count = begin_table(buffer, "resourceTable", tables->binaries.count);

    ADD_COLUMN(buffer, "name", count, add_number(buffer, id_at(&tables->binaries, row)));
    add_constant(buffer, "type", count, "1");
    add_constant(buffer, "lib", count, "null");
    add_constant(buffer, "host", count, "null");
    buffer_add_byte(buffer, '}');
    ADD_COLUMN(buffer, "stringArray", tables->strings.strings.count,
               json_add_string(buffer, string_table_text(&tables->strings, (uint32_t)row + 1)));
}

/* The viewer groups threads by the text of their pid, which another program or host may have too. */
static void begin_thread(struct firefox *firefox, const struct stored_thread *thread, struct buffer *buffer)
{
    const struct stored_process *process = thread->process;
    struct hash_entry *first = hash_map_put(&firefox->pids, process->pid);
    char suffix[16] = "";

    first->number = first->number ?: process->id;
    if (first->number != process->id)
        snprintf(suffix, sizeof(suffix), ".%u", process->id);
    buffer_printf(buffer, "{\"pid\":\"%u%s\",\"tid\":\"%u%s\",\"isMainThread\":%s,\"name\":", process->pid,
                  suffix, thread->tid, suffix, thread->tid == process->pid ? "true" : "false");
    json_add_string(buffer, thread->name);
    buffer_add_text(buffer, ",\"processName\":");
    json_add_string(buffer, process->name);
    buffer_add_text(
        buffer,
        ",\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
        "\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],\n"
        "\"markers\":{\"length\":0,\"data\":[],\"name\":[],\"startTime\":[],\"endTime\":[],\"phase\":[],"
        "\"category\":[]},\n"
        "\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[]");
}

/* Each table numbers the rows of the next as it refers to them. */
static void add_thread(struct firefox *firefox, struct track *track, struct buffer *buffer)
{
    CLEANUP(tables_free) struct tables tables = {0};

    tables.stacks = tables.frames = tables.functions = tables.binaries = KEY_TABLE(1);
    vector_sort(&track->samples, compare_times);
    number_stacks(&firefox->tree, track, &tables.stacks);
    begin_thread(firefox, track->thread, buffer);
    add_samples(firefox, track, &tables, buffer);
    add_stacks(&firefox->tree, &tables, buffer);
    add_frames(firefox, &tables, buffer);
    add_functions(firefox, &tables, buffer);
    add_binaries_and_strings(&tables, buffer);
    buffer_add_byte(buffer, '}');
    vector_free(&track->samples);
}

/* The first category must be a grey one. */
static void add_meta(const struct survey *survey, struct buffer *buffer)
{
    const struct stored_event *event = survey->events[0];
    uint64_t period = event_is_cpu_time(event) ? event->weight / MAX(event->samples, 1) : 0;

    buffer_add_text(buffer, "{\"meta\":{\"version\":24,\"preprocessedProfileVersion\":55,\"product\":");
    json_add_string(buffer, survey->title);
    buffer_add_text(buffer, ",\"startTime\":");
    add_milliseconds(buffer, (uint64_t)MAX(survey->first_time, 0));
    buffer_add_text(buffer, ",\"interval\":");
    add_milliseconds(buffer, period ?: MILLISECOND);
    buffer_add_text(buffer,
                    ",\"importedFrom\":\"perfconv\",\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,"
                    "\"symbolicationNotSupported\":true,\"sourceCodeIsNotOnSearchfox\":true,"
                    "\"markerSchema\":[],\"categories\":[\n"
                    "{\"name\":\"other\",\"color\":\"grey\",\"subcategories\":[\"Other\"]}");
    for (enum code_kind kind = 0; kind < CODE_KIND_COUNT; kind++)
        buffer_printf(buffer, ",\n{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
                      code_kind_name(kind), colours[kind] ?: "brown");
    buffer_add_text(buffer, "]},\n\"libs\":[],\"threads\":[");
}

static int firefox_write(const struct export_request *request, struct error *error)
{
    CLEANUP(firefox_free)
    struct firefox firefox = {.tree = {.label_frame = label_frame, .context = &firefox}};
    const struct survey *survey = cursor_survey(request->cursor);
    struct buffer *buffer = &request->output->buffer;
    const struct sample *sample;
    int r;

    firefox.functions = KEY_TABLE(2);
    firefox.frames = firefox.threads = KEY_TABLE(1);
    firefox.weighs_time = event_has_waits(survey->events[0]);
    while ((r = cursor_next(request->cursor, &sample, error)) > 0)
        add_sample(&firefox, request->cursor, sample);
    if (r < 0)
        return r;

    add_meta(survey, buffer);
    for (size_t i = 0; r == 0 && i < firefox.tracks.count; i++) {
        buffer_add_text(buffer, i > 0 ? ",\n" : "\n");
        add_thread(&firefox, &firefox.tracks.items[i], buffer);
        r = cursor_check_room(request->cursor, 0, error) ?: output_drain(request->output, error);
    }
    buffer_add_text(buffer, "]}\n");
    return r;
}

const struct format firefox_format = {
    .name = "firefox",
    .content_type = "application/json",
    .one_event = true,
    .needs_times = true,
    .write = firefox_write,
};
