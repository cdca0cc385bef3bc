#include "heap/heap_tracker.h"

#include "collect/procfs.h"
#include "heap/heap_program.h"

static const struct event_type heap_event = {HEAP_EVENT_NAME, EVENT_HEAP, UNIT_BYTES};

struct heap_tracker {
    struct heap_services services;
    struct trace_sink sink;
    struct hash_map programs; /* by sender */
    struct heap_quotas quotas;
    int64_t last_confirmed;
};

struct heap_tracker *heap_tracker_create(const struct heap_services *services, const struct trace_sink *sink)
{
    return xmemdup(&(struct heap_tracker){.services = *services, .sink = *sink}, sizeof(struct heap_tracker));
}

void heap_tracker_destroy(struct heap_tracker *tracker)
{
    if (!tracker)
        return;
    HASH_MAP_FOREACH(entry, &tracker->programs)
        heap_program_destroy(entry->pointer);
    hash_map_free(&tracker->programs);
    free(tracker);
}

static void count_problem(const struct heap_tracker *tracker, enum problem problem, uint64_t count)
{
    if (count > 0)
        tracker->sink.problem(tracker->sink.context, problem, "", count);
}

/* This can begin a segment, which carries the blocks that are in the maps. So a block is delivered before it
 * is put there, and before it is taken out. */
static void deliver_block(const struct heap_tracker *tracker, const struct heap_program *program,
                          uint64_t number, const struct heap_block *block, enum sample_action action,
                          int64_t time)
{
    struct trace trace = {
        .time = time,
        .event = &heap_event,
        .process = &program->process->facts,
        .thread = &block->thread->facts,
        .cpu = CPU_UNKNOWN,
        .count = block->count,
        .weight = block->weight,
        .action = action,
        .block = number,
        .frames = block->stack->frames,
        .depth = block->stack->depth,
        .stack_serial = block->stack->serial,
        .cut = block->stack->cut,
    };

    tracker->sink.trace(tracker->sink.context, &trace);
}

static void deliver_watch(const struct heap_tracker *tracker, const struct heap_program *program,
                          int64_t time)
{
    const struct process_facts *process = &program->process->facts;
    struct trace trace = {
        .time = time,
        .event = &heap_event,
        .process = process,
        .thread =
            &(struct thread_facts){process->serial, process->pid, process->name, program->process->labels},
        .cpu = CPU_UNKNOWN,
        .count = program->lost_frees,
        .action = SAMPLE_WATCHED,
        .frames = &(struct frame){.binary = tracker->services.unknown},
        .depth = 1,
    };

    tracker->sink.trace(tracker->sink.context, &trace);
}

struct mapping_target {
    struct heap_tracker *tracker;
    struct heap_program *program;
};

static void add_mapping(void *context, const struct record *record)
{
    const struct mapping_target *target = context;
    const struct heap_services *services = &target->tracker->services;

    if (record->type == RECORD_MMAP && heap_program_admit_mapping(target->program, &record->mmap))
        services->map(services->context, target->program->process, record);
}

static void add_stack(struct heap_tracker *tracker, struct heap_program *program, const struct record *record)
{
    const struct heap_services *services = &tracker->services;
    struct record sample = {RECORD_SAMPLE, record->time, record->pid, record->tid,
                            .sample = {.event = &heap_event, .user = record->heap->stack.chain}};
    enum problem cut;
    const frame_vector *frames = services->find_frames(services->context, program->process, &sample, &cut);

    if (!cut && record->heap->stack.cut)
        cut = frames->count == HEAP_MAX_DEPTH ? PROBLEM_STACK_TOO_DEEP : PROBLEM_NO_UNWIND_RULES;

    /* If it cannot be kept, its blocks are counted as they come. */
    heap_program_add_stack(program, record->heap->stack.key, frames, cut);
}

static void add_block(struct heap_tracker *tracker, struct heap_program *program, const struct record *record)
{
    const struct heap_record *heap = record->heap;
    uint64_t number = heap->allocation.block;

    if (heap_blocks_find(&program->blocks, number))
        return;

    struct heap_block *block = heap_program_make_block(program, heap);
    if (!block) {
        count_problem(tracker, PROBLEM_HEAP_LIMIT, 1);
        return;
    }
    deliver_block(tracker, program, number, block, heap->allocation.earlier ? SAMPLE_CARRIED : SAMPLE_TAKEN,
                  record->time);
    heap_blocks_add(&program->blocks, number, block);
}

