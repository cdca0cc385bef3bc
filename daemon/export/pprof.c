/* A gzipped pprof profile (schema/pprof.proto), with one Sample for each thread and stack. It carries every
 * name and line, so readers need no binaries. */
#include "base/text.h"
#include "export/gzip_output.h"
#include "export/protobuf.h"
#include "export/stack_tree.h"
#include "schema/pprof.pb-c.h"

struct totals {
    uint64_t count, weight;
    uint64_t live_count, live_weight; /* of the heap */
};

struct thread_labels {
    const struct stored_thread *thread;
    Pprof__Label **labels;
    size_t count;
};

struct pprof {
    struct gzip_output gzip;
    struct stack_tree tree;
    struct key_table sample_keys; /* (thread id, node) */
    VECTOR(struct totals) totals; /* by those keys */
    VECTOR(struct thread_labels) threads;
    struct arena arena;
    struct string_table strings;
    struct key_table functions; /* (function id, file id): in pprof a line's file is its function's */
    VECTOR(bool) mapping_written;
    u64_vector stack;
    size_t value_count;
};

static void pprof_free(struct pprof *writer)
{
    gzip_output_free(&writer->gzip);
    stack_tree_free(&writer->tree);
    key_table_free(&writer->sample_keys);
    vector_free(&writer->totals);
    vector_free(&writer->threads);
    arena_free(&writer->arena);
    string_table_free(&writer->strings);
    key_table_free(&writer->functions);
    vector_free(&writer->mapping_written);
    vector_free(&writer->stack);
}

static void write_part(struct pprof *writer, const Pprof__Profile *part)
{
    protobuf_add(&writer->gzip.plain.buffer, &part->base);
}

static void write_string(struct pprof *writer, const char *text)
{
    Pprof__Profile part = PPROF__PROFILE__INIT;

    PROTOBUF_SET_ONE(part, string_table, (char *)text);
    write_part(writer, &part);
}

static int64_t define_string(struct pprof *writer, const char *text)
{
    bool added;
    uint32_t id = string_table_intern(&writer->strings, text, &added);

    if (added)
        write_string(writer, text);
    return id;
}

static void add_label(struct pprof *writer, struct thread_labels *list, const char *key, const char *text,
                      uint32_t number)
{
    if (!*text && number == 0)
        return;

    Pprof__Label *label = ARENA_NEW(&writer->arena, Pprof__Label);
    pprof__label__init(label);
    label->key = define_string(writer, key);
    label->str = define_string(writer, text);
    label->num = number;
    list->labels[list->count++] = label;
}

static void define_labels(struct pprof *writer, const struct stored_thread *thread,
                          struct thread_labels *list)
{
    const struct stored_process *process = thread->process;
    const struct {
        const char *key, *text;
        uint32_t number;
    } own[] = {
        {"comm", thread->name, 0},  {"process", process->name, 0},        {"pid", "", process->pid},
        {"tid", "", thread->tid},   {"host", process->host, 0},           {"cgroup", process->cgroup, 0},
        {"unit", process->unit, 0}, {"container", process->container, 0},
    };

    list->thread = thread;
    list->labels =
        arena_allocate(&writer->arena, (ARRAY_SIZE(own) + process->labels->count) * sizeof(*list->labels));
    for (size_t i = 0; i < ARRAY_SIZE(own); i++)
        add_label(writer, list, own[i].key, own[i].text, own[i].number);
    VECTOR_FOREACH(label, process->labels)
        add_label(writer, list, label->name, label->value, 0);
}

/* A block from before the span is in use, but was not allocated in it. */
static void add_block(struct totals *totals, const struct sample *sample)
{
    uint64_t sign = sample->action == SAMPLE_FREED ? UINT64_MAX : 1;

    totals->live_count += sign * sample->count;
    totals->live_weight += sign * sample->weight;
}

