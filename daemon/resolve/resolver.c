#include "resolve/resolver.h"

#include "base/text.h"
#include "heap/heap_tracker.h"
#include "model/wait.h"
#include "process/moved_code.h"
#include "resolve/held_records.h"

/* The kernel has no id left to give a thread in its very last moments. */
#define NO_ID UINT32_MAX

struct resolver {
    struct trace_sink sink;
    struct machine *machine;
    struct process_table table;
    struct runtime_set *runtimes;
    struct held_records *held;
    struct heap_tracker *heap; /* NULL until it is needed */
    struct unwinder *unwinder;
    struct binary *unknown;
    frame_vector frames;
    int64_t last_runtime_sample;
};

struct sample_rehearsal {
    struct rehearsal rehearsal;
    struct resolver *resolver;
    struct runtime_guide runtimes;
};

static enum problem rehearse(const struct rehearsal *base)
{
    const struct sample_rehearsal *sample = (const struct sample_rehearsal *)base;
    struct resolver *resolver = sample->resolver;

    resolver->frames.count = 0;
    return unwinder_walk(resolver->unwinder, &sample->runtimes.process->space,
                         sample->runtimes.record->sample.copy, &sample->runtimes.guide, resolver->unknown,
                         &resolver->frames);
}

static bool is_ready(void *context, const struct record *record)
{
    struct resolver *resolver = context;
    const struct process *process = hash_map_pointer(&resolver->table.processes, record->pid);
    struct sample_rehearsal sample = {{rehearse}, resolver, runtime_guide_of(process, record)};

    return !process || runtime_set_prepare(process, record, &sample.rehearsal);
}

static void handle_record(void *context, const struct record *record);

struct resolver *resolver_create(const struct trace_sink *sink, struct machine *machine)
{
    struct resolver *resolver = NEW(struct resolver);

    resolver->sink = *sink;
    resolver->machine = machine;
    resolver->runtimes = runtime_set_create(sink, &machine->runtimes);
    resolver->held = held_records_create(&(struct held_services){resolver, is_ready, handle_record});
    resolver->unwinder = unwinder_create();
    resolver->unknown = binary_create("[unknown]", ADDRESS_NONE, PROBLEM_NONE);
    return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
    if (!resolver)
        return;
    held_records_destroy(resolver->held);
    heap_tracker_destroy(resolver->heap);
    process_table_free(&resolver->table);
    runtime_set_destroy(resolver->runtimes);
    unwinder_destroy(resolver->unwinder);
    binary_release(resolver->unknown);
    vector_free(&resolver->frames);
    free(resolver);
}

static bool is_anonymous(const char *path)
{
    if (path[0] == '[')
        return !text_equal(path, "[vdso]") && !text_equal(path, "[vsyscall]");
    return text_after(path, "//anon") || text_after(path, "/dev/zero") ||
           text_after(path, "/anon_hugepage") || text_after(path, "/SYSV");
}

static void map_other_memory(struct resolver *resolver, struct process *process, const struct record *record,
                             struct mapping memory)
{
    struct record beside = *record;
    struct binary *neighbour = NULL;

    binary_hold(memory.binary);
    if (record->mmap.neighbour) {
        beside.mmap = *record->mmap.neighbour;
        neighbour = resolver->machine->find_binary(resolver->machine, &beside);
    }
    moved_code_map(process, memory, &record->mmap, neighbour);
    binary_release(memory.binary);
}

static void handle_mmap(void *context, struct process *process, const struct record *record)
{
    struct resolver *resolver = context;
    const struct mmap_record *mmap = &record->mmap;
    struct binary *binary =
        is_anonymous(mmap->path) ? NULL : resolver->machine->find_binary(resolver->machine, record);

    runtime_set_detect(resolver->runtimes, process, record, &binary);
    if (!process->facts.executable && binary->path[0] == '/')
        replace_string(&process->facts.executable, binary->path);

    struct mapping mapping = {mmap->start, mmap->start + mmap->size, mmap->offset, binary};
    if (binary->generated || binary->problem == PROBLEM_FILE_MALFORMED)
        map_other_memory(resolver, process, record, mapping);
    else
        address_space_map(&process->space, mapping);
}

