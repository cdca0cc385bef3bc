#include "import/perf_data/perf_header.h"

#include <limits.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/text.h"
#include "collect/event_name.h"

#define WORD sizeof(uint64_t)
#define BUILD_ID_ROOM 20
#define BUILD_ID_HAS_SIZE (1 << 15)
#define UPDATE_OF_NAME 2

enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_KERNEL_RELEASE = 4,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_FOLDER = 24,
    FEATURE_CLOCK = 29,
    FEATURE_LIMIT = 256,
};

void perf_header_free(struct perf_header *header)
{
    vector_free(&header->events);
    hash_map_free(&header->events_by_id);
    arena_free(&header->arena);
}

static void name_event(struct perf_header *header, struct recorded_event *event, const char *name)
{
    if (!event || !*name)
        return;
    event->type.name = arena_copy(&header->arena, name, strlen(name));
    event->named = true;
}

static void name_tracepoint(struct perf_header *header, uint64_t id, const char *name)
{
    VECTOR_FOREACH(event, &header->events)
        if ((*event)->attributes.type == PERF_TYPE_TRACEPOINT && (*event)->attributes.config == id &&
            !(*event)->named)
            name_event(header, *event, name);
}

/* Attributes grow with each kernel, and say how large they are. */
static bool add_event(struct perf_header *header, struct reader *bytes)
{
    struct reader ahead = *bytes;

    reader_u32(&ahead);
    size_t size = reader_u32(&ahead) ?: PERF_ATTR_SIZE_VER0;
    struct reader attributes = reader_slice(bytes, size);
    if (bytes->failed || size < PERF_ATTR_SIZE_VER0 || header->events.count == RECORDING_MAX_EVENTS)
        return false;

    struct recorded_event *event = ARENA_NEW(&header->arena, struct recorded_event);
    reader_copy(&attributes, &event->attributes, MIN(size, sizeof(event->attributes)));

    struct short_text name = event_name_format(&event->attributes);
    event->type = event_type_of(arena_copy(&header->arena, name.text, strlen(name.text)), &event->attributes);
    header->recording->has_times |= (event->attributes.sample_type & PERF_SAMPLE_TIME) != 0;
    vector_push(&header->events, event);
    return true;
}

/* Of the event last added. */
static void add_ids(struct perf_header *header, struct reader ids)
{
    while (reader_left(&ids) >= WORD)
        hash_map_put(&header->events_by_id, reader_u64(&ids))->pointer =
            header->events.items[header->events.count - 1];
}

static const char *read_text(struct reader *bytes)
{
    struct reader text = reader_slice(bytes, reader_u32(bytes));

    return reader_string(&text);
}

static void read_event_names(struct perf_header *header, struct reader *bytes)
{
    uint32_t count = reader_u32(bytes), attributes_size = reader_u32(bytes);

    for (uint32_t i = 0; i < count && !bytes->failed; i++) {
        reader_bytes(bytes, attributes_size);
        uint32_t id_count = reader_u32(bytes);
        const char *name = read_text(bytes);
        struct reader ids = reader_slice(bytes, id_count * WORD);
        struct recorded_event *event = hash_map_pointer(&header->events_by_id, reader_u64(&ids));

        name_event(header, !event && i < header->events.count ? header->events.items[i] : event, name);
    }
}

/* Older versions do not give the size, and pad shorter IDs with zeroes. */
static size_t unpadded_size(const uint8_t *id)
{
    size_t size = BUILD_ID_ROOM;

    while (size > 0 && memcmp(id + size - 4, "\0\0\0", 4) == 0)
        size -= 4;
    return size;
}

static void read_build_id(struct perf_header *header, struct reader *bytes)
{
    struct record record = {.type = RECORD_BUILD_ID};
    struct perf_event_header head;

    reader_copy(bytes, &head, sizeof(head));
    struct reader body = reader_slice(bytes, head.size - sizeof(head));
    reader_u32(&body); /* the machine's pid */
    record.mmap.build_id = reader_bytes(&body, BUILD_ID_ROOM);
    size_t size = reader_u32(&body) & 0xff;
    record.mmap.path = reader_string(&body);

    unsigned mode = head.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (body.failed) {
        reader_fail(bytes);
    } else if (mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER) {
        record.mmap.kernel = mode == PERF_RECORD_MISC_KERNEL;
        record.mmap.build_id_size =
            head.misc & BUILD_ID_HAS_SIZE ? MIN(size, BUILD_ID_ROOM) : unpadded_size(record.mmap.build_id);
        record_deliver(header->sink, &record);
    }
}

