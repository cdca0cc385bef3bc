#include "export/otlp/otlp_profiles.h"

#include "base/hash.h"
#include "export/format.h"
#include "export/otlp/otlp_dictionary.h"
#include "export/otlp/otlp_resource.h"
#include "export/service.h"

/* What the values of a profile are. */
enum measure {
    MEASURE_SAMPLES,
    MEASURE_WEIGHT,
    MEASURE_ALLOCATED,
    MEASURE_LIVE,
};

#define SAMPLE_SIZE 16 /* encoded, roughly */
#define ROWS_BETWEEN_CHECKS 4096

struct row {
    uint32_t resource, order;
    const struct stored_event *event;
    enum measure measure;
    const struct stored_thread *thread;
    uint32_t node;
    uint64_t value, weight;
};

struct otlp_profiles {
    struct cursor *cursor;
    int64_t start, duration;
    struct call_tree tree;
    struct string_table resources; /* encoded */
    u32_vector resource_of_thread;
    struct key_table row_keys;
    VECTOR(struct row) rows;
    size_t written; /* rows */
};

/* A request that is being made. */
struct request {
    struct otlp_profiles *profiles;
    struct otlp_dictionary dictionary;
    size_t size, limit; /* without the dictionary, and with it */
};

struct otlp_profiles *otlp_profiles_create(struct cursor *cursor, int64_t start, int64_t duration)
{
    struct otlp_profiles *profiles = NEW(struct otlp_profiles);

    *profiles = (struct otlp_profiles){cursor, start, duration, .row_keys = KEY_TABLE(2)};
    return profiles;
}

void otlp_profiles_destroy(struct otlp_profiles *profiles)
{
    if (!profiles)
        return;
    call_tree_free(&profiles->tree);
    string_table_free(&profiles->resources);
    vector_free(&profiles->resource_of_thread);
    key_table_free(&profiles->row_keys);
    vector_free(&profiles->rows);
    free(profiles);
}

static uint32_t intern_resource(struct otlp_profiles *profiles, const struct stored_thread *thread)
{
    uint32_t *id = vector_at(&profiles->resource_of_thread, thread->id);

    if (*id == 0) {
        CLEANUP(buffer_free) struct buffer resource = {0};

        otlp_resource_encode(thread, &resource);
        *id = string_table_intern_bytes(&profiles->resources, resource.data, resource.size, NULL);
    }
    return *id;
}

static void add_value(struct otlp_profiles *profiles, struct row row, enum measure measure, uint64_t value)
{
    uint64_t key[] = {(uint64_t)row.event->id << 32 | measure, (uint64_t)row.thread->id << 32 | row.node};
    bool added;

    if (value == 0)
        return;
    row.order = key_table_intern(&profiles->row_keys, key, &added);
    row.measure = measure;
    row.value = value;
    if (added) {
        vector_push(&profiles->rows, row);
    } else {
        profiles->rows.items[row.order - 1].value += value;
        profiles->rows.items[row.order - 1].weight += row.weight;
    }
}

/* A clock's samples have one period. Those of other counters need not, so their weights go as well. */
void otlp_profiles_add(struct otlp_profiles *profiles, const struct stored_event *event,
                       const struct sum *sum)
{
    struct row row = {.resource = intern_resource(profiles, sum->thread),
                      .event = event,
                      .thread = sum->thread,
                      .node = call_tree_add(&profiles->tree, profiles->cursor),
                      .weight = sum->amount.weight};

    if (event->kind == EVENT_HEAP) {
        add_value(profiles, row, MEASURE_ALLOCATED, sum->made.bytes);
        add_value(profiles, row, MEASURE_LIVE, sum->amount.weight);
        return;
    }
    if (!event_has_waits(event))
        add_value(profiles, row, MEASURE_SAMPLES, sum->amount.samples);
    if (!event_is_cpu_time(event))
        add_value(profiles, row, MEASURE_WEIGHT, sum->amount.weight);
}

