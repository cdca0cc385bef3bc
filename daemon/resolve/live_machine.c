#include "resolve/live_machine.h"

#include "base/clock.h"
#include "binary/binary_cache.h"
#include "collect/procfs.h"
#include "process/live_processes.h"
#include "symbols/kernel.h"

#define RESCAN_INTERVAL SECOND
#define SWEEP_INTERVAL (5 * SECOND)
#define CENSUS_INTERVAL MINUTE

struct live_machine {
    struct machine machine;
    struct binary_cache *binaries;
    struct kernel *kernel;
    struct cgroup_names cgroups;
    struct binary *unknown;
    int64_t wall_offset;
    int64_t next_sweep, next_census;
};

static bool apply(struct machine *machine, const struct record *record)
{
    struct live_machine *live = (struct live_machine *)machine;

    if (record->type == RECORD_KERNEL_CODE)
        kernel_apply(live->kernel, record);
    else if (record->type == RECORD_CLOCK)
        live->wall_offset = record->clock.wall_offset;
    else if (record->type == RECORD_LOST && record->lost.what == LOSS_PROCESS_RECORDS)
        live->next_census = MIN(live->next_census, record->time + RESCAN_INTERVAL);
    return record->type == RECORD_KERNEL_CODE;
}

static struct binary *find_binary(struct machine *machine, const struct record *record)
{
    struct live_machine *live = (struct live_machine *)machine;

    return binary_cache_find(live->binaries, record, record->time + live->wall_offset);
}

/* A process can come into the scope unannounced, by moving to a cgroup; and records can be lost. */
static void scan_if_unknown(struct process_table *table, const struct record *record,
                            const struct record_sink *sink)
{
    struct process *process = process_table_process(table, record->pid);
    const struct stack_copy *copy = record->sample.copy;

    if (process->facts.name && (!copy || process->in_exec ||
                                address_space_find(&process->space, copy->registers.value[REGISTER_IP])))
        return;
    if (process->last_scan && record->time - process->last_scan < RESCAN_INTERVAL)
        return;
    process->last_scan = record->time;
    procfs_describe(record->pid, record->time, sink);
}

static struct thread *find_thread(struct machine *machine, struct process_table *table,
                                  const struct record *record, uint32_t tid, const struct record_sink *sink)
{
    struct live_machine *live = (struct live_machine *)machine;

    scan_if_unknown(table, record, sink);

    struct thread *thread = process_table_thread(table, record->pid, tid);
    live_processes_describe(table, &live->cgroups, thread, record);
    return thread;
}

static enum problem add_chain(const struct live_machine *live, const struct process *process,
                              const struct sample_record *sample, frame_vector *frames)
{
    for (size_t i = 0; i < sample->user.depth; i++) {
        uint64_t address = sample->user.addresses[i] - (i > 0);
        const struct mapping *mapping = address_space_find(&process->space, address);
        struct frame frame;

        if (frames->count == TRACE_MAX_DEPTH)
            return PROBLEM_STACK_TOO_DEEP;
        if (!mapping || !mapping_frame(mapping, address, &frame)) {
            if (i > 0)
                return PROBLEM_NO_UNWIND_RULES;
            frame = (struct frame){.binary = live->unknown};
        }
        vector_push(frames, frame);
    }
    return sample->user_cut ? PROBLEM_NO_USER_STACK : PROBLEM_NONE;
}

static enum problem add_frames(struct machine *machine, struct unwinder *unwinder, struct process *process,
                               const struct record *record, frame_vector *frames)
{
    struct live_machine *live = (struct live_machine *)machine;
    const struct sample_record *sample = &record->sample;

    kernel_add_frames(live->kernel, &sample->kernel, record->time, frames);
    if (!sample->copy)
        return add_chain(live, process, sample, frames);

    size_t kernel_depth = frames->count;
    enum problem cut = unwinder_walk(unwinder, &process->space, sample->copy, live->unknown, frames);

    /* Between one program and the next, or after the last, the registers are those of memory that is gone.
     * The kernel's frames are then the whole stack. */
    if ((cut || process->in_exec) && kernel_is_replacing_program(live->kernel, &sample->kernel)) {
        frames->count = kernel_depth;
        return PROBLEM_NONE;
    }
    process->in_exec = false;
    return cut;
}

static void sweep(struct machine *machine, int64_t now)
{
    struct live_machine *live = (struct live_machine *)machine;

    if (now >= live->next_sweep) {
        binary_cache_sweep(live->binaries, now);
        live->next_sweep = now + SWEEP_INTERVAL;
    }
}

static void take_census(struct machine *machine, struct process_table *table, int64_t now)
{
    struct live_machine *live = (struct live_machine *)machine;

    if (now >= live->next_census) {
        live_processes_take_census(table, now);
        live->next_census = now + CENSUS_INTERVAL;
    }
}

struct machine *live_machine_create(void)
{
    struct live_machine *live = NEW(struct live_machine);

    live->machine =
        (struct machine){apply, find_binary, find_thread, add_frames, sweep, .take_census = take_census};
    live->binaries = binary_cache_create();
    live->kernel = kernel_create();
    live->unknown = binary_create("[unknown]", ADDRESS_NONE, PROBLEM_NONE);
    return &live->machine;
}

void live_machine_destroy(struct machine *machine)
{
    struct live_machine *live = (struct live_machine *)machine;

    if (!live)
        return;
    binary_cache_destroy(live->binaries);
    kernel_destroy(live->kernel);
    cgroup_names_free(&live->cgroups);
    binary_release(live->unknown);
    free(live);
}

void live_machine_load_kernel(struct machine *machine)
{
    kernel_load(((struct live_machine *)machine)->kernel, clock_monotonic());
}
