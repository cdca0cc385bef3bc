#include "resolve/live_machine.h"

#include "base/clock.h"
#include "binary/binary_cache.h"
#include "process/command_lines.h"
#include "process/live_processes.h"
#include "process/own_labels.h"
#include "process/rescan.h"
#include "process/unmapping.h"
#include "runtime/runtime_set.h"
#include "symbols/kernel.h"

#define SWEEP_INTERVAL (5 * SECOND)
#define CENSUS_INTERVAL MINUTE
#define CENSUS_DELAY SECOND /* after a gap, in which exits may have been missed */

struct live_machine {
    struct machine machine;
    struct collector *collector; /* or NULL */
    int64_t gap_end;
    struct unmapping unmapping;
    struct command_lines command_lines;
    struct own_labels_reader own_labels;
    struct binary_cache *binaries;
    struct kernel *kernel;
    struct cgroup_names cgroups;
    struct binary *unknown;
    int64_t wall_offset;
    int64_t next_sweep, next_census;
};

static bool apply(struct machine *machine, struct process_table *table, const struct record *record,
                  const struct record_sink *sink)
{
    struct live_machine *live = (struct live_machine *)machine;

    if (live->collector &&
        rescan_apply(&(struct rescanner){live->collector, table, sink, live->gap_end}, record))
        return true;
    if (record->type == RECORD_MMAP) {
        struct process *process = process_table_process(table, record->pid);

        unmapping_note(process, record);
        if (live->collector && process->facts.executable &&
            own_labels_at_mapping(&live->own_labels, table, process, record->time))
            command_lines_read_early(&live->command_lines, process);
    } else if (record->type == RECORD_KERNEL_CODE) {
        kernel_apply(live->kernel, record);
    } else if (record->type == RECORD_CLOCK) {
        live->wall_offset = record->clock.wall_offset;
    } else if (record->type == RECORD_GAP) {
        live->gap_end = MAX(live->gap_end, record->gap.until);
        live->next_census = MIN(live->next_census, record->gap.until + CENSUS_DELAY);
    }
    return false;
}

static struct binary *find_binary(struct machine *machine, const struct record *record)
{
    struct live_machine *live = (struct live_machine *)machine;

    return binary_cache_find(live->binaries, record, record->time + live->wall_offset);
}

static void label_from_proc(struct live_machine *live, struct process_table *table, struct thread *thread,
                            struct record record)
{
    if (record.time < thread->next_cgroup_read)
        return;
    thread->next_cgroup_read = record.time + SECOND;
    record.sample.cgroup_id = cgroup_names_read(&live->cgroups, record.tid);
    live_processes_label(table, &live->cgroups, thread, &record);
}

static struct thread *find_thread(struct machine *machine, struct process_table *table,
                                  const struct record *record, uint32_t tid, const struct record_sink *sink)
{
    struct live_machine *live = (struct live_machine *)machine;

    if (live->collector)
        rescan_for_sample(&(struct rescanner){live->collector, table, sink, live->gap_end}, record);

    struct thread *thread = process_table_thread(table, record->pid, tid);
    if (live->collector && !thread->process->described)
        command_lines_read(&live->command_lines, thread->process, record->time);
    thread->process->described = true;
    if (live->collector)
        own_labels_at_sample(&live->own_labels, table, thread->process);
    if (record->sample.cgroup_id == CGROUP_UNNUMBERED)
        label_from_proc(live, table, thread, *record);
    else
        live_processes_label(table, &live->cgroups, thread, record);
    return thread;
}

static enum problem add_chain(const struct live_machine *live, const struct process *process,
                              const struct sample_record *sample, frame_vector *frames)
{
    enum problem doubt = PROBLEM_NONE;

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
        if (frame.binary->generator == GENERATOR_HOTSPOT)
            doubt = PROBLEM_CALLER_UNKNOWN;
        vector_push(frames, frame);
    }
    return sample->user_cut ? PROBLEM_NO_USER_STACK : doubt;
}

/* Cuts the stack at the first frame, from leaf on, that may have been in other code than it seems. */
static enum problem drop_doubtful_frames(const struct live_machine *live, const struct process *process,
                                         size_t leaf, frame_vector *frames, enum problem cut)
{
    size_t end = leaf;

    if (process->trust == TRUST_ALL || frames->count == leaf)
        return cut;
    while (end < frames->count && rescan_trusts(process, frames->items[end].binary))
        end++;
    if (end == frames->count && !cut)
        return PROBLEM_NONE;
    frames->count = end;
    if (end == leaf)
        vector_push(frames, (struct frame){.binary = live->unknown});
    return PROBLEM_MAPPINGS_IN_DOUBT;
}

static enum problem add_frames(struct machine *machine, struct unwinder *unwinder, struct process *process,
                               const struct record *record, frame_vector *frames)
{
    struct live_machine *live = (struct live_machine *)machine;
    const struct sample_record *sample = &record->sample;

    kernel_add_frames(live->kernel, &sample->kernel, record->time, frames);

    size_t kernel_depth = frames->count;
    struct runtime_guide runtimes = runtime_guide_of(process, record);
    enum problem cut = sample->copy ? unwinder_walk(unwinder, &process->space, sample->copy, &runtimes.guide,
                                                    live->unknown, frames)
                                    : add_chain(live, process, sample, frames);
    cut = drop_doubtful_frames(live, process, kernel_depth, frames, cut);
    if (!sample->copy)
        return cut;

    /* Between one program and the next, or after the last, the registers are those of memory that is gone.
     * The kernel's frames are then the whole stack. */
    if ((cut || process->in_exec) && kernel_is_replacing_program(live->kernel, &sample->kernel)) {
        frames->count = kernel_depth;
        return PROBLEM_NONE;
    }
    process->in_exec = false;
    VECTOR_FOREACH(frame, frames)
        process->awaits_file |= frame->binary->problem == PROBLEM_FILE_NOT_ANSWERING;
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

    unmapping_tick(&live->unmapping, table, live->collector, now);
    command_lines_tick(&live->command_lines, table, now);
    if (now >= live->next_census) {
        live_processes_take_census(table, now);
        live->next_census = now + CENSUS_INTERVAL;
    }
}

struct machine *live_machine_create(struct collector *collector, const struct trace_sink *traces)
{
    struct live_machine *live = NEW(struct live_machine);

    live->machine = (struct machine){apply,      find_binary, find_thread,
                                     add_frames, sweep,       .take_census = collector ? take_census : NULL};
    live->collector = collector;
    live->command_lines = (struct command_lines){collector, .traces = *traces};
    live->own_labels = (struct own_labels_reader){collector, .traces = *traces};
    live->gap_end = 1;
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
    unmapping_free(&live->unmapping);
    command_lines_free(&live->command_lines);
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