static int compare_profiles(const struct row *a, const struct row *b)
{
    return COMPARE(a->resource, b->resource) ?: COMPARE(a->event->id, b->event->id) ?: COMPARE(a->measure, b->measure);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;

    return compare_profiles(a, b) ?: COMPARE(a->order, b->order);
}

/* NULL if none is left, or the request is full. */
static const struct row *next_row(const struct request *request)
{
    const struct otlp_profiles *profiles = request->profiles;
    bool is_full = request->size + request->dictionary.size >= request->limit;

    return profiles->written < profiles->rows.count && !is_full ? &profiles->rows.items[profiles->written]
                                                                : NULL;
}

static void add_type(struct request *request, struct buffer *profile, uint32_t field, const char *type,
                     const char *unit)
{
    CLEANUP(buffer_free) struct buffer message = {0};

    otlp_add_number(&message, VALUE_TYPE_TYPE, otlp_dictionary_string(&request->dictionary, type));
    otlp_add_number(&message, VALUE_TYPE_UNIT, otlp_dictionary_string(&request->dictionary, unit));
    protobuf_move_bytes(profile, field, &message);
}

/* These are the names from which Pyroscope makes process_cpu, off_cpu and memory. */
static void add_types(struct request *request, struct buffer *profile, const struct row *row, uint64_t period)
{
    const char *unit = event_unit_name(row->event->unit);
    char name[128] = "cpu";

    if (!event_is_main_clock(cursor_survey(request->profiles->cursor), row->event))
        make_identifier(name, sizeof(name), row->event->name);
    if (row->measure == MEASURE_SAMPLES) {
        add_type(request, profile, PROFILE_SAMPLE_TYPE, "samples", "count");
        add_type(request, profile, PROFILE_PERIOD_TYPE, name, unit);
        otlp_add_number(profile, PROFILE_PERIOD, period);
    } else if (row->measure == MEASURE_WEIGHT) {
        add_type(request, profile, PROFILE_SAMPLE_TYPE, name, unit);
    } else {
        add_type(request, profile, PROFILE_SAMPLE_TYPE,
                 row->measure == MEASURE_LIVE ? "inuse_space" : "alloc_space", unit);
        add_type(request, profile, PROFILE_PERIOD_TYPE, "space", unit);
    }
}

/* The samples of one profile. Rows that the protocol cannot tell apart become one. */
struct samples {
    struct key_table keys; /* the indexes of the stack, the thread's name and its id */
    u64_vector values;
    uint64_t total, weight;
};

static void samples_free(struct samples *samples)
{
    key_table_free(&samples->keys);
    vector_free(&samples->values);
}

static void take_row(struct request *request, const struct row *row, struct samples *samples)
{
    struct otlp_dictionary *dictionary = &request->dictionary;
    const struct stored_thread *thread = row->thread;
    uint64_t key[3] = {otlp_dictionary_stack(dictionary, &request->profiles->tree, row->node)};

    key[1] = otlp_dictionary_attribute(dictionary, "thread.name", thread->name, 0);
    if (thread->tid > 0)
        key[2] = otlp_dictionary_attribute(dictionary, "thread.id", NULL, thread->tid);

    uint32_t id = key_table_intern(&samples->keys, key, NULL);
    *vector_at(&samples->values, id) += row->value;
    samples->total += row->value;
    samples->weight += row->weight;
    request->size += SAMPLE_SIZE;
    request->profiles->written++;
}

static void add_samples(struct buffer *profile, const struct samples *samples)
{
    CLEANUP(buffer_free) struct buffer message = {0};
    CLEANUP(buffer_free) struct buffer attributes = {0};

    for (uint32_t id = 1; id <= samples->keys.count; id++) {
        const uint64_t *key = key_table_key(&samples->keys, id);

        otlp_add_number(&message, SAMPLE_STACK_INDEX, key[0]);
        buffer_add_varint(&attributes, key[1]);
        if (key[2] > 0)
            buffer_add_varint(&attributes, key[2]);
        protobuf_move_bytes(&message, SAMPLE_ATTRIBUTES, &attributes);
        protobuf_add_packed_number(&message, SAMPLE_VALUES, samples->values.items[id]);
        protobuf_move_bytes(profile, PROFILE_SAMPLES, &message);
    }
}

