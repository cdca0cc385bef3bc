#include "process/rescan.h"

#include "base/clock.h"
#include "base/text.h"
#include "collect/procfs.h"

/* For a process whose scan failed, or did not explain a sample. */
#define RETRY_INTERVAL SECOND

/* While gap follows gap, one process's scans may take one part in this many of the time. */
#define SCAN_TIME_DIVISOR 10

static bool is_executable(const struct process *process, const struct binary *binary)
{
    return process->facts.executable && text_equal(binary->path, process->facts.executable);
}

static bool cannot_be_unloaded(const struct process *process, const struct binary *binary)
{
    const char *name = text_base_name(binary->path);

    return is_executable(process, binary) || text_equal(name, "[vdso]") || text_after(name, "libc.so.") ||
           text_after(name, "ld-linux") || text_after(name, "ld-musl");
}

bool rescan_trusts(const struct process *process, const struct binary *binary)
{
    return process->trust == TRUST_ALL ||
           (process->trust == TRUST_PROGRAM && cannot_be_unloaded(process, binary));
}

enum program_fate {
    PROGRAM_UNKNOWN,
    PROGRAM_KEPT,
    PROGRAM_REPLACED,
};

/* An exec replaces the executable, or at least moves the vDSO. */
static enum program_fate compare_programs(const struct process *process, const struct address_space *before)
{
    enum program_fate fate = PROGRAM_UNKNOWN;

    ADDRESS_SPACE_FOREACH(old, before) {
        const struct mapping *now = address_space_find(&process->space, old->start);
        bool stays = now && text_equal(now->binary->path, old->binary->path);

        if (!stays && text_equal(old->binary->path, "[vdso]"))
            return PROGRAM_REPLACED;
        if (fate != PROGRAM_KEPT && is_executable(process, old->binary))
            fate = stays ? PROGRAM_KEPT : PROGRAM_REPLACED;
    }
    return fate;
}

static bool is_in_doubt(const struct rescanner *rescanner, const struct process *process)
{
    return process->followed_since < rescanner->gap_end;
}

/* The process that has the pid now may be another, so this returns it. */
static struct process *describe(const struct rescanner *rescanner, struct process *process)
{
    uint32_t pid = process->facts.pid;

    process->followed_since = 0;
    procfs_describe(pid, clock_monotonic(), rescanner->sink);
    return process_table_process(rescanner->table, pid);
}

static struct process *describe_missed_exec(const struct rescanner *rescanner, struct process *process,
                                            int64_t time)
{
    uint32_t pid = process->facts.pid;

    process_table_apply(rescanner->table, &(struct record){RECORD_COMM, time, pid, pid, .comm.exec = true});
    process->program_start = 0;
    return describe(rescanner, process);
}

/* Mappings that are not in doubt stay, since samples may yet come from code that was unloaded just now. */
static struct process *scan(const struct rescanner *rescanner, struct process *process, int64_t time)
{
    CLEANUP(address_space_clear) struct address_space before = {0};
    int64_t began = clock_monotonic(), since = MAX(process->mapped_since, process->last_held_mapping);

    address_space_copy(&before, &process->space);
    if (is_in_doubt(rescanner, process))
        address_space_clear(&process->space);
    process = describe(rescanner, process);
    if (process->space.count == 0) {
        address_space_copy(&process->space, &before);
        process->followed_since = 0;
        process->next_scan = began + RETRY_INTERVAL;
        return process;
    }

    enum program_fate fate = compare_programs(process, &before);
    struct pending_changes pending = collector_pending_changes(rescanner->collector, process->facts.pid);
    if (fate == PROGRAM_REPLACED && !pending.has_exec)
        process = describe_missed_exec(rescanner, process, time);
    pending = collector_pending_changes(rescanner->collector, process->facts.pid);
    process->followed_since = began;
    process->mapped_since = MAX(MAX(since, rescanner->gap_end), pending.until);
    process->kept_program = fate == PROGRAM_KEPT;

    int64_t pause = (clock_monotonic() - began) * SCAN_TIME_DIVISOR;
    process->next_scan = began + MIN(pause, RETRY_INTERVAL);
    return process;
}

static struct process *scan_if_in_doubt(const struct rescanner *rescanner, struct process *process,
                                        int64_t time)
{
    if (!is_in_doubt(rescanner, process) || clock_monotonic() < process->next_scan)
        return process;
    if (!collector_pending_changes(rescanner->collector, process->facts.pid).has_exec)
        return scan(rescanner, process, time);

    /* /proc has the next program by now, with its name. The record of that exec will end the doubt. */
    process->next_scan = clock_monotonic() + RETRY_INTERVAL;
    return process;
}

/* The kernel does not report code that is moved with mremap(), nor that a file system answers again. */
static struct process *scan_if_unmapped(const struct rescanner *rescanner, struct process *process,
                                        const struct record *record)
{
    const struct stack_copy *copy = record->sample.copy;

    if (!copy || process->in_exec || record->time < process->next_search ||
        (!process->awaits_file && address_space_find(&process->space, copy->registers.value[copy->arch->ip])))
        return process;
    process->awaits_file = false;
    process->next_search = record->time + RETRY_INTERVAL;
    if (collector_pending_changes(rescanner->collector, record->pid).until > 0)
        return process;
    return scan(rescanner, process, record->time);
}

void rescan_for_sample(const struct rescanner *rescanner, const struct record *record)
{
    struct process *process = process_table_process(rescanner->table, record->pid);

    if (!process->facts.name || record->sample.copy || record->sample.user.depth > 0)
        process = scan_if_in_doubt(rescanner, process, record->time);
    if (!is_in_doubt(rescanner, process) && record->time >= process->mapped_since)
        process = scan_if_unmapped(rescanner, process, record);

    if (is_in_doubt(rescanner, process))
        process->trust = TRUST_NONE;
    else if (record->time >= process->mapped_since)
        process->trust = TRUST_ALL;
    else
        process->trust = process->kept_program ? TRUST_PROGRAM : TRUST_NONE;
}

/* A child begins with its parent's mappings, and may be gone before its own could be read. */
static void apply_fork(const struct rescanner *rescanner, const struct record *record)
{
    struct process *parent = process_table_process(rescanner->table, record->fork.parent_pid);

    parent = scan_if_in_doubt(rescanner, parent, record->time);
    int64_t since = parent->mapped_since <= record->time ? MIN(parent->followed_since, record->time) : 0;
    process_table_apply(rescanner->table, record);
    process_table_process(rescanner->table, record->pid)->followed_since = since;
}

bool rescan_apply(const struct rescanner *rescanner, const struct record *record)
{
    struct process_table *table = rescanner->table;

    /* A scan has shown what became of the mappings before it, but may have missed those made meanwhile. */
    if (record->type == RECORD_MMAP)
        return record->time < process_table_process(table, record->pid)->followed_since;

    if (record->type == RECORD_FORK && record->pid == record->tid && record->pid != record->fork.parent_pid) {
        apply_fork(rescanner, record);
        return true;
    }
    if (record->type != RECORD_FOUND && !(record->type == RECORD_COMM && record->comm.exec))
        return false;
    process_table_apply(table, record);

    struct process *process = process_table_process(table, record->pid);
    if (record->type == RECORD_COMM || process->followed_since == 0) {
        process->followed_since = process->mapped_since = record->time;
        process->next_scan = 0;
        process->kept_program = false;
    }
    return true;
}
