#include "heap/heap_program.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/random.h"
#include "collect/cgroupfs.h"
#include "collect/procfs.h"
#include "process/cgroup_names.h"
#include "process/own_labels.h"
#include "process/pods.h"

/* The bytes that each takes of the daemon's memory, with its slot in a hash map. */
#define BLOCK_COST 256
#define THREAD_COST 160
#define STACK_COST 128
#define LABELS_COST (4 * KIB)
#define MAPPING_COST 128

#define MAX_SPARE_THREADS 256

/* Far above the serials of the resolver's own table, and of each other. */
#define FIRST_SERIAL(sender) (UINT64_C(1) << 63 | (sender) << 32)

static void find_facts(struct process *process, const struct record *record, const struct process *known)
{
    struct process_facts *facts = &process->facts;
    AUTO_FREE char *cgroup = cgroupfs_path_of(record->pid);
    struct process_stat stat;

    replace_string(&facts->name, record->heap->begin.name);
    replace_string(&facts->command_line, record->heap->begin.command_line);
    facts->start_time = record->time;
    if (known) {
        facts->parent_pid = known->facts.parent_pid;
        facts->start_time = known->facts.start_time;
        facts->exec_count = known->facts.exec_count;
    } else if (procfs_stat(record->pid, &stat)) {
        facts->parent_pid = stat.parent_pid;
        facts->start_time = stat.start_time;
    }
    process->labels = cgroup_labels_create(cgroup);
    if (!cgroup && known)
        label_set_assign(&process->labels, known->labels);
}

/* The process may be outside the scope that is sampled, and so not be known. */
static void add_own_labels(struct heap_program *program, const struct process *known,
                           const struct trace_sink *sink)
{
    struct process *process = program->process;

    if (known && known->own.set)
        label_set_assign(&process->own.set, known->own.set);
    else
        own_labels_at_sample(&(struct own_labels_reader){.traces = *sink}, &program->table, process);
    label_set_extend(&process->labels, process->own.set);
}

struct heap_program *heap_program_create(const struct record *record, const struct process *known,
                                         struct heap_quotas *quotas, const struct trace_sink *sink)
{
    struct heap_program *program = NEW(struct heap_program);

    /* Any user may be the sender, and chooses these keys. Colliding ones would hold up the loop thread. */
    program->threads.salt = program->blocks.groups.salt = program->stacks.salt = random_number();

    program->table.last_serial = FIRST_SERIAL(record->heap->sender);
    program->process = process_table_process(&program->table, record->pid);
    program->process->program_start = known ? known->program_start : 0;
    program->account = heap_account_open(quotas, record->heap->uid, record->heap->trusted);
    program->has_own_tids = record->heap->begin.own_pid != record->pid;
    find_facts(program->process, record, known);
    label_set_assign(&program->cgroup_labels, program->process->labels);
    add_own_labels(program, known, sink);
    return program;
}

bool heap_program_admit_mapping(struct heap_program *program, const struct mmap_record *mapping)
{
    uint64_t file = hash_text(mapping->path, hash_u64(mapping->device) ^ mapping->inode);

    /* One mapping can split another in two. */
    if ((program->process->space.count + 2) * MAPPING_COST > program->mapping_cost) {
        if (!heap_account_take(program->account, 2 * MAPPING_COST))
            return false;
        program->mapping_cost += 2 * MAPPING_COST;
    }
    if (!hash_map_find(&program->files, file) && !heap_account_take_file(program->account, file))
        return false;
    hash_map_put(&program->files, file);
    return true;
}

static void release_stack(struct heap_program *program, struct heap_stack_entry *stack)
{
    if (!stack || --stack->references > 0)
        return;
    for (size_t i = 0; i < stack->depth; i++)
        binary_release(stack->frames[i].binary);
    arena_free(&stack->labels);
    heap_account_return(program->account, stack->cost);
    free(stack);
}

bool heap_program_add_stack(struct heap_program *program, uint64_t key, const frame_vector *frames,
                            enum problem cut)
{
    size_t size = frames->count * sizeof(struct frame), label_size = 0;

    VECTOR_FOREACH(frame, frames)
        if (frame->label)
            label_size +=
                sizeof(*frame->label) + strlen(frame->label->name ?: "") + strlen(frame->label->file ?: "");

    size_t cost = STACK_COST + size + (label_size > 0 ? LABELS_COST + 2 * label_size : 0);
    if (!heap_account_take(program->account, cost))
        return false;

    struct heap_stack_entry *stack = xmalloc(sizeof(*stack) + size);
    *stack =
        (struct heap_stack_entry){1, ++program->table.last_serial, cut, .cost = cost, .depth = frames->count};
    for (size_t i = 0; i < frames->count; i++)
        stack->frames[i] = frame_hold(&frames->items[i], &stack->labels);

