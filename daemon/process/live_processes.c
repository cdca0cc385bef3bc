#include "process/live_processes.h"

#include "collect/procfs.h"
#include "process/pods.h"

void live_processes_label(struct process_table *table, struct cgroup_names *cgroups, struct thread *thread,
                          const struct record *record)
{
    uint64_t cgroup_id = record->sample.cgroup_id;

    if (cgroup_id == 0 || (cgroup_id == thread->cgroup_id && thread->pods_generation == pods_generation()))
        return;

    struct label_set *labels = cgroup_names_find(cgroups, cgroup_id, record->tid, record->time);
    thread->cgroup_id = labels ? cgroup_id : 0;
    thread->pods_generation = cgroups->pods_generation;
    process_table_set_labels(table, thread, labels);
}

void live_processes_take_census(struct process_table *table, int64_t now)
{
    CLEANUP(u32_vector_free) u32_vector running = {0};
    CLEANUP(hash_map_free) struct hash_map is_running = {0};

    procfs_list_processes(&running);
    VECTOR_FOREACH(pid, &running)
        hash_map_put(&is_running, *pid);

    /* A process goes with its last thread, and one that is known only by its mappings has none. */
    HASH_MAP_FOREACH(entry, &table->processes) {
        const struct process *process = entry->pointer;

        if (!process->threads && !hash_map_find(&table->threads, process->facts.pid))
            process_table_thread(table, process->facts.pid, process->facts.pid);
    }
    HASH_MAP_FOREACH(entry, &table->threads) {
        const struct thread *thread = entry->pointer;

        if (!hash_map_find(&is_running, thread->process->facts.pid))
            process_table_apply(table, &(struct record){RECORD_EXIT, now, .tid = thread->facts.tid});
    }
}
