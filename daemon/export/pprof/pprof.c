/* A gzipped pprof profile (schema/pprof.proto), with one Sample for each thread and stack. It carries every
 * name and line, so readers need no binaries. */
#include "export/pprof/pprof.h"

#include "base/text.h"
#include "export/pprof/gzip_output.h"
#include "export/pprof/pprof_samples.h"
#include "export/pprof/pprof_tables.h"
#include "export/protobuf.h"
#include "query/call_tree.h"

/* The fields that are written by hand. */
enum {
    PROFILE_SAMPLE = 2,
    SAMPLE_LOCATION_ID = 1,
    SAMPLE_VALUE = 2
};

struct thread_labels {
    const struct stored_thread *thread;
    struct buffer labels; /* a Sample that has only those, encoded */
};

struct pprof {
    struct gzip_output gzip;
    struct call_tree tree;
    struct pprof_samples samples;
    VECTOR(struct thread_labels) threads;
    struct pprof_tables tables;
    u32_vector location_ids; /* the profile's, by the cursor's */
    u32_vector path;
    uint32_t stack_node;
    struct buffer stack; /* of that node, encoded */
    struct buffer numbers;
    bool has_header;
    size_t value_count;
};

static void pprof_free(struct pprof *writer)
{
    gzip_output_free(&writer->gzip);
    call_tree_free(&writer->tree);
    pprof_samples_free(&writer->samples);
    VECTOR_FOREACH(thread, &writer->threads)
        buffer_free(&thread->labels);
    vector_free(&writer->threads);
    pprof_tables_free(&writer->tables);
    vector_free(&writer->location_ids);
    vector_free(&writer->path);
    buffer_free(&writer->numbers);
    buffer_free(&writer->stack);
}

static void write_part(struct pprof *writer, const Pprof__Profile *part)
{
    protobuf_add(&writer->gzip.plain.buffer, &part->base);
}

static void add_label(struct pprof *writer, struct thread_labels *list, const char *key, const char *text,
                      uint32_t number)
{
    if (!*text && number == 0)
        return;

    Pprof__Label label = PPROF__LABEL__INIT;
    Pprof__Sample part = PPROF__SAMPLE__INIT;

    label.key = pprof_define_string(&writer->tables, key);
    label.str = pprof_define_string(&writer->tables, text);
    label.num = number;
    PROTOBUF_SET_ONE(part, label, &label);
    protobuf_add(&list->labels, &part.base);
}

static void define_labels(struct pprof *writer, const struct stored_thread *thread,
                          struct thread_labels *list)
{
    const struct stored_process *process = thread->process;
    const struct {
        const char *key, *text;
        uint32_t number;
    } own[] = {
        {"comm", thread->name, 0},         {"process", process->name, 0},
        {"pid", "", process->pid},         {"tid", "", thread->tid},
        {"host", process->host, 0},        {"cgroup", thread->labels->cgroup, 0},
        {"unit", thread->labels->unit, 0}, {"container", thread->labels->container, 0},
    };

    for (size_t i = 0; i < ARRAY_SIZE(own); i++)
        add_label(writer, list, own[i].key, own[i].text, own[i].number);
    VECTOR_FOREACH(label, &thread->labels->others)
        add_label(writer, list, label->name, label->value, 0);
}

/* As in Go's own heap profiles. Readers show the last by default. */
static const char *const heap_values[][2] = {{"alloc_objects", "count"},
                                             {"alloc_space", "bytes"},
                                             {"inuse_objects", "count"},
                                             {"inuse_space", "bytes"}};

/* Go's profile-guided optimization looks for samples/count or cpu/nanoseconds. */
static void write_header(struct pprof *writer, const struct pprof_window *window)
{
    const struct stored_event *event = window->event;
    const char *const plain[][2] = {
        {"samples", "count"}, {event_is_cpu_time(event) ? "cpu" : event->name, event_unit_name(event->unit)}};
    const char *const(*names)[2] = event->kind == EVENT_HEAP ? heap_values : plain;
    size_t count = event->kind == EVENT_HEAP ? ARRAY_SIZE(heap_values) : ARRAY_SIZE(plain);
    Pprof__ValueType types[ARRAY_SIZE(heap_values)];
    Pprof__Profile part = PPROF__PROFILE__INIT;

    for (size_t i = 0; i < count; i++)
        types[i] = pprof_define_type(&writer->tables, names[i][0], names[i][1]);

    Pprof__ValueType period_type =
        event->kind == EVENT_HEAP ? pprof_define_type(&writer->tables, "space", "bytes") : types[1];

    part.n_sample_type = writer->value_count = count;
    part.sample_type = (Pprof__ValueType *[]){&types[0], &types[1], &types[2], &types[3]};
    part.period_type = &period_type;
    part.period = (int64_t)(event->weight / MAX(event->samples, 1));
    part.time_nanos = window->start;
    part.duration_nanos = window->duration;
    PROTOBUF_SET_ONE(
        part, comment,
        pprof_define_string(&writer->tables, window->cursor ? cursor_survey(window->cursor)->title : ""));
    write_part(writer, &part);
}

