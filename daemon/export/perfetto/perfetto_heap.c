#include "export/perfetto/perfetto_heap.h"

#include "base/clock.h"
#include "base/intern.h"
#include "export/protobuf.h"

/* Each dump is a marker on a process's track, and the viewer shows the heap as it was then. */
#define MAX_DUMPS 100
#define SHORTEST_STEP (10 * MILLISECOND)
#define SAMPLES_PER_PACKET 1000

/* Since the start of the trace, for one stack in one process. */
struct totals {
    uint32_t pid;
    bool changed;
    Perfetto__HeapSample message;
};

struct heap_writer {
    struct perfetto_sequence *sequence;
    struct output *output;
    struct key_table keys;        /* (pid, callstack) */
    VECTOR(struct totals) totals; /* by those */
    u64_vector changed;           /* pid and id, to sort by the first */
    uint64_t packet_count;
};

static void heap_writer_free(struct heap_writer *writer)
{
    key_table_free(&writer->keys);
    vector_free(&writer->totals);
    vector_free(&writer->changed);
}

static uint32_t define_totals(struct heap_writer *writer, struct cursor *cursor, const struct sample *sample)
{
    uint32_t pid = perfetto_define_thread(writer->sequence, sample->thread);
    uint32_t callstack = perfetto_define_callstack(writer->sequence, cursor);
    bool added;
    uint32_t id = pair_intern(&writer->keys, pid, callstack, &added);

    if (added) {
        *vector_at(&writer->totals, id) = (struct totals){pid, false, PERFETTO__HEAP_SAMPLE__INIT};
        writer->totals.items[id].message.callstack_id = callstack;
    }
    return id;
}

static void add_sample(struct heap_writer *writer, struct cursor *cursor, const struct sample *sample)
{
    uint64_t *id = cursor_block_memo(cursor);

    if (sample->action != SAMPLE_FREED)
        *id = define_totals(writer, cursor, sample);

    struct totals *totals = vector_at(&writer->totals, *id);
    if (!totals->changed)
        vector_push(&writer->changed, (uint64_t)totals->pid << 32 | *id);
    totals->changed = true;
    if (sample->action == SAMPLE_FREED) {
        totals->message.self_freed += sample->weight;
        totals->message.free_count += sample->allocations;
    } else {
        totals->message.self_allocated += sample->weight;
        totals->message.alloc_count += sample->allocations;
    }
}

static struct totals *changed_totals(const struct heap_writer *writer, size_t index)
{
    return &writer->totals.items[(uint32_t)writer->changed.items[index]];
}

/* Writes changed totals of one process, from *next on. */
static void write_packet(struct heap_writer *writer, size_t *next)
{
    Perfetto__HeapSample *samples[SAMPLES_PER_PACKET];
    Perfetto__ProcessHeapSamples dump = PERFETTO__PROCESS_HEAP_SAMPLES__INIT;
    Perfetto__ProfilePacket profile = PERFETTO__PROFILE_PACKET__INIT;
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;

    dump.pid = changed_totals(writer, *next)->pid;
    dump.timestamp = (uint64_t)writer->sequence->time;
    dump.heap_name = "libc.malloc";
    dump.samples = samples;
    while (*next < writer->changed.count && dump.n_samples < SAMPLES_PER_PACKET &&
           changed_totals(writer, *next)->pid == dump.pid) {
        struct totals *totals = changed_totals(writer, (*next)++);

        totals->changed = false;
        samples[dump.n_samples++] = &totals->message;
    }
    PROTOBUF_SET_ONE(profile, process_dumps, &dump);
    profile.continued = *next < writer->changed.count;
    profile.index = writer->packet_count++;
    packet.profile_packet = &profile;
    perfetto_write_packet(writer->sequence, &packet);
}

/* The reader keeps differences, so stacks that have not changed are left out. */
static int write_dump(struct heap_writer *writer, int64_t time, struct error *error)
{
    int r = 0;

    writer->sequence->time = time;
    u64_vector_sort(&writer->changed);
    for (size_t next = 0; r >= 0 && next < writer->changed.count; r = output_drain(writer->output, error))
        write_packet(writer, &next);
    writer->changed.count = 0;
    return r;
}

int perfetto_write_heap(struct perfetto_sequence *sequence, const struct export_request *request,
                        struct error *error)
{
    CLEANUP(heap_writer_free) struct heap_writer writer = {sequence, request->output, .keys = KEY_TABLE(1)};
    const struct survey *survey = cursor_survey(request->cursor);
    int64_t step = MAX((survey->last_time - survey->first_time) / MAX_DUMPS + 1, SHORTEST_STEP);
    int64_t next_dump = survey->first_time + step;
    const struct sample *sample;
    int r;

    while ((r = cursor_next(request->cursor, &sample, error)) > 0) {
        for (; r >= 0 && sample->time > next_dump; next_dump += step)
            r = write_dump(&writer, next_dump, error);
        if (r >= 0) {
            add_sample(&writer, request->cursor, sample);
            r = output_drain(request->output, error);
        }
        if (r < 0)
            return r;
    }
    return r < 0 ? r : write_dump(&writer, MIN(next_dump, survey->last_time), error);
}