static void read_clock(struct recording *recording, struct reader *bytes)
{
    reader_u64(bytes); /* the version, and which clock */
    uint64_t wall = reader_u64(bytes), own = reader_u64(bytes);

    if (wall > RECORDING_MAX_TIME || own > RECORDING_MAX_TIME)
        reader_fail(bytes);
    recording->has_wall_clock = !bytes->failed;
    recording->wall_offset = bytes->failed ? 0 : (int64_t)wall - (int64_t)own;
}

/* A format begins "name: NAME\nID: NUMBER\n". */
static void read_tracepoint_format(struct perf_header *header, const char *system, struct reader format)
{
    char start[NAME_MAX + 64] = "", name[2 * NAME_MAX];

    reader_copy(&format, start, MIN(format.size, sizeof(start) - 1));

    const char *event = text_after(start, "name: "), *id = strstr(start, "\nID: ");
    if (!event || !id)
        return;
    snprintf(name, sizeof(name), "%s:%.*s", system, (int)(id - event), event);
    name_tracepoint(header, strtoull(id + strlen("\nID: "), NULL, 10), name);
}

static void read_tracepoint_formats(struct perf_header *header, const char *system, struct reader *bytes)
{
    for (uint32_t count = reader_u32(bytes); count > 0 && !bytes->failed; count--)
        read_tracepoint_format(header, system, reader_slice(bytes, reader_u64(bytes)));
}

void perf_header_name_tracepoints(struct perf_header *header, struct reader tracing_data)
{
    struct reader *bytes = &tracing_data;

    reader_string(bytes);   /* the magic and the version */
    reader_bytes(bytes, 6); /* byte order, and the sizes of a long and a page */
    for (int i = 0; i < 2; i++) {
        reader_string(bytes); /* header_page, then header_event */
        reader_bytes(bytes, reader_u64(bytes));
    }
    read_tracepoint_formats(header, "ftrace", bytes);
    for (uint32_t systems = reader_u32(bytes); systems > 0 && !bytes->failed; systems--)
        read_tracepoint_formats(header, reader_string(bytes), bytes);
}

static bool is_of_use(unsigned feature)
{
    return feature <= FEATURE_KERNEL_RELEASE || feature == FEATURE_ARCHITECTURE ||
           feature == FEATURE_EVENT_NAMES || feature == FEATURE_CLOCK;
}

static bool apply_feature(struct perf_header *header, uint64_t feature, struct reader bytes)
{
    struct recording *recording = header->recording;

    if (reader_left(&bytes) == 0)
        return true;
    if (feature == FEATURE_TRACING_DATA)
        perf_header_name_tracepoints(header, bytes);
    else if (feature == FEATURE_HOST)
        text_copy(recording->host, sizeof(recording->host), read_text(&bytes));
    else if (feature == FEATURE_KERNEL_RELEASE)
        text_copy(recording->kernel_release, sizeof(recording->kernel_release), read_text(&bytes));
    else if (feature == FEATURE_ARCHITECTURE)
        text_copy(recording->architecture, sizeof(recording->architecture), read_text(&bytes));
    else if (feature == FEATURE_EVENT_NAMES)
        read_event_names(header, &bytes);
    else if (feature == FEATURE_CLOCK)
        read_clock(recording, &bytes);
    while (feature == FEATURE_BUILD_IDS && reader_left(&bytes) > 0)
        read_build_id(header, &bytes);
    return !bytes.failed;
}

bool perf_header_apply(struct perf_header *header, struct reader record)
{
    struct reader body = record;
    uint32_t type = (uint32_t)reader_u64(&body);

    if (type == PERF_TOOL_ATTRIBUTES) {
        if (!add_event(header, &body))
            return false;
        add_ids(header, body);
    } else if (type == PERF_TOOL_EVENT_TYPE) {
        uint64_t id = reader_u64(&body);

        name_tracepoint(header, id, reader_string(&body));
        return true; /* a name that fills its record has no NUL */
    } else if (type == PERF_TOOL_EVENT_UPDATE && reader_u64(&body) == UPDATE_OF_NAME) {
        struct recorded_event *event = hash_map_pointer(&header->events_by_id, reader_u64(&body));

        name_event(header, event, reader_string(&body));
    } else if (type == PERF_TOOL_FEATURE) {
        uint64_t feature = reader_u64(&body);

        return apply_feature(header, feature, body);
    } else if (type == PERF_TOOL_BUILD_ID) {
        read_build_id(header, &record);
    }
    return !body.failed && !record.failed;
}

