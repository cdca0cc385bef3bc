/* Forgets code that was unmapped, which the kernel does not report, by comparing with /proc now and then. A
 * zeroed struct is ready for use. */
#pragma once

#include "collect/collector.h"
#include "process/process_table.h"

struct unmapping {
    u32_vector due;     /* pids whose turn it is */
    u32_vector checked; /* pids that have a list of what is present */
    int64_t next_round;
};

void unmapping_free(struct unmapping *unmapping);

/* Takes each mmap record of the process. */
void unmapping_note(struct process *process, const struct record *record);

/* Works for about a millisecond. now is the time up to which records have come. */
void unmapping_tick(struct unmapping *unmapping, struct process_table *table, struct collector *collector,
                    int64_t now);
