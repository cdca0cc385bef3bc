/* Turns samples of CPU time into the spans in which a capability runs a thread. ThreadScope opens on
 * those spans, and hides the samples themselves until asked. */
#pragma once

#include "base/buffer.h"

/* One capability's span that is not yet written. Zeroed, it has none. */
struct ghc_activity {
    uint32_t capability, tid;
    int64_t start, end;
};

/* Before its first span. */
void ghc_activity_create_thread(const struct ghc_activity *activity, uint32_t tid, struct buffer *buffer);

/* The thread ran for the duration that ends at time. */
void ghc_activity_add(struct ghc_activity *activity, uint32_t tid, int64_t time, uint64_t duration,
                      struct buffer *buffer);
void ghc_activity_flush(struct ghc_activity *activity, struct buffer *buffer);