/* All events keep their id in one place: counted from the start of a sample, and from the end of the rest. */
static uint64_t read_id(const struct perf_event_attr *attributes, bool is_sample, struct reader record)
{
    const uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    const uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    uint64_t fields = attributes->sample_type & PERF_SAMPLE_IDENTIFIER ? 0 : attributes->sample_type;
    size_t distance = WORD * (size_t)(1 + __builtin_popcountll(fields & (is_sample ? before : after)));

    if (!(attributes->sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)) ||
        (!is_sample && !attributes->sample_id_all))
        return 0;
    reader_seek(&record, is_sample ? distance : record.size - distance);
    return reader_u64(&record);
}

struct recorded_event *perf_header_event_of(const struct perf_header *header, struct reader record)
{
    struct recorded_event *first = header->events.items[0];

    if (header->events.count == 1)
        return first;

    struct reader ahead = record;
    bool is_sample = reader_u32(&ahead) == PERF_RECORD_SAMPLE;
    uint64_t id = read_id(&first->attributes, is_sample, record);
    struct recorded_event *event = hash_map_pointer(&header->events_by_id, id);

    /* What perf makes up from /proc has the id 0, and the layout of the first event. */
    return event || (is_sample && id != 0) ? event : first;
}

/* The rest is for file mode, whose header points to sections. */

struct section {
    uint64_t offset, size;
};

struct file_header {
    uint64_t magic, size, event_size;
    struct section events, records, unused;
    uint8_t features[FEATURE_LIMIT / CHAR_BIT];
};

static int cut_off(uint64_t end, struct section section, const char *what, struct error *error)
{
    return error_set(error, -EBADMSG,
                     "it is cut off or damaged: it ends at offset %ju, but should have %ju bytes of %s at "
                     "offset %ju",
                     (uintmax_t)end, (uintmax_t)section.size, what, (uintmax_t)section.offset);
}

static int pass_section(struct input *input, struct section section, const char *what, struct error *error)
{
    uint64_t end = section.offset + MIN(section.size, UINT64_MAX - section.offset);
    int r = input_seek(input, end, error);

    return r == 0 && input_offset(input) < end ? cut_off(input_offset(input), section, what, error) : r;
}

/* The result lasts until the next call. */
static int read_section(struct input *input, struct section section, const char *what, struct reader *ret,
                        struct error *error)
{
    struct reader bytes = {0};
    int r;

    if (section.size > PERF_HEADER_MAX_SECTION)
        r = error_set(error, -E2BIG, "it is damaged, or has more than 256 MiB of %s at offset %ju", what,
                      (uintmax_t)section.offset);
    else
        r = input_seek(input, section.offset, error);
    if (r == 0)
        r = input_peek(input, section.size, &bytes, error);
    if (r == 0 && (input_offset(input) < section.offset || bytes.size < section.size))
        r = cut_off(input_offset(input) + bytes.size, section, what, error);
    *ret = reader_slice(&bytes, section.size);
    return r;
}

/* Appends it to copy, since compressed input is best read in order. */
static int copy_section(struct input *input, struct section section, const char *what, struct buffer *copy,
                        struct error *error)
{
    struct reader bytes;
    int r = read_section(input, section, what, &bytes, error);

    if (r == 0 && bytes.size > 0)
        buffer_add(copy, bytes.data, bytes.size);
    return r;
}

static int damaged(const char *what, uint64_t offset, struct error *error)
{
    return error_set(error, -EBADMSG, "the %s at offset %ju is damaged", what, (uintmax_t)offset);
}

static int read_events(struct perf_header *header, struct input *input, const struct file_header *head,
                       struct error *error)
{
    if (head->event_size < PERF_ATTR_SIZE_VER0 + sizeof(struct section) || head->events.size == 0 ||
        head->events.size % head->event_size != 0)
        return damaged("header", offsetof(struct file_header, event_size), error);
    if (head->events.size / head->event_size > RECORDING_MAX_EVENTS)
        return error_set(error, -E2BIG, "the header at offset 0 lists more than %d events",
                         RECORDING_MAX_EVENTS);

