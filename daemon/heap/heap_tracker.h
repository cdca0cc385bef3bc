/* Turns heap records into traces. It keeps every live block, so that a free is stored with its allocation's
 * stack, and a segment can begin with what is still allocated. schema/segment.sql has the rules. */
#pragma once

#include "model/record.h"
#include "process/process_table.h"

/* What the resolver does for any process. */
struct heap_services {
    void *context;
    void (*map)(void *context, struct process *process, const struct record *mmap);

    /* At least one frame, valid until the next call. */
    const frame_vector *(*find_frames)(void *context, struct process *process, const struct record *sample,
                                       enum problem *cut);
    const struct process_table *processes;
    struct binary *unknown;
};

struct heap_tracker;

/* Copies both. */
struct heap_tracker *heap_tracker_create(const struct heap_services *services, const struct trace_sink *sink);
void heap_tracker_destroy(struct heap_tracker *tracker);

/* Takes a RECORD_HEAP. */
void heap_tracker_apply(struct heap_tracker *tracker, const struct record *record);

/* Delivers every live block as carried. The sink may call this while it is being given a trace. */
void heap_tracker_carry(struct heap_tracker *tracker, int64_t time);

/* Says that the live blocks were still there at this time, unless that was said within the interval. */
void heap_tracker_confirm_live(struct heap_tracker *tracker, int64_t now, int64_t interval);
