/* Writes the records of a GHC eventlog. */
#include <assert.h>

#include "export/eventlog/ghc_log.h"

#define TEXT_MAX 20000

/* `ghc-events merge` refuses two logs whose descriptions differ by a letter, so these are GHC's own. */
static const struct {
    enum ghc_event id;
    uint16_t size;
    const char *description;
} event_types[] = {
    {GHC_THREAD_CREATE, 4, "Create thread"},
    {GHC_THREAD_RUN, 4, "Run thread"},
    {GHC_THREAD_STOP, 10, "Stop thread"},
    {GHC_BLOCK, 14, "Block marker"},
    {GHC_USER_MESSAGE, GHC_VARIABLE_SIZE, "User message"},
    {GHC_CAPSET_CREATE, 6, "Create capability set"},
    {GHC_CAPSET_ASSIGN, 6, "Add capability to capability set"},
    {GHC_PROGRAM_ARGUMENTS, GHC_VARIABLE_SIZE, "Program arguments"},
    {GHC_WALL_CLOCK, 16, "Wall clock time"},
    {GHC_CAPABILITY_CREATE, 2, "Create capability"},
    {GHC_TASK_CREATE, 18, "Task create"},
    {GHC_PERF_NAME, GHC_VARIABLE_SIZE, "perf event name"},
    {GHC_PERF_COUNTER, 20, "perf event counter"},
    {GHC_PERF_TRACEPOINT, 12, "perf event tracepoint"},
    {GHC_COST_CENTRE, GHC_VARIABLE_SIZE, "Cost center definition"},
    {GHC_COST_CENTRE_STACK, GHC_VARIABLE_SIZE, "Time profile cost-centre stack"},
    {GHC_PROFILE_BEGIN, 8, "Start of a time profile"},
};

int ghc_declare_events(const struct ghc_log *log, struct buffer *buffer, struct error *error)
{
    for (size_t i = 0; i < ARRAY_SIZE(event_types); i++) {
        const struct hash_entry *declared = hash_map_find(&log->sizes, event_types[i].id);

        if (declared && declared->number != event_types[i].size)
            return error_set(error, -EBADMSG, "it gives event %d (%s) a size of %u, not %u",
                             event_types[i].id, event_types[i].description, (unsigned)declared->number,
                             event_types[i].size);
        if (declared)
            continue;
        buffer_add(buffer, "etb", 4);
        buffer_add_big_endian(buffer, event_types[i].id, 2);
        buffer_add_big_endian(buffer, event_types[i].size, 2);
        buffer_add_big_endian(buffer, strlen(event_types[i].description), 4);
        buffer_add_text(buffer, event_types[i].description);
        buffer_add_big_endian(buffer, 0, 4);
        buffer_add(buffer, "ete", 4);
    }
    return 0;
}

void ghc_add(struct buffer *buffer, enum ghc_event id, int64_t time, const struct ghc_field *fields)
{
    buffer_add_big_endian(buffer, id, 2);
    buffer_add_big_endian(buffer, (uint64_t)time, 8);
    for (; fields->size > 0; fields++)
        buffer_add_big_endian(buffer, fields->value, fields->size);
}

size_t ghc_begin(struct buffer *buffer, enum ghc_event id, int64_t time)
{
    GHC_ADD(buffer, id, time, {0, 2});
    return buffer->size;
}

void ghc_end(struct buffer *buffer, size_t payload)
{
    size_t size = buffer->size - payload;

    assert(size <= UINT16_MAX);
    buffer->data[payload - 2] = (uint8_t)(size >> 8);
    buffer->data[payload - 1] = (uint8_t)size;
}

void ghc_add_text(struct buffer *buffer, const char *text)
{
    size_t size = strnlen(text, TEXT_MAX);

    /* Half a character would silently end the log for ghc-events. */
    while (size > 0 && ((uint8_t)text[size] & 0xc0) == 0x80)
        size--;
    buffer_add(buffer, text, size);
}
