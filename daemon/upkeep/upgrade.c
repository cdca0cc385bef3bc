#include "upkeep/upgrade.h"

#include "base/clock.h"
#include "base/log.h"
#include "segment/folder.h"

#define TURN SECOND
#define RETRY_INTERVAL HOUR

static int upgrade_segment(const char *stem, struct error *error)
{
    CLEANUP(segment_free) struct segment segment = {0};
    int lock = segment_lock(stem);

    if (lock < 0)
        return error_set(error, lock, "cannot lock %s: %s", stem, strerror(-lock));

    int r = segment_load(stem, &WHOLE_SEGMENT, &segment, error);
    if (r == 0 && segment.info.version < SEGMENT_FORMAT_VERSION)
        r = segment_save(stem, SUFFIX_SEALED, &segment, error);
    segment_unlock(stem, &lock);
    return r;
}

int64_t upgrade_some_segments(struct catalog *catalog)
{
    CLEANUP(segment_list_free) segment_list segments = {0};
    int64_t end = clock_monotonic() + TURN, wait = INT64_MAX;
    struct error error;

    if (catalog_list(catalog, &segments, &error) < 0)
        return RETRY_INTERVAL;
    VECTOR_FOREACH(entry, &segments) {
        if (!entry->sealed || !segment_is_daemon_data(entry) || entry->info.version == SEGMENT_FORMAT_VERSION)
            continue;

        int r = upgrade_segment(entry->stem, &error);
        if (r == 0 && clock_monotonic() >= end)
            return 0;
        if (r == 0 || r == -ENOENT)
            continue;
        wait = RETRY_INTERVAL;

        /* The fault is in this one segment, so the others still have their turn. */
        if (r == -EBADMSG || r == -EWOULDBLOCK)
            continue;
        log_warning("%s; old segments keep their format for now, and are read as they are", error.message);
        break;
    }
    return wait;
}
