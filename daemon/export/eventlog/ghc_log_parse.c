/* Checks a Haskell program's eventlog, which comes from a client and may be anything. */
#include "base/clock.h"
#include "base/reader.h"
#include "export/eventlog/ghc_log.h"

/* Keeps sums and differences of times within an int64_t. It is the year 2116 as a wall time. */
#define TIME_MAX (INT64_MAX / 2)

void ghc_log_free(struct ghc_log *log)
{
    hash_map_free(&log->sizes);
    hash_map_free(&log->tasks);
}

/* Steps over a four-byte marker if it comes next. */
static bool take_marker(struct reader *reader, const char *marker)
{
    struct reader ahead = *reader;
    const void *bytes = reader_bytes(&ahead, 4);

    if (!bytes || memcmp(bytes, marker, 4) != 0)
        return false;
    *reader = ahead;
    return true;
}

static int parse_header(struct reader *reader, struct ghc_log *log, struct error *error)
{
    if (!take_marker(reader, "hdrb") || !take_marker(reader, "hetb"))
        return error_set(error, -EBADMSG,
                         "it has no eventlog header at offset 0; a program writes one with +RTS -l");

    for (log->types_end = reader->position; take_marker(reader, "etb"); log->types_end = reader->position) {
        uint64_t id = reader_big_endian(reader, 2), size = reader_big_endian(reader, 2);

        reader_bytes(reader, reader_big_endian(reader, 4));
        reader_bytes(reader, reader_big_endian(reader, 4));
        if (!take_marker(reader, "ete"))
            return error_set(error, -EBADMSG, "the event type at offset %zu is damaged or cut short",
                             log->types_end);
        hash_map_put(&log->sizes, id)->number = size;
    }

    if (!take_marker(reader, "hete") || !take_marker(reader, "hdre") || !take_marker(reader, "datb"))
        return error_set(error, -EBADMSG, "its header is damaged or cut short at offset %zu",
                         reader->position);
    return 0;
}

static void parse_wall_clock(struct reader *payload, int64_t time, struct ghc_log *log)
{
    reader_bytes(payload, 4);
    uint64_t seconds = reader_big_endian(payload, 8), nanoseconds = reader_big_endian(payload, 4);

    if (seconds >= TIME_MAX / SECOND || nanoseconds >= SECOND) {
        reader_fail(payload);
    } else if (!log->has_wall_clock) {
        log->wall_zero = (int64_t)seconds * SECOND + (int64_t)nanoseconds - time;
        log->has_wall_clock = true;
    }
}

static void parse_task(struct reader *payload, struct ghc_log *log)
{
    reader_bytes(payload, 8);
    uint64_t capability = reader_big_endian(payload, 2), tid = reader_big_endian(payload, 8);

    if (tid <= UINT32_MAX && !hash_map_find(&log->tasks, tid))
        hash_map_put(&log->tasks, tid)->number = capability;
}

static bool parse_payload(uint64_t id, int64_t time, struct reader *payload, struct ghc_log *log)
{
    if (id == GHC_WALL_CLOCK)
        parse_wall_clock(payload, time, log);
    if (id == GHC_TASK_CREATE)
        parse_task(payload, log);
    log->has_perf_events |= id == GHC_PERF_NAME;
    log->has_cost_centres |= id == GHC_COST_CENTRE;
    log->last_time = MAX(log->last_time, time);
    return !payload->failed;
}

/* Returns 1 for an event and 0 for the end mark. */
static int parse_event(struct reader *reader, struct ghc_log *log, struct error *error)
{
    size_t offset = reader->position;
    uint64_t id = reader_big_endian(reader, 2);
    const struct hash_entry *type = hash_map_find(&log->sizes, id);

    if (id == GHC_END)
        return 0;
    if (!type && !reader->failed)
        return error_set(error, -EBADMSG, "the event at offset %zu has the undeclared type %u", offset,
                         (unsigned)id);

    uint64_t time = reader_big_endian(reader, 8);
    uint64_t size = type && type->number != GHC_VARIABLE_SIZE ? type->number : reader_big_endian(reader, 2);
    struct reader payload = reader_slice(reader, size);

    if (reader->failed)
        return error_set(error, -EBADMSG,
                         "it is cut short at offset %zu; a log is whole only once its program has exited",
                         offset);
    if (time > TIME_MAX || !parse_payload(id, (int64_t)time, &payload, log))
        return error_set(error, -EBADMSG, "the event at offset %zu is damaged", offset);
    return 1;
}

int ghc_log_parse(const void *data, size_t size, struct ghc_log *log, struct error *error)
{
    struct reader reader = reader_of(data, size);

    *log = (struct ghc_log){0};
    int r = parse_header(&reader, log, error);
    if (r < 0)
        return r;

    do {
        log->events_end = reader.position;
        r = parse_event(&reader, log, error);
    } while (r > 0);
    if (r == 0 && reader_left(&reader) > 0)
        return error_set(error, -EBADMSG, "it goes on after the end mark at offset %zu", log->events_end);
    return r;
}
