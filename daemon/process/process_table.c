#include "process/process_table.h"

#include "base/clock.h"
#include "base/text.h"

#define EXIT_GRACE SECOND

/* /proc gives start times in hundredths of a second, and a fork is reported a little after it. */
#define START_TIME_TOLERANCE (50 * MILLISECOND)

static void remove_thread(struct process_table *table, struct thread *thread)
{
    *thread->link = thread->next;
    if (thread->next)
        thread->next->link = thread->link;
    hash_map_remove(&table->threads, thread->facts.tid);
    places_free(&thread->places);
    label_set_release(thread->facts.labels);
    free(thread->facts.name);
    free(thread);
}

/* Drops all that exec does not keep. */
static void clear_program(struct process_table *table, struct process *process)
{
    for (struct thread *thread = process->threads, *next; thread; thread = next) {
        next = thread->next;
        remove_thread(table, thread);
    }
    address_space_clear(&process->space);
    program_states_end(&process->states, table->now);
    replace_string(&process->facts.executable, NULL);
    replace_string(&process->facts.command_line, NULL);
    process->described = false;
    label_set_release(process->own.set);
    process->own = (struct own_labels){.are_expected = process->own.set != NULL || process->own.are_expected};
}

static void remove_process(struct process_table *table, struct process *process)
{
    clear_program(table, process);
    hash_map_remove(&table->processes, process->facts.pid);
    free(process->facts.name);
    label_set_release(process->labels);
    free(process->facts.host);
    vector_free(&process->check.present);
    free(process);
}

/* A process goes with its last thread. */
static void end_thread(struct process_table *table, struct thread *thread)
{
    struct process *process = thread->process;

    remove_thread(table, thread);
    if (!process->threads)
        remove_process(table, process);
}

void process_table_free(struct process_table *table)
{
    VECTOR(struct process *) all = {0};

    table->now = INT64_MAX;
    HASH_MAP_FOREACH(entry, &table->processes)
        vector_push(&all, entry->pointer);
    VECTOR_FOREACH(process, &all)
        remove_process(table, *process);
    vector_free(&all);
    hash_map_free(&table->processes);
    hash_map_free(&table->threads);
    vector_free(&table->exited);
}

struct process *process_table_process(struct process_table *table, uint32_t pid)
{
    struct process *process = hash_map_pointer(&table->processes, pid);

    if (!process) {
        process = NEW(struct process);
        process->facts = (struct process_facts){.serial = ++table->last_serial, .pid = pid};
        hash_map_put(&table->processes, pid)->pointer = process;
    }
    return process;
}

struct thread *process_table_thread(struct process_table *table, uint32_t pid, uint32_t tid)
{
    struct thread *thread = hash_map_pointer(&table->threads, tid);

    if (thread && thread->process->facts.pid == pid)
        return thread;
    if (thread)
        end_thread(table, thread);

    struct process *process = process_table_process(table, pid);
    thread = NEW(struct thread);
    *thread = (struct thread){.facts = {.serial = ++table->last_serial, .tid = tid},
                              .process = process,
                              .next = process->threads,
                              .link = &process->threads};
    replace_string(&thread->facts.name, process->facts.name);
    label_set_assign(&thread->facts.labels, process->labels);
    label_set_extend(&thread->facts.labels, process->own.set);
    if (thread->next)
        thread->next->link = &thread->next;
    process->threads = thread;
    hash_map_put(&table->threads, tid)->pointer = thread;
    return thread;
}

void process_table_set_labels(struct process_table *table, struct thread *thread, struct label_set *labels)
{
    uint64_t before = thread->facts.labels ? thread->facts.labels->hash : 0;

    label_set_assign(&thread->process->labels, labels);
    label_set_assign(&thread->facts.labels, labels);
    label_set_extend(&thread->facts.labels, thread->process->own.set);
    if (before != (thread->facts.labels ? thread->facts.labels->hash : 0))
        thread->facts.serial = ++table->last_serial;
}

void process_table_set_own_labels(struct process_table *table, struct process *process, param_list *labels)
{
    process->own.set = label_set_create(labels);
    for (struct thread *thread = process->threads; thread; thread = thread->next) {
        label_set_extend(&thread->facts.labels, process->own.set);
        thread->facts.serial = ++table->last_serial;
    }
}

