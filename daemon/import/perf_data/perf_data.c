/* perf.data, in file or pipe mode: finds the records, unpacks those of `perf record -z`, and orders them. */
#include <inttypes.h>

#include "import/decoder.h"
#include "import/perf_data/deferred.h"

#define HEAD_SIZE sizeof(struct perf_event_header)
#define UNPACKED_STEP (256 * KIB)

struct perf_data {
    struct input *input;
    struct perf_header header;
    struct perf_events *events;
    struct rounds rounds;
    struct deferred deferred;
    uint64_t offset; /* of the record at hand, or of the compressed one that holds it */
    struct decoder *decoder;
    struct buffer unpacked; /* a record can span compressed ones */
    uint64_t strays;
};

static void perf_data_free(struct perf_data *data)
{
    perf_header_free(&data->header);
    perf_events_destroy(data->events);
    deferred_free(&data->deferred);
    rounds_free(&data->rounds);
    decoder_destroy(data->decoder);
    buffer_free(&data->unpacked);
}

static int damaged(uint64_t offset, struct error *error)
{
    return error_set(error, -EBADMSG, "the record at offset %" PRIu64 " is damaged", offset);
}

static int cut_off(const struct perf_data *data, struct error *error)
{
    if (data->header.unfinished)
        return 0;
    if (data->header.records_end)
        return damaged(data->offset, error);
    return error_set(error, -EBADMSG,
                     "it is cut off within the record at offset %" PRIu64
                     "; `head -c` with that number gives the part that can be imported",
                     data->offset);
}

static struct perf_event_header head_of(struct reader bytes)
{
    struct perf_event_header head;

    reader_copy(&bytes, &head, sizeof(head));
    return head;
}

static bool is_plausible(struct perf_event_header head)
{
    return head.size >= HEAD_SIZE && head.type > 0 && head.type < PERF_TOOL_LIMIT;
}

static int end_round(struct perf_data *data, struct error *error)
{
    struct reader bytes;

    for (const struct round_record *held; (held = rounds_take(&data->rounds, &bytes));)
        if (!deferred_add(&data->deferred, *held, bytes))
            return damaged(data->deferred.damaged_offset, error);
    return 0;
}

static int take_kernel_record(struct perf_data *data, struct reader bytes, struct error *error)
{
    if (data->header.events.count == 0)
        return error_set(error, -EBADMSG,
                         "the record at offset %" PRIu64 " comes before any event is defined", data->offset);

    struct recorded_event *event = perf_header_event_of(&data->header, bytes);
    if (!event) {
        data->strays++;
        return 0;
    }

    int64_t time = perf_record_time(&event->attributes, bytes);
    if (time > RECORDING_MAX_TIME) {
        if (head_of(bytes).type == PERF_RECORD_SAMPLE)
            return damaged(data->offset, error);
        time = 0;
    }
    /* One event may lack the times that others have. Its samples then take their place in the file. */
    if (time == 0 && head_of(bytes).type == PERF_RECORD_SAMPLE && data->header.recording->has_times)
        time = data->rounds.newest;

    struct round_record record = {time, data->offset, .event = event};

    /* If only samples have times, the order of the file is the best there is. */
    if (time == 0 || !event->attributes.sample_id_all)
        return deferred_add(&data->deferred, record, bytes) ? 0
                                                            : damaged(data->deferred.damaged_offset, error);

    bool full = rounds_add(&data->rounds, record, bytes);
    return full ? end_round(data, error) : 0;
}

static int take_record(struct perf_data *data, struct reader bytes, struct error *error)
{
    uint32_t type = head_of(bytes).type;

    if (type < PERF_TOOL_FIRST)
        return take_kernel_record(data, bytes, error);
    if (type == PERF_TOOL_FINISHED_ROUND)
        return end_round(data, error);
    return perf_header_apply(&data->header, bytes) ? 0 : damaged(data->offset, error);
}

static int take_unpacked(struct perf_data *data, struct error *error)
{
    struct reader bytes = reader_of(data->unpacked.data, data->unpacked.size);
    int r = 0;

    while (r == 0 && reader_left(&bytes) >= HEAD_SIZE) {
        struct perf_event_header head = head_of(bytes);

        if (!is_plausible(head))
            return damaged(data->offset, error);
        if (head.size > reader_left(&bytes))
            break;
        r = take_record(data, reader_slice(&bytes, head.size), error);
    }
    buffer_consume(&data->unpacked, bytes.position);
    return r;
}