/* Made from the contents, so that a profile which is sent again keeps it. */
static void add_id(const struct otlp_profiles *profiles, const struct row *first, struct buffer *profile)
{
    const struct interned_string *resource = &profiles->resources.strings.items[first->resource - 1];
    uint64_t seed =
        hash_bytes(resource->text, resource->size, hash_u64((uint64_t)first->event->began) + first->order);
    uint64_t id[] = {hash_bytes(profile->data, profile->size, seed),
                     hash_bytes(profile->data, profile->size, ~seed)};

    protobuf_add_bytes(profile, PROFILE_ID, id, sizeof(id));
}

static int add_profile(struct request *request, const struct row *first, struct buffer *scope,
                       struct error *error)
{
    struct otlp_profiles *profiles = request->profiles;
    CLEANUP(samples_free) struct samples samples = {.keys = KEY_TABLE(3)};
    CLEANUP(buffer_free) struct buffer profile = {0};

    for (const struct row *row = first; row && compare_profiles(row, first) == 0; row = next_row(request)) {
        /* Writing the dictionary takes two more copies of it. */
        int r =
            profiles->written % ROWS_BETWEEN_CHECKS == 0
                ? cursor_check_room(profiles->cursor, 2 * (request->dictionary.size + request->size), error)
                : 0;

        if (r < 0)
            return r;
        take_row(request, row, &samples);
    }
    add_types(request, &profile, first, (samples.weight + samples.total / 2) / MAX(samples.total, 1));
    add_samples(&profile, &samples);
    protobuf_add_fixed64(&profile, PROFILE_TIME, (uint64_t)profiles->start);
    otlp_add_number(&profile, PROFILE_DURATION, (uint64_t)profiles->duration);
    add_id(profiles, first, &profile);
    protobuf_move_bytes(scope, SCOPE_PROFILES_PROFILES, &profile);
    return 0;
}

static int add_resource(struct request *request, const struct row *first, struct buffer *output,
                        struct error *error)
{
    const struct interned_string *resource = &request->profiles->resources.strings.items[first->resource - 1];
    CLEANUP(buffer_free) struct buffer message = {0};
    CLEANUP(buffer_free) struct buffer scope = {0};
    int r = 0;

    protobuf_add_text(&message, SCOPE_NAME, "perfconv");
    protobuf_add_text(&message, SCOPE_VERSION, PERFCONV_VERSION);
    protobuf_move_bytes(&scope, SCOPE_PROFILES_SCOPE, &message);
    for (const struct row *row = first; r == 0 && row && row->resource == first->resource;
         row = next_row(request))
        r = add_profile(request, row, &scope, error);
    protobuf_add_bytes(&message, RESOURCE_PROFILES_RESOURCE, resource->text, resource->size);
    protobuf_move_bytes(&message, RESOURCE_PROFILES_SCOPE_PROFILES, &scope);
    protobuf_move_bytes(output, REQUEST_RESOURCE_PROFILES, &message);
    request->size += resource->size;
    return r;
}

int otlp_profiles_next_request(struct otlp_profiles *profiles, size_t size, struct buffer *output,
                               struct error *error)
{
    struct request request = {.profiles = profiles, .limit = size};
    size_t written = profiles->written;
    int r = 0;

    if (written == 0) {
        key_table_free(&profiles->row_keys);
        vector_sort(&profiles->rows, compare_rows);
    }
    for (const struct row *row; r == 0 && (row = next_row(&request));)
        r = add_resource(&request, row, output, error);
    otlp_dictionary_write(&request.dictionary, output);
    otlp_dictionary_free(&request.dictionary);
    return r < 0 ? r : profiles->written > written;
}