/* Readers take the first mapping for the program. That is the executable of the busiest thread. */
static void define_main_mapping(struct pprof *writer)
{
    CLEANUP(u64_vector_free) u64_vector weights = {0};
    uint32_t busiest = 0;

    VECTOR_FOREACH(sample, &writer->samples.all) {
        uint64_t weight = *vector_at(&weights, sample->thread) += sample->weight;

        if (busiest == 0 || weight > weights.items[busiest])
            busiest = sample->thread;
    }
    VECTOR_FOREACH(location, &writer->tree.locations) {
        if (*location && text_equal((*location)->binary->path,
                                    writer->threads.items[busiest].thread->process->executable)) {
            pprof_define_mapping(&writer->tables, (*location)->binary);
            return;
        }
    }
}

/* Neighbours in the tree's order often have one stack, and else leave gzip long matches. */
static int write_sample(void *context, const struct pprof_sample *sample, struct error *error)
{
    struct pprof *writer = context;
    struct thread_labels *labels = &writer->threads.items[sample->thread];
    struct buffer *output = &writer->gzip.plain.buffer, *numbers = &writer->numbers;
    struct live_blocks live = pprof_samples_live(&writer->samples, sample);
    const uint64_t values[] = {sample->count, sample->weight, live.count, live.weight};

    if (labels->labels.size == 0)
        define_labels(writer, labels->thread, labels);
    if (sample->node != writer->stack_node) {
        writer->stack_node = sample->node;
        writer->stack.size = 0;
        call_tree_path(&writer->tree, sample->node, &writer->path);
        buffer_add_varints(numbers, writer->path.items, writer->path.count);
        protobuf_move_bytes(&writer->stack, SAMPLE_LOCATION_ID, numbers);
    }
    for (size_t i = 0; i < MIN(writer->value_count, ARRAY_SIZE(values)); i++)
        buffer_add_varint(numbers, values[i]);

    /* The values' key and size take a byte each. */
    protobuf_begin_bytes(output, PROFILE_SAMPLE,
                         writer->stack.size + 2 + numbers->size + labels->labels.size);
    buffer_add(output, writer->stack.data, writer->stack.size);
    protobuf_move_bytes(output, SAMPLE_VALUE, numbers);
    buffer_add(output, labels->labels.data, labels->labels.size);
    return output_drain(&writer->gzip.plain, error);
}

/* Writes the samples so far, and starts afresh. */
static int write_samples(struct pprof *writer, const struct pprof_window *window, struct error *error)
{
    int r = 0;

    trie_finish(&writer->tree.nodes);
    if (!writer->has_header) {
        write_header(writer, window);
        define_main_mapping(writer);
        writer->has_header = true;
    }
    for (size_t id = 1; r >= 0 && id < writer->tree.locations.count; id++) {
        if (writer->tree.locations.items[id])
            *vector_at(&writer->location_ids, id) =
                (uint32_t)pprof_define_location(&writer->tables, writer->tree.locations.items[id]);
        r = output_drain(&writer->gzip.plain, error);
    }
    if (r < 0)
        return r;
    call_tree_relabel(&writer->tree, writer->location_ids.items);
    r = pprof_samples_visit(&writer->samples, &writer->tree.nodes, write_sample, writer, error);
    call_tree_free(&writer->tree);
    pprof_samples_free(&writer->samples);
    writer->stack_node = 0;
    return r;
}

static int read_samples(struct pprof *writer, const struct pprof_window *window, struct error *error)
{
    struct cursor *cursor = window->cursor;
    const struct sum *sum;
    int r;

    while ((r = cursor_next_sum(cursor, &sum, error)) > 0) {
        uint32_t node = call_tree_add(&writer->tree, cursor);

        pprof_samples_add(&writer->samples, &writer->tree.nodes, node, sum,
                          window->event->kind == EVENT_HEAP);
        vector_at(&writer->threads, sum->thread->id)->thread = sum->thread;
        if (!export_part_is_full(cursor, call_tree_count(&writer->tree), writer->samples.merged))
            continue;
        cursor_forget_folds(cursor);
        r = write_samples(writer, window, error);
        if (r < 0)
            break;
    }
    return r;
}

int pprof_write_window(const struct pprof_window *window, struct output *output, struct error *error)
{
    CLEANUP(pprof_free) struct pprof writer = {.tree = CALL_TREE_IN_ORDER()};
    int r = gzip_output_begin(&writer.gzip, output, error);

    pprof_tables_begin(&writer.tables, &writer.gzip.plain.buffer, SIZE_MAX);
    if (r >= 0 && window->cursor)
        r = read_samples(&writer, window, error);
    if (r >= 0)
        r = write_samples(&writer, window, error);
    return r < 0 ? r : gzip_output_end(&writer.gzip, error);
}

static int pprof_write(const struct export_request *request, struct error *error)
{
    const struct survey *survey = cursor_survey(request->cursor);
    struct pprof_window window = {
        .cursor = request->cursor,
        .event = survey->events[0],
        .start = survey->has_times && survey->has_wall_clock ? survey->began : 0,
        .duration = survey->has_times ? survey_time_between(survey, survey->began, survey->last_time) : 0,
    };

    return pprof_write_window(&window, request->output, error);
}

const struct format pprof_format = {
    .name = "pprof",
    .content_type = "application/octet-stream",
    .one_event = true,
    .reads_sums = true,
    .shows_heap = true,
    .write = pprof_write,
};
