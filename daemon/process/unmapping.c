#include "process/unmapping.h"

#include "base/clock.h"
#include "base/text.h"
#include "collect/procfs.h"

#define WORK_PER_TICK MILLISECOND
#define SHORTEST_INTERVAL (2 * SECOND)
#define LONGEST_INTERVAL (30 * SECOND)
#define SHORT_LIFE (10 * SECOND) /* most programs have ended by then, and need no check */

/* A check takes about a microsecond for each mapping, so this keeps it to a thousandth of the time. */
#define INTERVAL_PER_MAPPING MILLISECOND

/* Twice what Linux lets a process have by default. */
#define MANY_MAPPINGS 131072

/* A check in the middle of a burst of mappings would keep the daemon from reading their records. */
#define BURST_PAUSE (100 * MILLISECOND)

struct comparison {
    struct process *process;
    bool differs; /* another file is where a known one should be */
};

void unmapping_free(struct unmapping *unmapping)
{
    vector_free(&unmapping->due);
    vector_free(&unmapping->checked);
}

static void add_present(struct mapping_check *check, const struct mmap_record *mmap)
{
    vector_push(&check->present, (struct address_range){mmap->start, mmap->start + mmap->size});
}

void unmapping_note(struct process *process, const struct record *record)
{
    process->check.last_mapping = record->time;
    if (process->check.present.count > 0)
        add_present(&process->check, &record->mmap);
}

static void compare_mapping(void *context, const struct record *record)
{
    struct comparison *comparison = context;
    const struct mmap_record *mmap = &record->mmap;
    const struct mapping *known = address_space_find(&comparison->process->space, mmap->start);

    add_present(&comparison->process->check, mmap);
    comparison->differs |=
        known && !known->binary->generated && mmap->inode && !text_after(mmap->path, known->binary->path);
}

static void check_process(struct process *process, struct collector *collector)
{
    struct comparison comparison = {process, false};

    procfs_describe_mappings(process->facts.pid, 0, &(struct record_sink){compare_mapping, &comparison});
    process->check.time = clock_monotonic();
    process->check.count = process->check.present.count;

    /* It may have been outside the scope for a while. */
    if (comparison.differs && collector_pending_changes(collector, process->facts.pid).until == 0)
        process->followed_since = 0;
}

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct address_range *)a)->start, ((const struct address_range *)b)->start);
}

static void forget_absent(struct process *process)
{
    uint64_t reached = 0;

    vector_sort(&process->check.present, compare_ranges);
    VECTOR_FOREACH(range, &process->check.present) {
        address_space_unmap(&process->space, reached, range->start);
        reached = MAX(reached, range->end);
    }
    if (process->check.present.count > 0)
        address_space_unmap(&process->space, reached, UINT64_MAX);
    vector_free(&process->check.present);
}

/* Code is most often unloaded soon after it was loaded, so checks grow rarer from the last mapping on. */
static bool is_due(const struct process *process, int64_t now)
{
    const struct mapping_check *check = &process->check;
    int64_t waited = now - check->time;

    if (process->space.count > MAX(2 * check->count, MANY_MAPPINGS) || waited >= LONGEST_INTERVAL)
        return true;
    return now - process->program_start >= SHORT_LIFE && waited >= SHORTEST_INTERVAL &&
           waited >= check->time - check->last_mapping &&
           waited >= (int64_t)check->count * INTERVAL_PER_MAPPING && now - check->last_mapping >= BURST_PAUSE;
}

static void list_due(struct unmapping *unmapping, struct process_table *table, int64_t now)
{
    HASH_MAP_FOREACH(entry, &table->processes) {
        struct process *process = entry->pointer;

        process->check.time = process->check.time ?: now;
        if (process->space.count == 0 || !is_due(process, now))
            continue;

        /* A process that has not run has not unmapped anything. */
        int64_t cpu_time = clock_of_process(process->facts.pid);
        if (cpu_time == process->check.cpu_time)
            process->check.time = now;
        else
            vector_push(&unmapping->due, process->facts.pid);
        process->check.cpu_time = cpu_time;
    }
}

void unmapping_tick(struct unmapping *unmapping, struct process_table *table, struct collector *collector,
                    int64_t now)
{
    /* Only now have all the samples come that were taken before the last tick's checks. */
    VECTOR_FOREACH(pid, &unmapping->checked) {
        struct process *process = hash_map_pointer(&table->processes, *pid);

        if (process)
            forget_absent(process);
    }
    unmapping->checked.count = 0;

    if (unmapping->due.count == 0 && now >= unmapping->next_round) {
        list_due(unmapping, table, now);
        unmapping->next_round = now + SHORTEST_INTERVAL;
    }
    for (int64_t end = clock_monotonic() + WORK_PER_TICK;
         unmapping->due.count > 0 && clock_monotonic() < end;) {
        struct process *process =
            hash_map_pointer(&table->processes, unmapping->due.items[--unmapping->due.count]);

        if (process) {
            check_process(process, collector);
            vector_push(&unmapping->checked, process->facts.pid);
        }
    }
}