    struct hash_entry *entry = hash_map_put(&program->stacks, key);
    release_stack(program, entry->pointer);
    entry->pointer = stack;
    return true;
}

void heap_program_forget_stacks(struct heap_program *program)
{
    HASH_MAP_FOREACH(entry, &program->stacks)
        release_stack(program, entry->pointer);
    hash_map_free(&program->stacks);
}

/* The id of a thread that has ended cannot be checked, but then it is nobody else's either. An id that is not
 * the process's to claim, or means nothing here, gives way to the pid. */
static uint32_t check_tid(const struct heap_program *program, uint32_t tid)
{
    CLEANUP(buffer_free) struct buffer ignored = {0};
    uint32_t pid = program->process->facts.pid;
    struct process_stat stat;
    char name[32];

    snprintf(name, sizeof(name), "task/%" PRIu32 "/comm", tid);
    if (program->has_own_tids || tid == pid || tid == 0 || tid > INT32_MAX)
        return pid;
    return procfs_read(pid, name, 1, &ignored) == 0 || !procfs_stat(tid, &stat) ? tid : pid;
}

/* The kubelet names a container only after it has started. */
static void follow_pod(struct heap_program *program)
{
    struct process *process = program->process;

    if (program->pods_generation == pods_generation())
        return;
    program->pods_generation = pods_generation();
    program->cgroup_labels = cgroup_labels_renew(program->cgroup_labels);
    label_set_assign(&process->labels, program->cgroup_labels);
    label_set_extend(&process->labels, process->own.set);
}

static struct heap_thread *hold_thread(struct heap_program *program, uint32_t tid, const char *name)
{
    follow_pod(program);

    struct label_set *labels = program->process->labels;
    uint64_t key = hash_text(name, tid + (labels ? labels->hash : 0));
    struct heap_thread *thread = hash_map_pointer(&program->threads, key);

    if (thread) {
        program->spare_threads -= thread->references++ == 0;
        return thread;
    }
    if (!heap_account_take(program->account, THREAD_COST))
        return NULL;
    thread = hash_map_put(&program->threads, key)->pointer = NEW(struct heap_thread);
    *thread = (struct heap_thread){1, .facts = {++program->table.last_serial, check_tid(program, tid),
                                                xstrdup(*name ? name : program->process->facts.name), NULL}};
    label_set_assign(&thread->facts.labels, labels);
    return thread;
}

static void destroy_thread(struct heap_program *program, struct heap_thread *thread)
{
    heap_account_return(program->account, THREAD_COST);
    free(thread->facts.name);
    label_set_release(thread->facts.labels);
    free(thread);
}

static void drop_spare_threads(struct heap_program *program)
{
    struct hash_map kept = {.salt = program->threads.salt};

    HASH_MAP_FOREACH(entry, &program->threads) {
        struct heap_thread *thread = entry->pointer;

        if (thread->references > 0)
            hash_map_put(&kept, entry->key)->pointer = thread;
        else
            destroy_thread(program, thread);
    }
    hash_map_free(&program->threads);
    program->threads = kept;
    program->spare_threads = 0;
}

struct heap_block *heap_program_make_block(struct heap_program *program, const struct heap_record *record)
{
    struct heap_block block = {hash_map_pointer(&program->stacks, record->allocation.stack), NULL,
                               record->allocation.count, record->allocation.weight};

    if (!block.stack || !heap_account_take(program->account, BLOCK_COST))
        return NULL;
    block.thread = hold_thread(program, record->allocation.tid, record->allocation.thread_name);
    if (!block.thread) {
        heap_account_return(program->account, BLOCK_COST);
        return NULL;
    }
    block.stack->references++;
    return xmemdup(&block, sizeof(block));
}

void heap_program_remove_block(struct heap_program *program, uint64_t number)
{
    struct heap_block *block = heap_blocks_find(&program->blocks, number);

    heap_blocks_remove(&program->blocks, number);
    release_stack(program, block->stack);
    program->spare_threads += --block->thread->references == 0;
    if (program->spare_threads > MAX_SPARE_THREADS + program->threads.count / 2)
        drop_spare_threads(program);
    heap_account_return(program->account, BLOCK_COST);
    free(block);
}

void heap_program_destroy(struct heap_program *program)
{
    CLEANUP(u64_vector_free) u64_vector numbers = {0};

    heap_blocks_list(&program->blocks, &numbers);
    VECTOR_FOREACH(number, &numbers)
        heap_program_remove_block(program, *number);
    hash_map_free(&program->blocks.groups);
    heap_program_forget_stacks(program);
    drop_spare_threads(program);
    HASH_MAP_FOREACH(entry, &program->files)
        heap_account_return_file(program->account, entry->key);
    hash_map_free(&program->files);
    heap_account_return(program->account, program->mapping_cost);
    heap_account_close(program->account);
    label_set_release(program->cgroup_labels);
    process_table_free(&program->table);
    free(program);
}