    CLEANUP(buffer_free) struct buffer entries = {0};
    uint64_t id_bytes = 0, furthest = 0;
    int r = copy_section(input, head->events, "events", &entries, error);

    for (uint64_t done = 0; r == 0 && done < entries.size; done += head->event_size) {
        struct reader bytes = reader_of(entries.data + done, head->event_size);
        struct section ids;

        if (!add_event(header, &bytes))
            return damaged("event", head->events.offset + done, error);
        reader_seek(&bytes, head->event_size - sizeof(ids));
        reader_copy(&bytes, &ids, sizeof(ids));
        if (ids.size == 0)
            continue;
        r = read_section(input, ids, "event ids", &bytes, error);
        id_bytes += ids.size;
        furthest = MAX(furthest, ids.offset + ids.size);
        if (r == 0 && id_bytes > furthest) /* so they overlap */
            return damaged("event", head->events.offset + done, error);
        add_ids(header, bytes);
    }
    return r;
}

static bool has_feature(const struct file_header *head, unsigned feature)
{
    return head->features[feature / CHAR_BIT] >> feature % CHAR_BIT & 1;
}

static int read_features(struct perf_header *header, struct input *input, const struct file_header *head,
                         struct error *error)
{
    CLEANUP(buffer_free) struct buffer contents = {0};
    struct section sections[FEATURE_LIMIT], table = {header->records_end, 0};
    struct reader bytes;

    for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++)
        table.size += has_feature(head, feature) ? sizeof(struct section) : 0;
    int r = read_section(input, table, "descriptions", &bytes, error);
    for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++)
        if (has_feature(head, feature))
            reader_copy(&bytes, &sections[feature], sizeof(struct section));

    for (unsigned feature = 0; r == 0 && feature < FEATURE_LIMIT; feature++)
        if (has_feature(head, feature))
            r = is_of_use(feature) ? copy_section(input, sections[feature], "descriptions", &contents, error)
                                   : pass_section(input, sections[feature], "descriptions", error);

    const char *all = buffer_text(&contents);

    /* Backwards, so that the machine and the clock are known before the build IDs are delivered. */
    for (unsigned feature = FEATURE_LIMIT; r == 0 && feature-- > 0;) {
        if (!has_feature(head, feature) || !is_of_use(feature))
            continue;
        contents.size -= sections[feature].size;
        if (!apply_feature(header, feature, reader_of(all + contents.size, sections[feature].size)))
            r = damaged("description", sections[feature].offset, error);
    }
    return r;
}

static int read_file_header(struct perf_header *header, struct input *input, const struct file_header *head,
                            struct error *error)
{
    int r = input_make_seekable(input, error);

    if (r == 0)
        r = pass_section(input, (struct section){0, head->size}, "header", error);
    if (r == 0 && has_feature(head, FEATURE_FOLDER))
        r = error_set(error, -EBADMSG,
                      "its samples are in the other files that `perf record --threads` wrote; import the "
                      "output of `perf script` instead");
    if (r == 0)
        r = read_events(header, input, head, error);
    if (r == 0)
        r = pass_section(input, head->records, "records", error);

    header->unfinished = head->records.size == 0;
    if (r == 0 && !header->unfinished) {
        header->records_end = head->records.offset + head->records.size;
        r = read_features(header, input, head, error);
        if (r == 0)
            r = input_verify(input, error);
    }
    return r < 0 ? r : input_seek(input, head->records.offset, error);
}

int perf_header_read(struct perf_header *header, struct input *input, struct error *error)
{
    const size_t pipe_header_size = offsetof(struct file_header, event_size);
    struct file_header head = {0};
    struct reader bytes;
    int r = input_peek(input, sizeof(head), &bytes, error);

    if (r < 0)
        return r;
    if (bytes.size < pipe_header_size)
        return error_set(error, -EBADMSG, "it is cut off at offset %zu, within its header", bytes.size);
    reader_copy(&bytes, &head, MIN(bytes.size, sizeof(head)));
    if (head.size == pipe_header_size)
        return input_skip(input, head.size, error);
    if (head.size < sizeof(head))
        return damaged("header", offsetof(struct file_header, size), error);
    return read_file_header(header, input, &head, error);
}
