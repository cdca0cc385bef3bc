#include "tests/fuzz/store.h"

#include "base/clock.h"
#include "tests/fuzz/harness.h"

#define TABLE_ROWS 8

void fuzz_segment_begin(struct segment *segment, enum address_kind address_kind)
{
    segment->info = (struct segment_info){
        .id = 1, .run = 1, .title = "fuzz", .host = "host", .has_times = true, .last_time = INT64_MAX / 2};
    segment->info.sample_rows = segment->info.samples = UINT32_MAX;
    vector_push(&segment->events, (struct event_row){1, "cpu-clock", EVENT_COUNTER, UNIT_NANOSECONDS});
    vector_push(&segment->events, (struct event_row){2, "heap", EVENT_HEAP, UNIT_BYTES});
    vector_push(&segment->events, (struct event_row){3, "off-cpu", EVENT_OFF_CPU, UNIT_NANOSECONDS});
    vector_push(&segment->events, (struct event_row){4, "a:b", EVENT_TRACEPOINT, 0});
    for (int64_t id = 1; id <= TABLE_ROWS; id++) {
        bool kernel = id == TABLE_ROWS;

        vector_push(&segment->processes, (struct process_row){id, id, 1, 0, 0, "app", "/bin/app", "app", ""});
        vector_push(&segment->threads, (struct thread_row){id, (id + 1) / 2, id, "app", 0});
        vector_push(&segment->binaries, (struct binary_row){id, id == 1 ? "/bin/app" : "/lib/other", "", id,
                                                            kernel ? ADDRESS_KERNEL : address_kind, kernel});
        vector_push(&segment->sections, (struct section_row){id, ".text", 0x1000, 0x1000});
    }
}

static int count_output(void *total, const void *data, size_t size)
{
    (void)data;
    *(size_t *)total += size;
    return *(size_t *)total > MIB / 4 ? -ECANCELED : 0;
}

int fuzz_export(struct segment *segment, const struct format *format, const param_list *params,
                const struct buffer *side_file)
{
    CLEANUP(selection_free) struct selection selection = SELECTION_DEFAULT;
    CLEANUP(cursor_closep) struct cursor *cursor = NULL;
    segment_list segments = {0};
    struct error error = {""};
    size_t total = 0;
    struct output output = {.deliver = count_output, .context = &total};

    vector_push(&segments,
                segment_entry_copy(&(struct segment_entry){.stem = "fuzz", .info = segment->info}));
    segments.items[0].in_memory = xmemdup(segment, sizeof(*segment));
    *segment = (struct segment){0};
    selection.binary = params_get(params, "binary");

    int r = cursor_open_segments("fuzz", &segments, &selection, &(struct cursor_limits){.memory = 256 * MIB},
                                 &cursor, &error);
    if (r >= 0)
        r = format_export(format,
                          &(struct export_request){
                              .cursor = cursor, .params = params, .side_file = side_file, .output = &output},
                          &error);
    buffer_free(&output.buffer);
    return fuzz_explained(r, &error);
}
