/* Keeps a daemon's segments within their limits: deletes those that are too old, and when they are too large,
 * thins old ones before it deletes any. It leaves alone runs, files that it did not name, and segments that
 * are damaged or of a later format.
 *
 * Ages are told by the steady clock, which is the wall clock without its steps. */
#pragma once

#include <stdatomic.h>

#include "segment/catalog.h"
#include "upkeep/store_limits.h"

struct retention_request {
    struct store_limits limits;
    uint64_t cache_bytes, sums_bytes; /* of the limit, that debug files and sums have */
    int64_t now;                      /* steady */
    const atomic_bool *cancelled;
};

/* Returns the steady time at which there will next be something to do, unless segments are added. Appends
 * the stems of the segments that it expects to thin or delete next. */
int64_t retention_enforce(struct catalog *catalog, const struct retention_request *request,
                          string_vector *next_to_change);

/* What to add to monotonic time, so that the steady clock goes on from the newest of these segments. */
int64_t retention_steady_offset(const segment_list *segments, int64_t now, int64_t wall_offset);
