#include "segment/summary.h"

#include "base/clock.h"
#include "base/intern.h"
#include "base/reader.h"
#include "base/text.h"
#include "model/event.h"
#include "model/wait.h"
#include "segment/sample_reader.h"

/* The shortest slot is used that leaves this many samples to a cell, which bounds both the space that
 * summaries take and the time to read them. */
#define SAMPLES_PER_CELL 16
#define LARGEST_SUMMARY (64 * MIB)

static const int64_t slots[] = {MILLISECOND, 10 * MILLISECOND, 100 * MILLISECOND, SECOND,
                                10 * SECOND, MINUTE,           10 * MINUTE};

#define FIRST_STORED_SLOT 2

int64_t summary_slot_within(int64_t duration)
{
    size_t i = ARRAY_SIZE(slots) - 1;

    while (i > 0 && slots[i] > duration)
        i--;
    return slots[i];
}

struct summing {
    const struct segment *segment;
    struct summary summary;
    struct string_table names;
    u32_vector name_of_thread;
    size_t level;           /* in slots */
    struct key_table cells; /* (number of the slot, event << 32 | name) */
    u64_vector weights;     /* by cell */
};

static void summing_free(struct summing *summing)
{
    summary_free(&summing->summary);
    string_table_free(&summing->names);
    vector_free(&summing->name_of_thread);
    key_table_free(&summing->cells);
    vector_free(&summing->weights);
}

static void add_weight(struct summing *summing, uint64_t slot_number, uint64_t series, uint64_t weight)
{
    *vector_at(&summing->weights,
               key_table_intern(&summing->cells, (uint64_t[]){slot_number, series}, NULL)) += weight;
}

static void lengthen_slots(struct summing *summing)
{
    CLEANUP(key_table_free) struct key_table cells = summing->cells;
    CLEANUP(u64_vector_free) u64_vector weights = summing->weights;
    uint64_t factor = (uint64_t)(slots[summing->level + 1] / slots[summing->level]);

    summing->level++;
    summing->cells = KEY_TABLE(2);
    summing->weights = (u64_vector){0};
    for (uint32_t id = 1; id <= cells.count; id++)
        add_weight(summing, key_table_key(&cells, id)[0] / factor, key_table_key(&cells, id)[1],
                   weights.items[id]);
}

static uint32_t name_of_thread(struct summing *summing, uint64_t thread)
{
    const struct segment *segment = summing->segment;
    uint32_t *name = vector_at(&summing->name_of_thread, thread);

    if (*name == 0) {
        const char *text = segment->processes.items[segment->threads.items[thread - 1].process - 1].name;

        *name = string_table_intern(&summing->names, *text ? text : "[unknown]", NULL);
    }
    return *name;
}

static bool add_sample(struct summing *summing, const uint64_t *sample)
{
    const struct segment_info *info = &summing->segment->info;
    struct event_summary *event = vector_at(&summing->summary.events, sample[SAMPLE_EVENT] - 1);
    int64_t time = (int64_t)sample[SAMPLE_TIME] + info->wall_offset;
    struct wait rest, part;

    if (!segment_sample_adds_up(summing->segment, sample, &rest))
        return false;
    event->samples += sample[SAMPLE_COUNT];
    event->weight += sample[SAMPLE_WEIGHT];
    event->first_time = MIN(event->first_time, time);
    event->last_time = MAX(event->last_time, time);
    while (wait_take_slot(&rest, 0, slots[summing->level], &part)) {
        add_weight(summing, (uint64_t)(part.since / slots[summing->level]),
                   sample[SAMPLE_EVENT] << 32 | name_of_thread(summing, sample[SAMPLE_THREAD]), part.weight);
        while (summing->cells.count > info->sample_rows / SAMPLES_PER_CELL &&
               summing->level + 1 < ARRAY_SIZE(slots))
            lengthen_slots(summing);
    }
    return true;
}

static bool add_samples(struct summing *summing)
{
    CLEANUP(block_codec_free) struct block_codec codec = {0};
    CLEANUP(sample_reader_free) struct sample_reader reader = SAMPLE_READER(summing->segment, NULL, &codec);
    uint64_t sample[MAX_COLUMNS];

    while (sample_reader_next(&reader, sample))
        if (!add_sample(summing, sample))
            return false;
    return !reader.damaged;
}

static void add_string(struct buffer *out, const char *text)
{
    buffer_add(out, text, strlen(text) + 1);
}

