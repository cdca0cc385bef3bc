#include "export/perfetto/perfetto_waits.h"

#include "export/protobuf.h"
#include "model/wait.h"

/* The times of samples are rounded to this, and their weights are not. */
#define ROUNDING MICROSECOND

void perfetto_waits_free(struct perfetto_waits *waits)
{
    hash_map_free(&waits->tracks);
    vector_free(&waits->slices);
    wait_kinds_free(&waits->kinds);
}

static uint64_t define_track(struct perfetto_waits *waits, struct perfetto_sequence *sequence,
                             const struct stored_thread *thread)
{
    uint32_t pid = perfetto_define_thread(sequence, thread);
    struct hash_entry *entry = hash_map_put(&waits->tracks, (uint64_t)pid << 32 | thread->tid);

    if (entry->number > 0)
        return entry->number;

    Perfetto__ThreadDescriptor owner = PERFETTO__THREAD_DESCRIPTOR__INIT;
    Perfetto__TrackDescriptor track = PERFETTO__TRACK_DESCRIPTOR__INIT;
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;

    owner.pid = (int32_t)pid;
    owner.tid = (int32_t)thread->tid;
    track.uuid = entry->number = waits->tracks.count;
    track.thread = &owner;
    packet.track_descriptor = &track;
    perfetto_write_packet(sequence, &packet);
    return track.uuid;
}

static void write_event(struct perfetto_sequence *sequence, Perfetto__TrackEvent *event, int64_t time)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;

    packet.track_event = event;
    sequence->time = time;
    perfetto_write_packet(sequence, &packet);
}

static void write_slice(struct perfetto_sequence *sequence, uint64_t track,
                        const struct perfetto_slice *slice)
{
    Perfetto__TrackEvent begin = PERFETTO__TRACK_EVENT__INIT, end = PERFETTO__TRACK_EVENT__INIT;

    if (slice->callstack == 0)
        return;
    begin.type = PERFETTO__TRACK_EVENT__TYPE__SLICE_BEGIN;
    end.type = PERFETTO__TRACK_EVENT__TYPE__SLICE_END;
    begin.track_uuid = end.track_uuid = track;
    begin.name = (char *)slice->name;
    begin.has_callstack_iid = true;
    begin.callstack_iid = slice->callstack;
    PROTOBUF_SET_ONE(begin, categories, (char *)OFF_CPU_EVENT_NAME);
    write_event(sequence, &begin, slice->since);
    write_event(sequence, &end, slice->until);
}

void perfetto_add_wait(struct perfetto_waits *waits, struct perfetto_sequence *sequence,
                       struct cursor *cursor, const struct sample *sample)
{
    struct wait wait = wait_ending_at(sample->time, sample->duration, sample->weight);

    sequence->time = wait.since;

    uint64_t track = define_track(waits, sequence, sample->thread);
    uint32_t callstack = perfetto_define_callstack(sequence, cursor);
    struct perfetto_slice *last = vector_at(&waits->slices, track);
    if (wait.until <= last->until)
        return;
    if (callstack == last->callstack && wait.since <= last->until + ROUNDING) {
        last->until = wait.until;
        return;
    }

    /* A sum of short waits can overlap the wait before it, but slices may only nest. */
    bool has_all_frames = cursor_selection(cursor)->frames == FRAMES_ALL;
    write_slice(sequence, track, last);
    *last = (struct perfetto_slice){MAX(wait.since, last->until), wait.until, callstack,
                                    has_all_frames ? wait_kind_of(&waits->kinds, cursor) : "wait"};
}

void perfetto_finish_waits(struct perfetto_waits *waits, struct perfetto_sequence *sequence)
{
    for (size_t track = 1; track < waits->slices.count; track++)
        write_slice(sequence, track, &waits->slices.items[track]);
}
