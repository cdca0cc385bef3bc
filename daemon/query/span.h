/* Stretches of wall time: those of segments, and the one that a selection means when it does not say. */
#pragma once

#include "base/clock.h"
#include "query/selection.h"
#include "segment/catalog.h"

#define DEFAULT_SPAN (15 * MINUTE)

/* Without since, run or all, sets run to the last one of a recorded store, or else since to a quarter of
 * an hour before until or the newest sample. A live daemon means its own samples, whatever runs its store
 * has, and counts back from now if it has any that are so new. */
void span_settle(const segment_list *segments, bool live, struct selection *selection);

/* Whether the selection takes the segment's run, or its lack of one. */
bool span_takes_run(const struct selection *selection, const struct segment_entry *segment);

/* Whether the segment can be read, and has samples in the selection's run and times. */
bool span_includes(const struct selection *selection, const struct segment_entry *segment);

bool span_takes_all_times(const struct selection *selection, const struct segment_entry *segment);

/* Whether the selection takes every sample of a segment that it includes, or else all of some events. */
bool span_takes_whole(const struct selection *selection, const struct segment_entry *segment);

/* Wall times; until is exclusive. */
struct span {
    int64_t since, until;
};

typedef VECTOR(struct span) span_vector;

/* Empty, and changes nothing that it is joined with. */
#define NO_SPAN ((struct span){INT64_MAX, INT64_MIN})

/* 0 if it is empty, and at most INT64_MAX. */
int64_t span_length(struct span span);
struct span span_intersect(struct span a, struct span b);
struct span span_join(struct span a, struct span b); /* with the time between them */

/* From a segment's first sample to its last; and the time that it says it was sampling. Either can be empty.
 */
struct span span_sampled(const struct segment_entry *segment);
struct span span_covered(const struct segment_entry *segment);

/* Whether the segments' times are of one boot, without a step of the clock between them. */
bool span_have_one_clock(const struct segment_entry *a, const struct segment_entry *b);
bool span_is_one_clock(int64_t wall_offset, int64_t other);

/* All the time that one segment knows of, or all segments that belong to no run, cut to the selection. */
struct span span_of_segment(const struct selection *selection, const struct segment_entry *segment);
struct span span_of_daemons(const struct selection *selection, const segment_list *segments);
