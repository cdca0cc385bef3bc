/* What a sealed segment's samples add up to: for each event, and for each process name in each slot of time.
 * It lets a query count a whole segment, or draw it, without reading its tables or its samples.
 * schema/segment.sql specifies the bytes. */
#pragma once

#include "segment/segment.h"

/* The weight of some samples of one process name, at or within a slot from a wall time. */
struct activity {
    int64_t time;
    const char *process_name; /* printable, and valid only during the visit */
    double weight;
    int64_t duration; /* of a wait, which ends at time; else 0 */
};

typedef void (*activity_visitor)(void *context, const struct activity *activity);

struct event_summary {
    struct event_row row;
    uint64_t samples, weight;
    int64_t first_time, last_time; /* wall */
};

struct summary {
    int64_t slot;
    VECTOR(struct event_summary) events; /* by id - 1 */
    VECTOR(const char *) names;
    struct buffer bytes; /* which the text above points into */
    size_t cells;        /* where those begin in bytes */
};

/* Slots are from a short list of durations, each a multiple of those before it, and begin at multiples of
 * their duration on the wall clock. This gives the longest that is at most duration, or the shortest. */
int64_t summary_slot_within(int64_t duration);

/* Of a whole segment. Leaves ret empty if it has a sample that does not add up, or a damaged block. */
void summary_pack(const struct segment *segment, struct buffer *ret);

/* False if it is damaged. Free ret either way. */
bool summary_unpack(const struct buffer *packed, struct summary *ret);
void summary_free(struct summary *summary);

void summary_visit(const struct summary *summary, int64_t event_id, activity_visitor visit, void *context);
