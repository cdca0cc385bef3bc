#include "resolve/resolver.h"

#include "base/clock.h"
#include "base/text.h"
#include "binary/binary_cache.h"
#include "collect/procfs.h"
#include "heap/heap_tracker.h"
#include "import/recorded.h"
#include "process/live_processes.h"
#include "symbols/kernel.h"
#include "unwind/unwinder.h"

#define RESCAN_INTERVAL SECOND
#define SWEEP_INTERVAL (5 * SECOND)
#define CENSUS_INTERVAL MINUTE

/* The kernel has no id left to give a thread in its very last moments. */
#define NO_ID UINT32_MAX

struct resolver {
    struct trace_sink sink;
    struct process_table table;
    struct recorded *recorded; /* NULL for a live source */
    struct binary_cache *binaries;
    struct kernel *kernel;
    struct jit *jit;
    struct heap_tracker *heap; /* NULL until it is needed */
    struct unwinder *unwinder;
    struct cgroup_names cgroups;
    struct binary *unknown;
    frame_vector frames;
    int64_t wall_offset;
    int64_t next_sweep, next_census;
};

struct resolver *resolver_create(const struct trace_sink *sink)
{
    struct resolver *resolver = NEW(struct resolver);

    resolver->sink = *sink;
    resolver->binaries = binary_cache_create();
    resolver->kernel = kernel_create();
    resolver->jit = jit_create(sink);
    resolver->unwinder = unwinder_create();
    resolver->unknown = binary_create("[unknown]", ADDRESS_NONE, PROBLEM_NONE);
    return resolver;
}

struct resolver *resolver_create_for_recording(const struct trace_sink *sink, struct recorded *recorded)
{
    struct resolver *resolver = resolver_create(sink);

    resolver->recorded = recorded;
    resolver->next_sweep = resolver->next_census = INT64_MAX;
    return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
    if (!resolver)
        return;
    heap_tracker_destroy(resolver->heap);
    process_table_free(&resolver->table);
    jit_destroy(resolver->jit);
    binary_cache_destroy(resolver->binaries);
    kernel_destroy(resolver->kernel);
    unwinder_destroy(resolver->unwinder);
    cgroup_names_free(&resolver->cgroups);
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

static struct jit_code *generated_code_of(struct resolver *resolver, struct process *process)
{
    uint32_t pid = process->facts.pid;

    if (!process->generated_code && resolver->recorded)
        process->generated_code = jit_code_of_recording(
            resolver->jit, pid, file_search_perf_map(resolver->recorded->files.search, pid));
    else if (!process->generated_code)
        process->generated_code = jit_code_create(resolver->jit, pid, process->program_start);
    return process->generated_code;
}

static void handle_mmap(void *context, struct process *process, const struct record *record)
{
    struct resolver *resolver = context;
    const struct mmap_record *mmap = &record->mmap;
    struct binary *binary = NULL;

    if (text_equal(text_base_name(mmap->path), "libjvm.so"))
        jit_code_expect_snapshots(generated_code_of(resolver, process));
    if (!is_anonymous(mmap->path) && !jit_is_dump_marker(mmap->path))
        binary = resolver->recorded
                     ? recorded_files_find(&resolver->recorded->files, mmap)
                     : binary_cache_find(resolver->binaries, record, record->time + resolver->wall_offset);

    /* Some runtimes generate code into a memfd. */
    if (!binary || (binary->fd < 0 && text_after(mmap->path, "/memfd:"))) {
        binary = jit_code_map(generated_code_of(resolver, process), record);
    } else if (!process->facts.executable && binary->path[0] == '/') {
        replace_string(&process->facts.executable, binary->path);
    }
    address_space_map(&process->space,
                      (struct mapping){mmap->start, mmap->start + mmap->size, mmap->offset, binary});
}

/* A process can come into the scope unannounced, by moving to a cgroup; and records can be lost. */
static void scan_if_unknown(struct resolver *resolver, const struct record *record)
{
    struct process *process = process_table_process(&resolver->table, record->pid);
    const struct stack_copy *copy = record->sample.copy;
    struct record_sink self = resolver_sink(resolver);

    if (process->facts.name && (!copy || process->in_exec ||
                                address_space_find(&process->space, copy->registers.value[REGISTER_IP])))
        return;
    if (process->last_scan && record->time - process->last_scan < RESCAN_INTERVAL)
        return;
    process->last_scan = record->time;
    procfs_describe(record->pid, record->time, &self);
}

static enum problem add_chain(struct resolver *resolver, const struct process *process,
                              const struct sample_record *sample)
{
    for (size_t i = 0; i < sample->user.depth; i++) {
        uint64_t address = sample->user.addresses[i] - (i > 0);
        const struct mapping *mapping = address_space_find(&process->space, address);
        struct frame frame;

        if (resolver->frames.count == TRACE_MAX_DEPTH)
            return PROBLEM_STACK_TOO_DEEP;
        if (!mapping || !mapping_frame(mapping, address, &frame)) {
            if (i > 0)
                return PROBLEM_NO_UNWIND_RULES;
            frame = (struct frame){.binary = resolver->unknown};
        }
        vector_push(&resolver->frames, frame);
    }
    return sample->user_cut ? PROBLEM_NO_USER_STACK : PROBLEM_NONE;
}

static enum problem add_user_frames(struct resolver *resolver, struct process *process,
                                    const struct sample_record *sample)
{
    size_t kernel_depth = resolver->frames.count;

    if (!sample->copy)
        return add_chain(resolver, process, sample);

    enum problem cut = unwinder_walk(resolver->unwinder, &process->space, sample->copy, resolver->unknown,
                                     &resolver->frames);

    /* Between one program and the next, or after the last, the registers are those of memory that is gone.
     * The kernel's frames are then the whole stack. */
    if ((cut || process->in_exec) && kernel_is_replacing_program(resolver->kernel, &sample->kernel)) {
        resolver->frames.count = kernel_depth;
        return PROBLEM_NONE;
    }
    process->in_exec = false;
    return cut;
}

static struct thread *find_thread(struct resolver *resolver, const struct record *record)
{
    if (record->pid == NO_ID)
        return process_table_thread(&resolver->table, 0, 0);
    if (!resolver->recorded)
        scan_if_unknown(resolver, record);