/* All compressed records together are one zstd stream. */
static int take_compressed(struct perf_data *data, uint32_t type, struct reader bytes, struct error *error)
{
    reader_bytes(&bytes, HEAD_SIZE);
    uint64_t size = type == PERF_TOOL_COMPRESSED ? reader_left(&bytes) : reader_u64(&bytes);
    struct reader packed = reader_slice(&bytes, size);
    int r = 0;

    if (!data->decoder)
        data->decoder = decoder_create_zstd();
    for (bool more = true; r == 0 && more;) {
        size_t before = data->unpacked.size;

        if (bytes.failed || decoder_run(data->decoder, &packed, UNPACKED_STEP, &data->unpacked) < 0)
            return damaged(data->offset, error);
        more = reader_left(&packed) > 0 || data->unpacked.size - before == UNPACKED_STEP;
        r = take_unpacked(data, error);
    }
    return r;
}

/* Two kinds of record are followed by data that their size leaves out. Returns as read_record() does. */
static int pass_attachment(struct perf_data *data, uint32_t type, struct reader bytes, struct error *error)
{
    reader_bytes(&bytes, HEAD_SIZE);
    uint64_t size = type == PERF_TOOL_AUXTRACE ? reader_u64(&bytes) : reader_u32(&bytes);
    uint64_t start = input_offset(data->input);
    int r = bytes.failed ? damaged(data->offset, error) : 0;

    if (r == 0 && type == PERF_TOOL_TRACING_DATA && size <= PERF_HEADER_MAX_SECTION) {
        r = input_peek(data->input, size, &bytes, error);
        perf_header_name_tracepoints(&data->header, reader_slice(&bytes, size));
    }
    if (r == 0)
        r = input_skip(data->input, size, error);
    if (r < 0)
        return r;
    return input_offset(data->input) - start == size ? 1 : cut_off(data, error);
}

/* Returns 1, 0 at the end of the records, or a negative errno value. */
static int read_record(struct perf_data *data, struct error *error)
{
    uint64_t end = data->header.records_end, offset = input_offset(data->input);
    struct reader bytes;

    if (end && offset >= end)
        return offset == end ? 0 : damaged(data->offset, error);
    data->offset = offset;

    int r = input_peek(data->input, PERF_RECORD_MAX_SIZE, &bytes, error);
    if (r < 0 || (bytes.size == 0 && !end))
        return r;

    struct perf_event_header head = head_of(bytes);
    if (bytes.size >= HEAD_SIZE && !is_plausible(head))
        return damaged(offset, error);
    if (bytes.size < MAX(head.size, HEAD_SIZE))
        return cut_off(data, error);
    bytes.size = head.size;
    input_consume(data->input, head.size);

    if (head.type == PERF_TOOL_AUXTRACE || head.type == PERF_TOOL_TRACING_DATA)
        return pass_attachment(data, head.type, bytes, error);
    if (head.type == PERF_TOOL_COMPRESSED || head.type == PERF_TOOL_COMPRESSED_ALIGNED)
        r = take_compressed(data, head.type, bytes, error);
    else
        r = take_record(data, bytes, error);
    return r < 0 ? r : 1;
}

int perf_data_read(struct input *input, const struct record_sink *sink, struct recording *recording,
                   struct error *error)
{
    CLEANUP(perf_data_free) struct perf_data data = {input, .header = {.recording = recording, .sink = sink}};
    int r = perf_header_read(&data.header, input, error);

    if (r < 0)
        return r;
    data.deferred.events = data.events = perf_events_create(&data.header);
    while ((r = read_record(&data, error)) > 0)
        continue;
    for (int round = 0; r == 0 && round < 2; round++)
        r = end_round(&data, error);
    if (r < 0)
        return r;
    if (!deferred_finish(&data.deferred))
        return damaged(data.deferred.damaged_offset, error);
    perf_events_finish(data.events);

    if (data.header.unfinished)
        vector_push(&recording->warnings,
                    xasprintf("the recording is cut off at offset %" PRIu64
                              ", as when perf is killed; it has no build IDs, and gives what it holds",
                              data.offset));
    else if (data.unpacked.size > 0)
        vector_push(&recording->warnings, xstrdup("the last compressed record is cut off, and was left out"));
    if (data.strays > 0)
        vector_push(
            &recording->warnings,
            xasprintf("%" PRIu64 " samples belong to none of its events, and were left out", data.strays));
    return 0;
}
