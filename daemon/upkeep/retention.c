#include "upkeep/retention.h"

#include <unistd.h>

#include "base/log.h"
#include "segment/folder.h"
#include "upkeep/sealer.h"
#include "upkeep/thinning.h"

/* A longer pause between two lives of the daemon is more likely a wrong clock. */
#define LONGEST_PAUSE (180 * DAY)
#define RETRY_INTERVAL MINUTE

/* The bytes that each segment takes in the index and in the fleet's marks, while those are being replaced. */
#define BOOKKEEPING_SIZE 640

struct candidate {
    struct segment_entry *entry; /* its size and info follow what is done to it */
    int64_t end;                 /* steady */
    bool gone;
    bool stuck; /* it could not be thinned */
};

struct pass {
    VECTOR(struct candidate) candidates; /* oldest first */
    uint64_t bytes, budget;
    uint64_t most_final_bytes; /* of segments that are as small as they get */
    bool failed;
};

int64_t retention_steady_offset(const segment_list *segments, int64_t now, int64_t wall_offset)
{
    const struct segment_info *last = NULL;

    VECTOR_FOREACH(entry, segments)
        if (segment_is_daemon_data(entry) && entry->info.sample_rows > 0)
            last = &entry->info;
    if (!last)
        return wall_offset;

    /* Across a restart of the machine, the monotonic clock gives too short a pause, but never too long. */
    __int128_t pause = (__int128_t)now + wall_offset - last->last_time - last->wall_offset;
    if (pause < 0 || pause > LONGEST_PAUSE)
        pause = MAX(now - last->last_time, 0);

    __int128_t offset = pause + last->last_time + last->steady_offset - now;
    return offset > INT64_MIN / 2 && offset < INT64_MAX / 2 ? (int64_t)offset : wall_offset;
}

static bool is_being_written(const struct segment_entry *entry)
{
    int lock = entry->sealed ? -ENOENT : segment_lock(entry->stem);
    bool held = lock == -EWOULDBLOCK;

    segment_unlock(entry->stem, &lock);
    return held;
}

static void take_stock(struct pass *pass, const segment_list *segments,
                       const struct retention_request *request)
{
    uint64_t size = request->limits.max_size, unreadable = 0;

    VECTOR_FOREACH(entry, segments) {
        if (entry->trouble && entry->is_own)
            unreadable += entry->bytes;
        if (!segment_is_daemon_data(entry) || is_being_written(entry))
            continue;
        pass->bytes += entry->bytes;
        pass->failed |= !entry->sealed;
        vector_push(&pass->candidates, (struct candidate){.entry = entry, .stuck = !entry->sealed});
    }

    /* A segment of format 1 that only counts losses has no times, and is taken to be as old as the next. */
    int64_t end = request->now;
    for (size_t i = pass->candidates.count; i-- > 0;) {
        const struct segment_info *info = &pass->candidates.items[i].entry->info;

        if (info->sample_rows > 0)
            end = info->last_time + info->steady_offset;
        else if (info->covered_until > info->covered_since)
            end = info->covered_until + info->steady_offset;
        pass->candidates.items[i].end = end;
    }

    /* What may not be deleted must not crowd out everything else. */
    size -= MIN(size, store_working_size(&request->limits) + request->cache_bytes +
                          segments->count * BOOKKEEPING_SIZE);
    size -= MIN(unreadable, size / 2);

    /* Sums cost detail before they cost history, as long as some room for detail is left. */
    pass->budget = size - MIN(size, request->sums_bytes);
    pass->most_final_bytes = MIN(size / 4 * 3, pass->budget / 8 * 7);
}

static void delete_segment(struct pass *pass, struct candidate *candidate)
{
    const char *stem = candidate->entry->stem;
    AUTO_FREE char *path = segment_path(stem, SUFFIX_SEALED);

    /* A full disk may have no room even for the lock, and is the worst time to refuse. */
    int lock = segment_lock(stem);
    if (lock != -EWOULDBLOCK) {
        segment_remove_open(stem);
        if (unlink(path) < 0 && errno != ENOENT) {
            log_warning("cannot delete %s: %m", path);
            pass->failed = true;
        }
    }
    pass->failed |= lock == -EWOULDBLOCK;
    segment_unlock(stem, &lock);
    pass->bytes -= candidate->entry->bytes;
    candidate->gone = true;
}

static int thin_file(struct segment_entry *entry, struct error *error)
{
    CLEANUP(segment_free) struct segment segment = {0};
    int r = segment_load(entry->stem, &WHOLE_SEGMENT, &segment, error);

    if (r < 0)
        return r;
    if (!segment_thin(&segment))
        return error_set(error, -EBADMSG, "cannot thin %s" SUFFIX_SEALED ": one of its blocks is damaged",
                         entry->stem);
    r = segment_save(entry->stem, SUFFIX_SEALED, &segment, error);
    if (r < 0)
        return r;
    entry->info.thinning = segment.info.thinning;
    entry->info.sample_rows = segment.info.sample_rows;
    entry->bytes = segment_size(entry->stem, SUFFIX_SEALED);
    return 0;
}

