/* Tells a destination when each segment was sampling, and what it lost. A report covers its segment from the
 * start, and replaces the one before. One is sent after the first samples, after losses and at the end, and
 * in between only now and then, because a server pays for each insert.
 *
 * A report never reaches further than the samples that have arrived, or their absence would look like idling.
 * Failing to report holds up no samples, and is made up for later. */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"
#include "segment/catalog.h"

/* The time between two reports of an open segment that has no new samples. */
static inline int64_t coverage_idle_interval(int64_t window)
{
    return MIN(30 * window, HOUR);
}

/* A host that has been silent for longer has stopped, or cannot reach the server. */
static inline int64_t coverage_longest_silence(int64_t window)
{
    return coverage_idle_interval(window) + 2 * window + MINUTE;
}

struct coverage_report {
    const struct segment_entry *segment;
    uint64_t origin; /* of its batches; 0 if it has no samples */
    int64_t until;   /* wall */
    int64_t window;
    int64_t reported; /* wall: the server has heard of all up to this; set by the outbox */
};

typedef VECTOR(struct coverage_report) coverage_reports;

/* Returns 0 once the reports have arrived. */
typedef int (*coverage_sender)(void *context, const coverage_reports *reports, const atomic_bool *cancelled,
                               struct error *error);

struct coverage_outbox;

/* path is that of its own file of marks. */
int coverage_outbox_create(const char *path, coverage_sender send, void *context,
                           const atomic_bool *cancelled, struct coverage_outbox **ret, struct error *error);
void coverage_outbox_destroy(struct coverage_outbox *outbox);

/* Sends those of the reports that are due. present is the whole store. After a failure, calls fail in the
 * same way for a while, without trying. */
int coverage_outbox_offer(struct coverage_outbox *outbox, const coverage_reports *reports,
                          const segment_list *present, struct error *error);
