#include "fleet/pyroscope_profiles.h"

#include "base/clock.h"
#include "base/hash_map.h"
#include "base/intern.h"
#include "base/text.h"
#include "export/format.h"
#include "export/pprof/pprof_tables.h"
#include "export/protobuf.h"
#include "export/service.h"
#include "model/cgroup_path.h"
#include "query/call_tree.h"

/* The server's defaults. */
#define MOST_SAMPLES 16000
#define MOST_FRAMES 1000
#define MOST_LABELS 30
#define LONGEST_TEXT 2048

/* A profile takes no further sample beyond this, which leaves the last one room for its names. */
#define FULL_SIZE (PYROSCOPE_PROFILE_SIZE / 2)

struct stack_weight {
    uint32_t node;
    uint64_t weight;
};

struct series {
    const struct stored_event *event;
    const struct stored_thread *thread; /* the first that was seen; the others would give the same labels */
    int64_t first_time;
    VECTOR(struct stack_weight) stacks;
};

struct window {
    const struct outbox_batch *batch;
    struct call_tree tree;
    struct key_table sources; /* (event id, thread id) */
    u32_vector series_of_source;
    struct string_table series_keys; /* an event's id and the labels, as bytes */
    VECTOR(struct series) series;    /* by those keys */
    struct hash_map positions;       /* (series, node) to its place in stacks, from 1 */
    u64_vector frames;
};

/* Pyroscope's name for a kind of profile is made of these. */
struct profile_type {
    char name[128];
    const char *sample_type, *period_type; /* NULL if it is the name */
};

/* No object of a cursor has the id 0. */
static const struct stored_binary cut_binary = {.path = "[truncated]", .build_id = ""};
static const struct function cut_function = {.name = "[truncated]", .linkage_name = "", .file = ""};
static const struct source_line cut_line = {.function = &cut_function, .file = ""};
static const struct location cut_location = {.binary = &cut_binary, .line_count = 1, .lines = &cut_line};

static void window_free(struct window *window)
{
    call_tree_free(&window->tree);
    key_table_free(&window->sources);
    vector_free(&window->series_of_source);
    string_table_free(&window->series_keys);
    VECTOR_FOREACH(series, &window->series)
        vector_free(&series->stacks);
    vector_free(&window->series);
    hash_map_free(&window->positions);
    vector_free(&window->frames);
}

static struct profile_type type_of(const struct survey *survey, const struct stored_event *event)
{
    struct profile_type type = {0};

    if (event_is_main_clock(survey, event))
        return (struct profile_type){"process_cpu", "cpu", "cpu"};
    if (event->kind == EVENT_HEAP)
        return (struct profile_type){"memory", "alloc_space", "space"};
    make_identifier(type.name, sizeof(type.name), event->name);
    return type;
}

static void add_label(param_list *labels, const char *name, const char *value)
{
    AUTO_FREE char *cut = xstrndup(value, protobuf_text_length(value, LONGEST_TEXT));

    if (*cut && labels->count < MOST_LABELS && !params_get(labels, name))
        params_add(labels, name, cut);
}

/* Names that are made up for each start are left out: each would begin another series. Those of --label
 * always go. */
static void make_labels(const struct series *series, const struct profile_type *type, param_list *labels)
{
    const struct stored_labels *own = series->thread->labels;
    AUTO_FREE char *service = service_name(series->thread);
    bool has_id = is_container_id(own->container), is_transient = unit_is_transient(own->unit);

    add_label(labels, "__name__", type->name);
    add_label(labels, "service_name", service);
    add_label(labels, "host", series->thread->process->host);

    /* Or the server takes allocations for running totals, and subtracts each from the next. */
    if (series->event->kind == EVENT_HEAP)
        add_label(labels, "__delta__", "false");
    VECTOR_FOREACH(label, &own->others) {
        bool is_from_option = label < own->others.items + own->daemon_count;
        char name[320];

        make_identifier(name, sizeof(name), label->name);
        if (is_from_option || !text_equal(label->name, LABEL_CONTAINER_ID))
            add_label(labels, name, label->value);
    }
    if (!is_transient)
        add_label(labels, LABEL_UNIT, own->unit);
    if (!has_id)
        add_label(labels, LABEL_CONTAINER, own->container);
    if (!is_transient && !has_id && !params_get(&own->others, LABEL_CONTAINER_ID))
        add_label(labels, LABEL_CGROUP, own->cgroup);
}

