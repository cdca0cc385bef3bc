/* What records do not tell of this machine's processes, and /proc does. Not for recordings. */
#pragma once

#include "process/cgroup_names.h"
#include "process/process_table.h"

/* Gives a thread the labels of the cgroup that it has in this sample. */
void live_processes_label(struct process_table *table, struct cgroup_names *cgroups, struct thread *thread,
                          const struct record *record);

/* Ends those that have gone unreported, because they left the scope or their exit record was lost. */
void live_processes_take_census(struct process_table *table, int64_t now);