/* Returns false if the disk is at fault. */
static bool thin_segment(struct pass *pass, struct candidate *candidate)
{
    struct segment_entry *entry = candidate->entry;
    int lock = segment_lock(entry->stem), r = lock;
    struct error error;

    pass->bytes -= entry->bytes;
    if (lock >= 0)
        r = thin_file(entry, &error);
    else
        error_format(&error, "cannot lock %s: %s", entry->stem, strerror(-lock));
    if (r == -EBADMSG)
        sealer_set_aside(entry->stem, SUFFIX_SEALED, error.message);
    else if (r < 0)
        log_warning("%s; the segment is not thinned, so old ones may be deleted to stay below max-size",
                    error.message);
    segment_unlock(entry->stem, &lock);

    pass->bytes += entry->bytes;
    candidate->gone = r == -EBADMSG;
    candidate->stuck = r < 0;
    pass->failed |= r < 0 && r != -EBADMSG;
    return r != -ENOSPC && r != -EDQUOT;
}

/* The segments that are left, by how often they have been thinned. */
struct levels {
    struct candidate *oldest, *oldest_of[THINNING_LEVELS];
    uint64_t bytes_of[THINNING_LEVELS];
    uint64_t final_bytes; /* of those that are as small as they get, which are in no level */
};

static struct levels find_levels(const struct pass *pass)
{
    struct levels levels = {0};

    VECTOR_FOREACH(candidate, &pass->candidates) {
        const struct segment_entry *entry = candidate->entry;

        if (candidate->gone)
            continue;
        levels.oldest = levels.oldest ?: candidate;
        if (candidate->stuck || !thinning_helps(&entry->info, entry->bytes)) {
            levels.final_bytes += entry->bytes;
            continue;
        }
        size_t level = (size_t)entry->info.thinning;
        levels.oldest_of[level] = levels.oldest_of[level] ?: candidate;
        levels.bytes_of[level] += entry->bytes;
    }
    return levels;
}

/* Thins the oldest segment of the level that has most bytes. Levels thus come to have equal shares, and each
 * reaches several times further back than the one before. Once segments that are as small as they get have
 * most of the budget, the oldest goes instead. Returns false if there is nothing left to do. */
static bool make_room(struct pass *pass, bool *can_write)
{
    struct levels levels = find_levels(pass);
    size_t fullest = 0;

    for (size_t level = 1; level < THINNING_LEVELS; level++)
        if (levels.bytes_of[level] > levels.bytes_of[fullest])
            fullest = level;

    if (*can_write && levels.oldest_of[fullest] && levels.final_bytes <= pass->most_final_bytes)
        *can_write = thin_segment(pass, levels.oldest_of[fullest]);
    else if (levels.oldest)
        delete_segment(pass, levels.oldest);
    return levels.oldest;
}

static void foresee_changes(const struct pass *pass, const struct retention_request *request,
                            string_vector *stems)
{
    const struct store_limits *limits = &request->limits;
    struct levels levels = find_levels(pass);
    bool is_full = pass->bytes + 2 * store_segment_size(limits) > pass->budget;

    for (size_t level = 0; is_full && level < THINNING_LEVELS; level++)
        if (levels.oldest_of[level])
            vector_push(stems, xstrdup(levels.oldest_of[level]->entry->stem));
    if (levels.oldest &&
        ((is_full && levels.final_bytes > pass->budget / 2) ||
         levels.oldest->end <= request->now - limits->max_age + 2 * store_segment_duration(limits)))
        vector_push(stems, xstrdup(levels.oldest->entry->stem));
}

int64_t retention_enforce(struct catalog *catalog, const struct retention_request *request,
                          string_vector *next_to_change)
{
    CLEANUP(segment_list_free) segment_list segments = {0};
    int64_t max_age = request->limits.max_age, next = INT64_MAX;
    struct pass pass = {0};
    bool can_write = true;
    struct error error;

    if (catalog_list(catalog, &segments, &error) < 0) {
        log_warning("%s", error.message);
        return request->now + RETRY_INTERVAL;
    }
    take_stock(&pass, &segments, request);

    VECTOR_FOREACH(candidate, &pass.candidates)
        if (candidate->end <= request->now - max_age)
            delete_segment(&pass, candidate);
    while (pass.bytes > pass.budget && !*request->cancelled && make_room(&pass, &can_write))
        continue;

    VECTOR_FOREACH(candidate, &pass.candidates)
        if (!candidate->gone && candidate->end < next - max_age)
            next = candidate->end + max_age;
    foresee_changes(&pass, request, next_to_change);
    vector_free(&pass.candidates);
    return pass.failed ? MIN(next, request->now + RETRY_INTERVAL) : next;
}