static int read_samples(struct pprof *writer, struct cursor *cursor, struct error *error)
{
    const struct sample *sample;
    int r;

    while ((r = cursor_next(cursor, &sample, error)) > 0) {
        uint64_t own = 0, *id = sample->event->kind == EVENT_HEAP ? cursor_block_memo(cursor) : &own;

        if (*id == 0)
            *id = pair_intern(&writer->sample_keys, sample->thread->id, stack_tree_add(&writer->tree, cursor),
                              NULL);

        struct totals *totals = vector_at(&writer->totals, *id);
        if (sample->event->kind == EVENT_HEAP)
            add_block(totals, sample);
        if (sample->action == SAMPLE_TAKEN) {
            totals->count += sample->count;
            totals->weight += sample->weight;
        }
        vector_at(&writer->threads, sample->thread->id)->thread = sample->thread;
    }
    return r;
}

/* As in Go's own heap profiles. Readers show the last by default. */
static const char *const heap_values[][2] = {{"alloc_objects", "count"},
                                             {"alloc_space", "bytes"},
                                             {"inuse_objects", "count"},
                                             {"inuse_space", "bytes"}};

/* Go's profile-guided optimization looks for samples/count or cpu/nanoseconds. */
static void write_header(struct pprof *writer, const struct survey *survey)
{
    static const char *const units[] = {
        [UNIT_COUNT] = "count", [UNIT_NANOSECONDS] = "nanoseconds", [UNIT_BYTES] = "bytes"};
    const struct stored_event *event = survey->events[0];
    const char *const plain[][2] = {{"samples", "count"},
                                    {event_is_cpu_time(event) ? "cpu" : event->name, units[event->unit]}};
    const char *const(*names)[2] = event->kind == EVENT_HEAP ? heap_values : plain;
    Pprof__ValueType types[ARRAY_SIZE(heap_values)];
    Pprof__Profile part = PPROF__PROFILE__INIT;

    write_string(writer, "");
    writer->value_count = event->kind == EVENT_HEAP ? ARRAY_SIZE(heap_values) : ARRAY_SIZE(plain);
    for (size_t i = 0; i < writer->value_count; i++) {
        pprof__value_type__init(&types[i]);
        types[i].type = define_string(writer, names[i][0]);
        types[i].unit = define_string(writer, names[i][1]);
    }

    part.n_sample_type = writer->value_count;
    part.sample_type = (Pprof__ValueType *[]){&types[0], &types[1], &types[2], &types[3]};
    part.period_type = &types[1];
    part.period = (int64_t)(event->weight / MAX(event->samples, 1));
    part.time_nanos = survey->has_times && survey->has_wall_clock ? survey->first_time : 0;
    part.duration_nanos = survey->has_times ? survey->last_time - survey->first_time : 0;
    PROTOBUF_SET_ONE(part, comment, define_string(writer, survey->title));
    write_part(writer, &part);
}

/* A mapping of the whole address space tells pprof that addresses are already those of the file, which
 * is what lets it disassemble. */
static uint64_t define_mapping(struct pprof *writer, const struct stored_binary *binary)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    Pprof__Profile part = PPROF__PROFILE__INIT;
    bool *written = vector_at(&writer->mapping_written, binary->id);

    if (*written)
        return binary->id;
    *written = true;
    mapping.id = binary->id;
    mapping.memory_limit = UINT64_MAX;
    mapping.filename = define_string(writer, binary->path);
    mapping.build_id = define_string(writer, binary->build_id);
    mapping.has_functions = mapping.has_filenames = mapping.has_line_numbers = mapping.has_inline_frames =
        true;
    PROTOBUF_SET_ONE(part, mapping, &mapping);
    write_part(writer, &part);
    return binary->id;
}

/* Readers take the first mapping for the program. That is the executable of the busiest thread. */
static void define_main_mapping(struct pprof *writer)
{
    CLEANUP(u64_vector_free) u64_vector weights = {0};
    uint32_t busiest = 0;

    for (uint32_t id = 1; id <= writer->sample_keys.count; id++) {
        uint32_t thread = pair_first(&writer->sample_keys, id);
        uint64_t weight = *vector_at(&weights, thread) += writer->totals.items[id].weight;

        if (busiest == 0 || weight > weights.items[busiest])
            busiest = thread;
    }
    VECTOR_FOREACH(location, &writer->tree.locations) {
        if (*location && text_equal((*location)->binary->path,
                                    writer->threads.items[busiest].thread->process->executable)) {
            define_mapping(writer, (*location)->binary);
            return;
        }
    }
}

