#include "export/eventlog/ghc_activity.h"

#include "export/eventlog/ghc_log.h"

enum {
    /* Only a block gives records a capability. */
    CREATION_SIZE = 24 + 14,
    SPAN_SIZE = 24 + 14 + 20,
    THREAD_YIELDED = 3,
};

void ghc_activity_create_thread(const struct ghc_activity *activity, uint32_t tid, struct buffer *buffer)
{
    GHC_ADD(buffer, GHC_BLOCK, 0, {CREATION_SIZE, 4}, {0, 8}, {activity->capability, 2});
    GHC_ADD(buffer, GHC_THREAD_CREATE, 0, {tid, 4});
}

void ghc_activity_flush(struct ghc_activity *activity, struct buffer *buffer)
{
    if (activity->end == activity->start)
        return;
    GHC_ADD(buffer, GHC_BLOCK, activity->start, {SPAN_SIZE, 4}, {(uint64_t)activity->end, 8},
            {activity->capability, 2});
    GHC_ADD(buffer, GHC_THREAD_RUN, activity->start, {activity->tid, 4});
    GHC_ADD(buffer, GHC_THREAD_STOP, activity->end, {activity->tid, 4}, {THREAD_YIELDED, 2}, {0, 4});
    activity->start = activity->end;
}

void ghc_activity_add(struct ghc_activity *activity, uint32_t tid, int64_t time, uint64_t duration,
                      struct buffer *buffer)
{
    if (time <= activity->end)
        return;

    /* The timer is never exact, so a gap below half a period is no pause. */
    uint64_t elapsed = (uint64_t)(time - activity->end);
    if (tid != activity->tid || elapsed > duration + duration / 2) {
        ghc_activity_flush(activity, buffer);
        activity->tid = tid;
        activity->start = time - (int64_t)MIN(duration, elapsed);
    }
    activity->end = time;
}