    struct thread *thread =
        process_table_thread(&resolver->table, record->pid, record->tid == NO_ID ? record->pid : record->tid);
    if (!resolver->recorded)
        live_processes_describe(&resolver->table, &resolver->cgroups, thread->process, record);
    return thread;
}

/* Fills resolver->frames, with at least one. */
static enum problem find_frames(struct resolver *resolver, struct process *process,
                                const struct record *record)
{
    enum problem cut;

    resolver->frames.count = 0;
    if (resolver->recorded) {
        cut = recorded_add_frames(resolver->recorded, resolver->unwinder, process, &record->sample,
                                  &resolver->frames);
    } else {
        kernel_add_frames(resolver->kernel, &record->sample.kernel, record->time, &resolver->frames);
        cut = add_user_frames(resolver, process, &record->sample);
    }
    if (resolver->frames.count == 0)
        vector_push(&resolver->frames, (struct frame){.binary = resolver->unknown});
    if (process->generated_code)
        jit_code_label(process->generated_code, record->time, &resolver->frames);
    return cut;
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

    if (record->type == RECORD_BLOCKED)
        place_set(vector_at(&thread->places, record->sample.place), &resolver->frames, cut);
    else
        deliver_trace(resolver, record, thread, &resolver->frames, cut);
}

static void handle_wait(struct resolver *resolver, const struct record *record)
{
    struct thread *thread = find_thread(resolver, record);
    const struct place *place = vector_at(&thread->places, record->sample.place);

    if (place->frames.count > 0)
        deliver_trace(resolver, record, thread, &place->frames, place->cut);
    else
        deliver_trace(resolver, record, thread,
                      &(frame_vector){&(struct frame){.binary = resolver->unknown}, 1, 1},
                      PROBLEM_WAIT_NOT_CAPTURED);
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
        [LOSS_PROCESS_RECORDS] = PROBLEM_PROCESS_RECORDS_LOST,
        [LOSS_THROTTLED] = PROBLEM_THROTTLED,
        [LOSS_HEAP_SENDERS] = PROBLEM_HEAP_REFUSED,
    };
    struct resolver *resolver = context;

    if (resolver->recorded && recorded_apply(resolver->recorded, record))
        return;
    switch (record->type) {
    case RECORD_SAMPLE:
    case RECORD_BLOCKED:
        handle_sample(resolver, record);
        break;
    case RECORD_WAITED:
        handle_wait(resolver, record);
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
    case RECORD_KERNEL_CODE:
        kernel_apply(resolver->kernel, record);
        break;
    case RECORD_HEAP:
        heap_tracker_apply(resolver_heap(resolver), record);
        break;
    case RECORD_BUILD_ID:
        break;
    case RECORD_LOST:
        if (record->lost.what == LOSS_PROCESS_RECORDS)
            resolver->next_census = MIN(resolver->next_census, record->time + RESCAN_INTERVAL);
        resolver->sink.problem(resolver->sink.context, losses[record->lost.what], "", record->lost.count);
        break;
    case RECORD_CLOCK:
        resolver->wall_offset = record->clock.wall_offset;
        resolver->sink.clock(resolver->sink.context, resolver->wall_offset);
        break;
    }
}

struct record_sink resolver_sink(struct resolver *resolver)
{
    return (struct record_sink){handle_record, resolver};
}

void resolver_sweep(struct resolver *resolver, int64_t now)
{
    process_table_sweep(&resolver->table, now);
    jit_tick(resolver->jit);
    if (now >= resolver->next_sweep) {
        binary_cache_sweep(resolver->binaries, now);
        resolver->next_sweep = now + SWEEP_INTERVAL;
    }
}

void resolver_tick(struct resolver *resolver, int64_t now)
{
    resolver_sweep(resolver, now);
    if (now >= resolver->next_census) {
        live_processes_take_census(&resolver->table, now);
        resolver->next_census = now + CENSUS_INTERVAL;
    }
}

void resolver_load_kernel(struct resolver *resolver)
{
    kernel_load(resolver->kernel, clock_monotonic());
}

struct jit *resolver_jit(const struct resolver *resolver)
{
    return resolver->jit;
}

size_t resolver_process_count(const struct resolver *resolver)
{
    return resolver->table.processes.count;
}