static struct thread *find_thread(struct resolver *resolver, const struct record *record)
{
    struct record_sink self = resolver_sink(resolver);

    if (record->pid == NO_ID)
        return process_table_thread(&resolver->table, 0, 0);
    return resolver->machine->find_thread(resolver->machine, &resolver->table, record,
                                          record->tid == NO_ID ? record->pid : record->tid, &self);
}

/* Fills resolver->frames, with at least one. */
static enum problem find_frames(struct resolver *resolver, struct process *process,
                                const struct record *record)
{
    struct machine *machine = resolver->machine;

    resolver->frames.count = 0;
    enum problem cut = machine->add_frames(machine, resolver->unwinder, process, record, &resolver->frames);
    if (resolver->frames.count == 0)
        vector_push(&resolver->frames, (struct frame){.binary = resolver->unknown});
    if (process->states.count > 0)
        resolver->last_runtime_sample = record->time;
    return runtime_set_merge(process, record, &resolver->frames, cut);
}

static void deliver_trace(struct resolver *resolver, const struct record *record, const struct thread *thread,
                          const frame_vector *frames, enum problem cut)
{
    const struct sample_record *sample = &record->sample;

    struct trace trace = {
        .time = record->time,
        .event = sample->event,
        .process = &thread->process->facts,
        .thread = &thread->facts,
        .cpu = sample->cpu,
        .count = sample->count,
        .weight = sample->weight,
        .action = sample->action,
        .block = sample->block,
        .frames = frames->items,
        .depth = frames->count,
        .cut = cut,
    };

    resolver->sink.trace(resolver->sink.context, &trace);
}

static void handle_sample(struct resolver *resolver, const struct record *record)
{
    struct thread *thread = find_thread(resolver, record);
    enum problem cut = find_frames(resolver, thread->process, record);

    if (record->type == RECORD_BLOCKED) {
        place_set(vector_at(&thread->places.all, record->sample.place), &resolver->frames, cut);
        places_begin_wait(&thread->places, record);
        return;
    }

    /* It runs, even if the ring had no room for the end of its wait. */
    if (record->time > thread->places.passed_until + MILLISECOND)
        thread->places.event = NULL;
    deliver_trace(resolver, record, thread, &resolver->frames, cut);
}

/* Takes the time, the place and the weight from the record. */
static void deliver_wait(struct resolver *resolver, struct thread *thread, struct record record)
{
    const struct place *place = vector_at(&thread->places.all, record.sample.place);
    const frame_vector unknown = {&(struct frame){.binary = resolver->unknown}, 1, 1};
    const uint64_t longest = LONGEST_WAIT;
    int64_t end = record.time;

    for (uint64_t left = record.sample.weight; left > 0;) {
        record.sample.weight = MIN(left, longest);
        left -= record.sample.weight;
        record.time = end - (int64_t)left;
        if (place->frames.count > 0)
            deliver_trace(resolver, &record, thread, &place->frames, place->cut);
        else
            deliver_trace(resolver, &record, thread, &unknown, PROBLEM_WAIT_NOT_CAPTURED);
    }
}

static void handle_wait(struct resolver *resolver, const struct record *record)
{
    struct thread *thread = find_thread(resolver, record);
    struct record rest = *record;

    rest.sample.weight = places_end_wait(&thread->places, record);
    deliver_wait(resolver, thread, rest);
}

size_t resolver_advance_waits(struct resolver *resolver, int64_t now)
{
    size_t count = 0;

    HASH_MAP_FOREACH(entry, &resolver->table.threads) {
        struct thread *thread = entry->pointer;
        struct places *places = &thread->places;

        if (!places->event || thread->exit_time)
            continue;
        count++;
        deliver_wait(resolver, thread,
                     (struct record){.time = now,
                                     .sample = {places->event, places->cpu, 1, places_advance(places, now),
                                                .place = places->current}});
    }
    return count;
}

static const frame_vector *find_heap_frames(void *context, struct process *process,
                                            const struct record *record, enum problem *cut)
{
    struct resolver *resolver = context;

    *cut = find_frames(resolver, process, record);
    return &resolver->frames;
}

