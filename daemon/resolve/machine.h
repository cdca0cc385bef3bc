/* The machine that records come from: this one, or one that was recorded. It knows what the records leave
 * out: which file a mapping is, what the kernel's addresses mean, and how far a stack can be trusted. */
#pragma once

#include "process/process_table.h"
#include "runtime/runtime.h"
#include "unwind/unwinder.h"

/* The first member of whatever implements it. */
struct machine {
    /* Sees every record first, and returns true for one that needs nothing more. Records that the source has
     * missed may be delivered to sink. */
    bool (*apply)(struct machine *machine, struct process_table *table, const struct record *record,
                  const struct record_sink *sink);

    /* The binary of an mmap record that names a file. It lasts at least until the next call. */
    struct binary *(*find_binary)(struct machine *machine, const struct record *record);

    /* The thread of a sample. Records that the source has missed may first be delivered to sink. */
    struct thread *(*find_thread)(struct machine *machine, struct process_table *table,
                                  const struct record *record, uint32_t tid, const struct record_sink *sink);

    /* Appends a sample's kernel and native frames, if it has any. Returns why they stop short, if they do. */
    enum problem (*add_frames)(struct machine *machine, struct unwinder *unwinder, struct process *process,
                               const struct record *record, frame_vector *frames);

    /* Both may be NULL. One lets go of unused files, and the other catches up on what went unreported. */
    void (*sweep)(struct machine *machine, int64_t now);
    void (*take_census)(struct machine *machine, struct process_table *table, int64_t now);

    struct runtime_options runtimes;
};
