/* A Perfetto trace with a packet for each sample. Samples have no weight there, so the weights go into a
 * counter for each CPU. Waits are slices beside the samples. */
#include "base/hash_map.h"
#include "export/format.h"
#include "export/perfetto/perfetto_heap.h"
#include "export/perfetto/perfetto_sequence.h"
#include "export/perfetto/perfetto_waits.h"

/* The trace's clock is nominally the time since boot. A selection can span boots and hosts, so it is given
 * wall times. */
static void write_header(struct perfetto_sequence *sequence, const struct survey *survey)
{
    const struct stored_event *event = survey->events[0];
    Perfetto__Timebase timebase = PERFETTO__TIMEBASE__INIT;
    Perfetto__PerfSampleDefaults sample_defaults = PERFETTO__PERF_SAMPLE_DEFAULTS__INIT;
    Perfetto__TracePacketDefaults defaults = PERFETTO__TRACE_PACKET_DEFAULTS__INIT;
    Perfetto__Clock boot = PERFETTO__CLOCK__INIT, coarse = PERFETTO__CLOCK__INIT,
                    wall = PERFETTO__CLOCK__INIT;
    Perfetto__ClockSnapshot snapshot = PERFETTO__CLOCK_SNAPSHOT__INIT;
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;

    timebase.name = (char *)event->name;
    timebase.has_period = event->kind != EVENT_WALL;
    timebase.period = MAX(event->weight / MAX(event->samples, 1), 1);
    sample_defaults.timebase = &timebase;
    defaults.perf_sample_defaults = &sample_defaults;

    boot.clock_id = PERFETTO__CLOCK__ID__BOOTTIME;
    wall.clock_id = PERFETTO__CLOCK__ID__REALTIME;
    coarse.clock_id = PERFETTO__CLOCK__ID__MONOTONIC_COARSE; /* that of heap dumps */
    boot.timestamp = coarse.timestamp = wall.timestamp = (uint64_t)survey->began;
    snapshot.n_clocks = survey->has_wall_clock ? 3 : 2;
    snapshot.clocks = (Perfetto__Clock *[]){&boot, &coarse, &wall};

    packet.trace_packet_defaults = &defaults;
    packet.clock_snapshot = &snapshot;
    sequence->time = survey->began;
    perfetto_write_packet(sequence, &packet);
}

static int write_sample(struct perfetto_sequence *sequence, const struct export_request *request,
                        const struct sample *sample, struct hash_map *cpu_totals, struct error *error)
{
    Perfetto__PerfSample message = PERFETTO__PERF_SAMPLE__INIT;
    int r = 0;

    sequence->time = sample->time;
    message.cpu = sample->cpu == CPU_UNKNOWN ? 0 : sample->cpu;
    message.pid = perfetto_define_thread(sequence, sample->thread);
    message.tid = sample->thread->tid;
    message.callstack_iid = perfetto_define_callstack(sequence, request->cursor);
    message.cpu_mode = cursor_leaf(request->cursor)->binary->kernel ? PERFETTO__PERF_SAMPLE__CPU_MODE__KERNEL
                                                                    : PERFETTO__PERF_SAMPLE__CPU_MODE__USER;

    for (uint64_t i = 0; r >= 0 && i < sample->count; i++) {
        message.timebase_count = hash_map_put(cpu_totals, message.cpu)->number += sample_share(sample, i);
        perfetto_write_sample(sequence, &message);
        r = output_drain(request->output, error);
    }
    return r;
}

static int perfetto_write(const struct export_request *request, struct error *error)
{
    CLEANUP(perfetto_sequence_free)
    struct perfetto_sequence sequence = {.buffer = &request->output->buffer};
    CLEANUP(hash_map_free) struct hash_map cpu_totals = {0};
    CLEANUP(perfetto_waits_free) struct perfetto_waits waits = {0};
    const struct survey *survey = cursor_survey(request->cursor);
    const struct sample *sample;
    int r;

    if (survey->events[0]->kind == EVENT_OFF_CPU ||
        (survey->events[0]->kind == EVENT_WALL && survey->resolution > 0))
        cursor_note(request->cursor,
                    "Perfetto's flame graph counts waits, however long; pprof and folded weigh them by time");
    write_header(&sequence, survey);
    if (survey->events[0]->kind == EVENT_HEAP)
        return perfetto_write_heap(&sequence, request, error);
    while ((r = cursor_next(request->cursor, &sample, error)) > 0) {
        if (sample->duration > 0)
            perfetto_add_wait(&waits, &sequence, request->cursor, sample);
        if (sample->duration > 0 && survey->events[0]->kind != EVENT_OFF_CPU)
            r = output_drain(request->output, error);
        else
            r = write_sample(&sequence, request, sample, &cpu_totals, error);
        if (r < 0)
            return r;
    }
    perfetto_finish_waits(&waits, &sequence);
    return r;
}

const struct format perfetto_format = {
    .name = "perfetto",
    .content_type = "application/octet-stream",
    .one_event = true,
    .shows_waits = true,
    .shows_heap = true,
    .needs_times = true,
    .write = perfetto_write,
};