static uint64_t define_function(struct pprof *writer, const struct source_line *line)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    Pprof__Profile part = PPROF__PROFILE__INIT;
    bool added;

    function.id = pair_intern(&writer->functions, line->function->id, line->file_id, &added);
    if (!added)
        return function.id;
    function.name = define_string(writer, line->function->name);
    function.system_name = define_string(writer, line->function->linkage_name);
    function.filename = define_string(writer, *line->file ? line->file : line->function->file);
    function.start_line = line->function->line;
    PROTOBUF_SET_ONE(part, function, &function);
    write_part(writer, &part);
    return function.id;
}

static void write_location(struct pprof *writer, const struct location *location)
{
    AUTO_FREE Pprof__Line *lines = xcalloc(location->line_count, sizeof(*lines));
    AUTO_FREE Pprof__Line **pointers = xcalloc(location->line_count, sizeof(*pointers));
    Pprof__Location message = PPROF__LOCATION__INIT;
    Pprof__Profile part = PPROF__PROFILE__INIT;

    for (size_t i = 0; i < location->line_count; i++) {
        pprof__line__init(&lines[i]);
        lines[i].function_id = define_function(writer, &location->lines[i]);
        lines[i].line = location->lines[i].line;
        pointers[i] = &lines[i];
    }
    message.id = location->id;
    message.mapping_id = define_mapping(writer, location->binary);
    message.address = location->address;
    message.n_line = location->line_count;
    message.line = pointers;
    PROTOBUF_SET_ONE(part, location, &message);
    write_part(writer, &part);
}

static void write_sample(struct pprof *writer, uint32_t id)
{
    struct thread_labels *labels = &writer->threads.items[pair_first(&writer->sample_keys, id)];
    const struct totals *totals = &writer->totals.items[id];
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    Pprof__Profile part = PPROF__PROFILE__INIT;

    if (!labels->labels)
        define_labels(writer, labels->thread, labels);
    writer->stack.count = 0;
    for (uint32_t node = pair_second(&writer->sample_keys, id); node;
         node = stack_tree_parent(&writer->tree, node))
        vector_push(&writer->stack, stack_tree_location_id(&writer->tree, node));

    sample.n_location_id = writer->stack.count;
    sample.location_id = writer->stack.items;
    sample.n_value = writer->value_count;
    sample.value = (int64_t[]){(int64_t)totals->count, (int64_t)totals->weight, (int64_t)totals->live_count,
                               (int64_t)totals->live_weight};
    sample.n_label = labels->count;
    sample.label = labels->labels;
    PROTOBUF_SET_ONE(part, sample, &sample);
    write_part(writer, &part);
}

static int write_profile(struct pprof *writer, const struct survey *survey, struct error *error)
{
    int r = 0;

    write_header(writer, survey);
    define_main_mapping(writer);
    for (size_t id = 1; r >= 0 && id < writer->tree.locations.count; id++) {
        if (writer->tree.locations.items[id])
            write_location(writer, writer->tree.locations.items[id]);
        r = output_drain(&writer->gzip.plain, error);
    }
    for (uint32_t id = 1; r >= 0 && id <= writer->sample_keys.count; id++) {
        write_sample(writer, id);
        r = output_drain(&writer->gzip.plain, error);
    }
    return r < 0 ? r : gzip_output_end(&writer->gzip, error);
}

static int pprof_write(const struct export_request *request, struct error *error)
{
    CLEANUP(pprof_free)
    struct pprof writer = {.tree = STACK_TREE, .sample_keys = KEY_TABLE(1), .functions = KEY_TABLE(1)};

    int r = gzip_output_begin(&writer.gzip, request->output, error);
    if (r < 0)
        return r;
    r = read_samples(&writer, request->cursor, error);
    return r < 0 ? r : write_profile(&writer, cursor_survey(request->cursor), error);
}

const struct format pprof_format = {
    .name = "pprof",
    .content_type = "application/octet-stream",
    .one_event = true,
    .shows_heap = true,
    .write = pprof_write,
};