static void encode(const struct summing *summing, struct buffer *out)
{
    uint64_t previous = 0;

    buffer_add_varint(out, (uint64_t)slots[summing->level]);
    buffer_add_varint(out, summing->summary.events.count);
    VECTOR_FOREACH(event, &summing->summary.events) {
        const uint64_t numbers[] = {
            (uint64_t)event->row.kind,   (uint64_t)event->row.unit, event->samples, event->weight,
            (uint64_t)event->first_time, (uint64_t)event->last_time};

        add_string(out, event->row.name);
        for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
            buffer_add_varint(out, numbers[i]);
    }
    buffer_add_varint(out, summing->names.strings.count);
    VECTOR_FOREACH(name, &summing->names.strings)
        add_string(out, name->text);
    for (uint32_t id = 1; id <= summing->cells.count; id++) {
        const uint64_t *key = key_table_key(&summing->cells, id);

        buffer_add_varint(out, key[0] - previous);
        buffer_add_varint(out, key[1] >> 32);
        buffer_add_varint(out, (uint32_t)key[1]);
        buffer_add_varint(out, summing->weights.items[id]);
        previous = key[0];
    }
}

void summary_pack(const struct segment *segment, struct buffer *ret)
{
    CLEANUP(summing_free)
    struct summing summing = {.segment = segment, .level = FIRST_STORED_SLOT, .cells = KEY_TABLE(2)};
    CLEANUP(buffer_free) struct buffer plain = {0};

    VECTOR_FOREACH(event, &segment->events)
        vector_push(&summing.summary.events, (struct event_summary){.row = *event, .first_time = INT64_MAX});
    if (!add_samples(&summing))
        return;
    encode(&summing, &plain);
    frame_pack(&plain, ret);
}

static void decode_event(struct reader *reader, struct summary *summary)
{
    struct event_summary event = {.row.id = (int64_t)summary->events.count + 1};

    event.row.name = reader_string(reader);
    event.row.kind = (int64_t)reader_varint(reader);
    event.row.unit = (int64_t)reader_varint(reader);
    event.samples = reader_varint(reader);
    event.weight = reader_varint(reader);
    event.first_time = (int64_t)reader_varint(reader);
    event.last_time = (int64_t)reader_varint(reader);
    if ((uint64_t)event.row.kind > EVENT_HEAP || (uint64_t)event.row.unit > UNIT_BYTES ||
        event.first_time < 0 || (uint64_t)event.last_time == INT64_MAX || event.last_time < 0)
        reader_fail(reader);
    vector_push(&summary->events, event);
}

bool summary_unpack(const struct buffer *packed, struct summary *ret)
{
    *ret = (struct summary){0};
    if (!frame_unpack(packed, LARGEST_SUMMARY, &ret->bytes))
        return false;

    struct reader reader = reader_of(ret->bytes.data, ret->bytes.size);
    ret->slot = (int64_t)reader_varint(&reader);
    for (uint64_t left = reader_varint(&reader); left > 0 && !reader.failed; left--)
        decode_event(&reader, ret);
    for (uint64_t left = reader_varint(&reader); left > 0 && !reader.failed; left--) {
        char *name = (char *)reader_string(&reader);

        if (!reader.failed)
            text_make_printable(name);
        vector_push(&ret->names, name);
    }
    ret->cells = reader.position;
    return !reader.failed && ret->slot == summary_slot_within(ret->slot);
}

void summary_free(struct summary *summary)
{
    vector_free(&summary->events);
    vector_free(&summary->names);
    buffer_free(&summary->bytes);
}

void summary_visit(const struct summary *summary, int64_t event_id, activity_visitor visit, void *context)
{
    struct reader reader = reader_of(summary->bytes.data, summary->bytes.size);
    uint64_t slot_number = 0, last_slot = (uint64_t)(INT64_MAX / summary->slot);

    for (reader_seek(&reader, summary->cells); reader_left(&reader) > 0;) {
        slot_number += reader_varint(&reader);

        uint64_t event = reader_varint(&reader), name = reader_varint(&reader),
                 weight = reader_varint(&reader);
        if (event == (uint64_t)event_id && name - 1 < summary->names.count && slot_number <= last_slot)
            visit(context, &(struct activity){(int64_t)slot_number * summary->slot,
                                              summary->names.items[name - 1], (double)weight, 0});
    }
}