struct heap_tracker *resolver_heap(struct resolver *resolver)
{
    if (!resolver->heap)
        resolver->heap = heap_tracker_create(&(struct heap_services){resolver, handle_mmap, find_heap_frames,
                                                                     &resolver->table, resolver->unknown},
                                             &resolver->sink);
    return resolver->heap;
}

static void handle_record(void *context, const struct record *record)
{
    static const enum problem losses[] = {
        [LOSS_SAMPLES] = PROBLEM_RING_FULL,
        [LOSS_SHORT_THREADS] = PROBLEM_SHORT_THREADS,
        [LOSS_PROCESS_RECORDS] = PROBLEM_PROCESS_RECORDS_LOST,
        [LOSS_THROTTLED] = PROBLEM_THROTTLED,
        [LOSS_HEAP_SENDERS] = PROBLEM_HEAP_REFUSED,
    };
    struct resolver *resolver = context;
    struct record_sink self = resolver_sink(resolver);

    if (resolver->machine->apply(resolver->machine, &resolver->table, record, &self))
        return;
    switch (record->type) {
    case RECORD_SAMPLE:
    case RECORD_BLOCKED:
        handle_sample(resolver, record);
        break;
    case RECORD_WAITED:
        handle_wait(resolver, record);
        break;
    case RECORD_WAITING:
        places_begin_wait(&find_thread(resolver, record)->places, record);
        break;
    case RECORD_SECTIONS:
        runtime_set_describe(resolver->runtimes, record->pid, record->sections);
        break;
    case RECORD_MMAP:
        handle_mmap(resolver, process_table_process(&resolver->table, record->pid), record);
        break;
    case RECORD_COMM:
    case RECORD_FORK:
    case RECORD_FOUND:
    case RECORD_EXIT:
        process_table_apply(&resolver->table, record);
        break;
    case RECORD_HEAP:
        heap_tracker_apply(resolver_heap(resolver), record);
        break;
    case RECORD_KERNEL_CODE:
    case RECORD_BUILD_ID:
    case RECORD_GAP:
        break;
    case RECORD_LOST:
        resolver->sink.problem(resolver->sink.context, losses[record->lost.what], "", record->lost.count);
        break;
    case RECORD_CLOCK:
        resolver->sink.clock(resolver->sink.context, record->clock.wall_offset);
        break;
    }
}

static void add_record(void *context, const struct record *record)
{
    struct resolver *resolver = context;

    if (held_records_add(resolver->held, record) && record->type == RECORD_MMAP)
        process_table_process(&resolver->table, record->pid)->last_held_mapping = record->time;
}

struct record_sink resolver_sink(struct resolver *resolver)
{
    return (struct record_sink){add_record, resolver};
}

void resolver_resume(struct resolver *resolver)
{
    struct target_memories *memories = resolver->machine->runtimes.memories;

    target_memories_receive(memories);
    runtime_set_resume(resolver->runtimes);
    held_records_resume(resolver->held);
    target_memories_send(memories);
}

const struct held_records *resolver_held(const struct resolver *resolver)
{
    return resolver->held;
}

void resolver_sweep(struct resolver *resolver, int64_t now)
{
    process_table_sweep(&resolver->table, now);
    runtime_set_poll(resolver->runtimes, POLL_TICK);
    if (resolver->machine->sweep)
        resolver->machine->sweep(resolver->machine, now);
}

void resolver_take_census(struct resolver *resolver, int64_t now)
{
    if (resolver->machine->take_census)
        resolver->machine->take_census(resolver->machine, &resolver->table, now);
}

void resolver_tick(struct resolver *resolver, int64_t now)
{
    resolver_sweep(resolver, now);
    resolver_take_census(resolver, now);
}

struct runtime_set *resolver_runtimes(const struct resolver *resolver)
{
    return resolver->runtimes;
}

size_t resolver_process_count(const struct resolver *resolver)
{
    return resolver->table.processes.count;
}

int64_t resolver_last_runtime_sample(const struct resolver *resolver)
{
    return resolver->last_runtime_sample;
}
