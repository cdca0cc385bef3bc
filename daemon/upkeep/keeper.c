#include "upkeep/keeper.h"

#include <unistd.h>

#include "base/worker.h"
#include "segment/folder.h"
#include "segment/suspects.h"
#include "symbols/debug_cache.h"
#include "upkeep/retention.h"
#include "upkeep/sealer.h"
#include "upkeep/sums/summer.h"
#include "upkeep/upgrade.h"
#include "upkeep/verify.h"

/* A suspect that cannot be set aside is reported again by every pass. */
#define SUSPECT_INTERVAL MINUTE

struct keeper {
    enum keeper_duty duty;
    struct worker *worker;
    struct catalog *catalog;
    const char *debug_cache;
    bool downloads;

    _Atomic uint64_t max_size;
    _Atomic int64_t max_age;
    _Atomic int64_t now, next_due, next_examination; /* steady */
    _Atomic uint64_t unsealed_bytes, ended_bytes;
    atomic_bool woken, stopping, is_busy;
};

static struct store_limits limits_of(const struct keeper *keeper)
{
    return (struct store_limits){keeper->max_size, keeper->max_age};
}

/* The reader may have met a passing fault, so the segment is read again. Returns whether it was moved. */
static bool examine(const char *stem)
{
    CLEANUP(string_vector_free) string_vector problems = {0};
    AUTO_FREE char *path = segment_path(stem, SUFFIX_SEALED);
    int lock = segment_lock(stem);

    if (lock >= 0 && access(path, F_OK) == 0 && segment_verify(stem, &problems) == -EBADMSG)
        sealer_set_aside(stem, SUFFIX_SEALED, problems.items[0]);
    segment_unlock(stem, &lock);
    return access(path, F_OK) < 0;
}

static void examine_suspects(struct keeper *keeper)
{
    CLEANUP(string_vector_free) string_vector stems = suspects_take();

    VECTOR_FOREACH(stem, &stems)
        if (!examine(*stem))
            keeper->next_examination = keeper->now + SUSPECT_INTERVAL;

    /* Reading them again has made them suspect again. */
    string_vector_free(&stems);
    stems = suspects_take();
}

/* Returns when it is next due. */
static int64_t enforce_limits(struct keeper *keeper, string_vector *next_to_change)
{
    struct retention_request request = {limits_of(keeper), .now = keeper->now,
                                        .cancelled = &keeper->stopping};
    uint64_t cache_size = store_debug_cache_size(&request.limits);

    if (keeper->debug_cache)
        request.cache_bytes = debug_cache_trim(keeper->debug_cache, cache_size);
    if (keeper->downloads)
        request.cache_bytes = cache_size;
    request.sums_bytes = summer_tidy(keeper->catalog, &request.limits);

    int64_t due = retention_enforce(keeper->catalog, &request, next_to_change);
    examine_suspects(keeper);
    return due;
}

/* Upgrading a segment would put its sums out of date, so those wait for it. */
static void tend_daemon_data(struct keeper *keeper)
{
    CLEANUP(string_vector_free) string_vector next_to_change = {0};
    struct store_limits limits = limits_of(keeper);
    int64_t due = INT64_MAX, wait = INT64_MAX;

    if (limits.max_size > 0) {
        due = enforce_limits(keeper, &next_to_change);
        wait = keeper->stopping ? INT64_MAX : upgrade_some_segments(keeper->catalog);
    }
    summer_tidy(keeper->catalog, &limits);
    if (wait > 0 && !keeper->stopping) {
        int64_t for_sums = summer_add(keeper->catalog, &limits, &next_to_change, &keeper->stopping);

        wait = MIN(wait, for_sums);
    }
    keeper->is_busy = wait == 0;
    keeper->next_due = wait == INT64_MAX ? due : MIN(due, keeper->now + wait);
}

static void keep(void *argument)
{
    struct keeper *keeper = argument;

    assert(worker_is_current(keeper->worker));
    keeper->woken = false;
    if (keeper->duty == KEEP_NOTHING)
        return;

    uint64_t ended = atomic_exchange(&keeper->ended_bytes, 0);
    sealer_seal_folder(catalog_path(keeper->catalog));
    if (keeper->duty == KEEP_ALL)
        tend_daemon_data(keeper);
    catalog_save_index(keeper->catalog);
    keeper->unsealed_bytes -= ended;
}

struct keeper *keeper_create(struct catalog *catalog, enum keeper_duty duty, const char *debug_cache,
                             bool downloads)
{
    struct keeper *keeper = NEW(struct keeper);

    keeper->worker = worker_create("perfconv-keeper");
    keeper->catalog = catalog;
    keeper->duty = duty;
    keeper->debug_cache = debug_cache;
    keeper->downloads = downloads;
    keeper->next_due = INT64_MAX;
    keeper->next_examination = INT64_MIN;
    return keeper;
}

void keeper_destroy(struct keeper *keeper)
{
    if (!keeper)
        return;
    keeper->stopping = true;
    worker_destroy(keeper->worker);
    catalog_close(keeper->catalog);
    free(keeper);
}

void keeper_set_limits(struct keeper *keeper, const struct store_limits *limits)
{
    keeper->max_age = limits->max_age;
    keeper->max_size = limits->max_size;
    debug_cache_set_budget(store_debug_cache_size(limits));
}

void keeper_tick(struct keeper *keeper, int64_t now)
{
    keeper->now = now;
    if (keeper->max_size > 0 && worker_backlog(keeper->worker) == 0 &&
        (now >= keeper->next_due || (now >= keeper->next_examination && suspects_are_waiting())))
        keeper_wake(keeper, 0);
}

void keeper_expect(struct keeper *keeper, uint64_t bytes)
{
    keeper->unsealed_bytes += bytes;
}

void keeper_wake(struct keeper *keeper, uint64_t bytes)
{
    keeper->ended_bytes += bytes;
    if (!atomic_exchange(&keeper->woken, true))
        worker_submit(keeper->worker, keep, keeper);
}

bool keeper_is_behind(struct keeper *keeper)
{
    struct store_limits limits = limits_of(keeper);

    return limits.max_size > 0 && keeper->unsealed_bytes >= store_unsealed_size(&limits);
}

void keeper_wait(struct keeper *keeper)
{
    worker_wait(keeper->worker, INT64_MAX);
}

void keeper_catch_up(struct keeper *keeper)
{
    for (keeper_wait(keeper); keeper->is_busy; keeper_wait(keeper))
        keeper_wake(keeper, 0);
}