static void close_block(struct heap_tracker *tracker, struct heap_program *program, uint64_t number,
                        enum sample_action action, int64_t time)
{
    const struct heap_block *block = heap_blocks_find(&program->blocks, number);

    if (!block)
        return;
    deliver_block(tracker, program, number, block, action, time);
    heap_program_remove_block(program, number);
}

static void note_losses(struct heap_tracker *tracker, struct heap_program *program,
                        const struct record *record)
{
    const struct heap_record *heap = record->heap;

    program->lost_frees += heap->lost.frees;
    if (heap->lost.frees > 0)
        deliver_watch(tracker, program, record->time);
    count_problem(tracker, PROBLEM_HEAP_DROPPED, heap->lost.allocations + heap->lost.frees);
}

static void end_program(struct heap_tracker *tracker, struct heap_program *program,
                        const struct record *record)
{
    CLEANUP(u64_vector_free) u64_vector numbers = {0};

    heap_blocks_list(&program->blocks, &numbers);
    VECTOR_FOREACH(number, &numbers)
        close_block(tracker, program, *number, SAMPLE_ABANDONED, record->time);
    hash_map_remove(&tracker->programs, record->heap->sender);
    heap_program_destroy(program);
}

void heap_tracker_apply(struct heap_tracker *tracker, const struct record *record)
{
    const struct heap_record *heap = record->heap;
    struct heap_program *program = hash_map_pointer(&tracker->programs, heap->sender);
    struct mapping_target target = {tracker, program};

    if (!program && heap->type == HEAP_RECORD_BEGIN)
        hash_map_put(&tracker->programs, heap->sender)->pointer = heap_program_create(
            record, hash_map_pointer(&tracker->services.processes->processes, record->pid), &tracker->quotas,
            &tracker->sink);
    if (!program)
        return;

    switch (heap->type) {
    case HEAP_RECORD_BEGIN:
        break;
    case HEAP_RECORD_MAPPING:
        add_mapping(&target, &(struct record){RECORD_MMAP, record->time, record->pid, record->tid,
                                              .mmap = heap->mapping});
        break;
    case HEAP_RECORD_READ_MAPPINGS:
        procfs_describe(record->pid, record->time, &(struct record_sink){add_mapping, &target});
        break;
    case HEAP_RECORD_STACK:
        add_stack(tracker, program, record);
        break;
    case HEAP_RECORD_FORGET_STACKS:
        heap_program_forget_stacks(program);
        break;
    case HEAP_RECORD_ALLOCATION:
        add_block(tracker, program, record);
        break;
    case HEAP_RECORD_FREE:
        close_block(tracker, program, heap->freed_block, SAMPLE_FREED, record->time);
        break;
    case HEAP_RECORD_LOST:
        note_losses(tracker, program, record);
        break;
    case HEAP_RECORD_END:
        end_program(tracker, program, record);
        break;
    }
}

void heap_tracker_carry(struct heap_tracker *tracker, int64_t time)
{
    HASH_MAP_FOREACH(sender, &tracker->programs) {
        const struct heap_program *program = sender->pointer;
        CLEANUP(u64_vector_free) u64_vector numbers = {0};

        if (program->lost_frees > 0)
            deliver_watch(tracker, program, time);
        heap_blocks_list(&program->blocks, &numbers);
        VECTOR_FOREACH(number, &numbers)
            deliver_block(tracker, program, *number, heap_blocks_find(&program->blocks, *number),
                          SAMPLE_CARRIED, time);
    }
}

/* One program's row is enough, as it advances the segment's last time for all of them. */
void heap_tracker_confirm_live(struct heap_tracker *tracker, int64_t now, int64_t interval)
{
    if (now - tracker->last_confirmed < interval)
        return;
    HASH_MAP_FOREACH(sender, &tracker->programs) {
        const struct heap_program *program = sender->pointer;

        if (program->blocks.groups.count > 0) {
            tracker->last_confirmed = now;
            deliver_watch(tracker, program, now);
            return;
        }
    }
}