void process_table_revise(struct process_table *table, struct process *process)
{
    process->facts.serial = ++table->last_serial;
    for (struct thread *thread = process->threads; thread; thread = thread->next)
        thread->facts.serial = ++table->last_serial;
}

static void name_thread(struct process_table *table, uint32_t pid, uint32_t tid, const char *name)
{
    struct thread *thread = process_table_thread(table, pid, tid);
    struct process *process = thread->process;

    thread->exit_time = 0;
    if (!name || (thread->facts.name && text_equal(thread->facts.name, name)))
        return;
    replace_string(&thread->facts.name, name);
    thread->facts.serial = ++table->last_serial;

    /* A process keeps the name that it had when it was first sampled, whatever its first thread is called. */
    if (tid == pid && !(process->described && process->facts.name))
        replace_string(&process->facts.name, name);
}

static void apply_comm(struct process_table *table, const struct record *record)
{
    if (record->comm.exec) {
        struct process *process = process_table_process(table, record->pid);

        clear_program(table, process);
        process->facts.exec_count++;
        process->in_exec = true;
        process->program_start = record->time;
        replace_string(&process->facts.name, record->comm.name);
        process_table_revise(table, process);
    }
    name_thread(table, record->pid, record->tid, record->comm.name);
}

static struct process *start_process(struct process_table *table, uint32_t pid, uint32_t parent_pid,
                                     int64_t start_time)
{
    struct process *process = hash_map_pointer(&table->processes, pid);

    if (process)
        remove_process(table, process);
    process = process_table_process(table, pid);
    process->facts.parent_pid = parent_pid;
    process->facts.start_time = start_time;
    return process;
}

static void apply_fork(struct process_table *table, const struct record *record)
{
    const struct thread *creator = hash_map_pointer(&table->threads, record->fork.parent_tid);
    AUTO_FREE char *name = creator && creator->facts.name ? xstrdup(creator->facts.name) : NULL;

    if (record->pid == record->tid && record->pid != record->fork.parent_pid) {
        struct process *child = start_process(table, record->pid, record->fork.parent_pid, record->time);
        const struct process *parent = hash_map_pointer(&table->processes, record->fork.parent_pid);

        child->program_start = record->time;
        if (parent) {
            program_states_fork(&child->states, &parent->states, record->pid, record->time);
            address_space_copy(&child->space, &parent->space);
            replace_string(&child->facts.executable, parent->facts.executable);
            replace_string(&child->facts.command_line, parent->facts.command_line);
            label_set_assign(&child->own.set, parent->own.set);
            child->own.tries = parent->own.tries;
        }
    }
    name_thread(table, record->pid, record->tid, name);
}

/* If its fork was seen, its start time is monotonic, and so leaves out the machine's sleep. */
static bool is_same_process(const struct process *process, const struct record *record)
{
    int64_t later_by = record->found.start_time - process->facts.start_time;

    return later_by >= -START_TIME_TOLERANCE && later_by <= record->found.time_asleep + START_TIME_TOLERANCE;
}

static void apply_found(struct process_table *table, const struct record *record)
{
    struct process *process = hash_map_pointer(&table->processes, record->pid);

    if (!process || !is_same_process(process, record))
        start_process(table, record->pid, record->found.parent_pid, record->found.start_time);
}

static void apply_exit(struct process_table *table, const struct record *record)
{
    struct thread *thread = hash_map_pointer(&table->threads, record->tid);

    if (thread && !thread->exit_time) {
        thread->exit_time = MAX(record->time, 1);
        vector_push(&table->exited, record->tid);
    }
}

void process_table_apply(struct process_table *table, const struct record *record)
{
    table->now = record->time;
    if (record->type == RECORD_COMM)
        apply_comm(table, record);
    else if (record->type == RECORD_FORK)
        apply_fork(table, record);
    else if (record->type == RECORD_FOUND)
        apply_found(table, record);
    else if (record->type == RECORD_EXIT)
        apply_exit(table, record);
}

void process_table_sweep(struct process_table *table, int64_t now)
{
    size_t waiting = 0;

    table->now = now;
    VECTOR_FOREACH(tid, &table->exited) {
        struct thread *thread = hash_map_pointer(&table->threads, *tid);

        if (!thread || !thread->exit_time)
            continue; /* the id has gone to another thread */
        if (now - thread->exit_time >= EXIT_GRACE)
            end_thread(table, thread);
        else
            table->exited.items[waiting++] = *tid;
    }
    table->exited.count = waiting;
}