/* By the labels as they are sent. Threads whose own differ only beyond the server's limits share a series. */
static uint32_t intern_series(struct window *window, const struct sample *sample)
{
    uint32_t source = pair_intern(&window->sources, sample->event->id, sample->thread->id, NULL);
    uint32_t *id = vector_at(&window->series_of_source, source);

    if (*id > 0)
        return *id;

    struct profile_type type = type_of(cursor_survey(window->batch->cursor), sample->event);
    CLEANUP(params_free) param_list labels = {0};
    CLEANUP(buffer_free) struct buffer key = {0};

    make_labels(&(struct series){.event = sample->event, .thread = sample->thread}, &type, &labels);
    buffer_add_varint(&key, sample->event->id);
    VECTOR_FOREACH(label, &labels)
        buffer_printf(&key, "%s=%s\n", label->name, label->value);
    return *id = string_table_intern_bytes(&window->series_keys, key.data, key.size, NULL);
}

static void add_sample(struct window *window, const struct sample *sample)
{
    uint32_t id = intern_series(window, sample);
    uint32_t node = call_tree_add(&window->tree, window->batch->cursor);
    struct hash_entry *position = hash_map_put(&window->positions, (uint64_t)id << 32 | node);
    struct series *series = vector_at(&window->series, id - 1);

    if (!series->event)
        *series =
            (struct series){.event = sample->event, .thread = sample->thread, .first_time = sample->time};
    if (position->number == 0)
        position->number = series->stacks.count + 1;

    struct stack_weight *stack = vector_at(&series->stacks, position->number - 1);
    stack->node = node;
    stack->weight += sample->weight;
}

static void write_header(struct pprof_tables *tables, const struct series *series,
                         const struct profile_type *type, int64_t time, int64_t duration)
{
    const char *unit = event_unit_name(series->event->unit);
    Pprof__ValueType sample_type = pprof_define_type(tables, type->sample_type ?: type->name, unit);
    Pprof__ValueType period_type = pprof_define_type(tables, type->period_type ?: type->name, unit);
    Pprof__Profile part = PPROF__PROFILE__INIT;

    PROTOBUF_SET_ONE(part, sample_type, &sample_type);
    part.period_type = &period_type;
    part.period = (int64_t)(series->event->weight / MAX(series->event->samples, 1));
    part.time_nanos = time;
    part.duration_nanos = duration;
    protobuf_add(tables->output, &part.base);
}

/* A stack that does not fit keeps its inner frames. Inlined functions count as frames. */
static void write_sample(struct window *window, struct pprof_tables *tables, const struct stack_weight *stack)
{
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    Pprof__Profile part = PPROF__PROFILE__INIT;
    uint32_t node = stack->node;

    window->frames.count = 0;
    for (size_t depth = 0; node; node = call_tree_parent(&window->tree, node)) {
        const struct location *location = call_tree_location(&window->tree, node);

        depth += location->line_count;
        if (depth >= MOST_FRAMES || tables->output->size >= PYROSCOPE_PROFILE_SIZE)
            break;
        vector_push(&window->frames, pprof_define_location(tables, location));
    }
    if (node)
        vector_push(&window->frames, pprof_define_location(tables, &cut_location));

    sample.n_location_id = window->frames.count;
    sample.location_id = window->frames.items;
    PROTOBUF_SET_ONE(sample, value, (int64_t)stack->weight);
    PROTOBUF_SET_ONE(part, sample, &sample);
    protobuf_add(tables->output, &part.base);
}

/* The server takes profiles of one series and time for copies of each other. So they bear the time of the
 * series' first sample, which tells two segments in a window apart, and each part a millisecond more. */
static int visit_series(struct window *window, const struct series *series, pyroscope_visitor visit,
                        void *context, struct error *error)
{
    struct profile_type type = type_of(cursor_survey(window->batch->cursor), series->event);
    CLEANUP(params_free) param_list labels = {0};
    int64_t time = series->first_time;
    int r = 0;

    make_labels(series, &type, &labels);
    for (size_t next = 0; r == 0 && next < series->stacks.count; time += MILLISECOND) {
        CLEANUP(buffer_free) struct buffer pprof = {0};
        CLEANUP(pprof_tables_free) struct pprof_tables tables = {0};
        size_t end = MIN(next + MOST_SAMPLES, series->stacks.count);

        pprof_tables_begin(&tables, &pprof, LONGEST_TEXT);
        write_header(&tables, series, &type, time, window->batch->window);
        while (next < end && pprof.size < FULL_SIZE)
            write_sample(window, &tables, &series->stacks.items[next++]);
        r = visit(context, &(struct pyroscope_profile){&labels, &pprof}, error);
    }
    return r;
}

int pyroscope_profiles_visit(const struct outbox_batch *batch, pyroscope_visitor visit, void *context,
                             struct error *error)
{
    CLEANUP(window_free)
    struct window window = {.batch = batch, .sources = KEY_TABLE(1)};
    const struct sample *sample;
    int r;

    cursor_flatten_heap(batch->cursor);
    while ((r = cursor_next(batch->cursor, &sample, error)) > 0)
        add_sample(&window, sample);
    for (size_t i = 0; r == 0 && i < window.series.count; i++)
        r = visit_series(&window, &window.series.items[i], visit, context, error);
    return r;
}
