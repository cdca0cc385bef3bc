/* With `--call-graph fp,defer`, the kernel walks a thread's user stack only as the thread goes back to user
 * space. Its samples until then have a cookie in place of that chain, which follows in a record of its own.
 * This joins the two. To keep the order of time, a sample that waits for its chain holds back all later
 * records. */
#pragma once

#include "import/perf_data/perf_events.h"
#include "import/perf_data/rounds.h"

/* Start with the first field. */
struct deferred {
    struct perf_events *events;
    struct waiting_record *first, *last;
    size_t memory;
    struct hash_map chains; /* the waiting records that are chains, by cookie and thread */
    u64_vector addresses;
    uint64_t damaged_offset; /* of the record that made a call fail */
};

void deferred_free(struct deferred *deferred);

/* Takes the kernel's records in order, and passes them on to events. False if one is malformed. */
bool deferred_add(struct deferred *deferred, struct round_record record, struct reader bytes);

/* After the last record. A sample whose chain never came is marked as cut. */
bool deferred_finish(struct deferred *deferred);
