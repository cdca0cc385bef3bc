#include "symbols/downloads.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/hash_map.h"
#include "base/vector.h"
#include "base/worker.h"
#include "symbols/debug_cache.h"
#include "symbols/debug_server.h"

/* After this long, a file that is not in the cache is asked for again. */
#define RETRY_INTERVAL (5 * MINUTE)
#define NOT_ENDED UINT64_MAX

struct downloads {
    const char *urls, *cache;
    void (*ended)(void *context);
    void *context;
    struct worker *worker;
    _Atomic int64_t busy_since;

    pthread_mutex_t lock;
    struct hash_map end_times; /* by the hash of a build ID */
};

struct download {
    struct downloads *downloads;
    size_t size;
    uint8_t build_id[];
};

struct downloads *downloads_create(const char *urls, const char *cache, void (*ended)(void *context),
                                   void *context)
{
    struct downloads *downloads = NEW(struct downloads);

    *downloads = (struct downloads){
        urls, cache, ended, context, worker_create("perfconv-fetch"), .lock = PTHREAD_MUTEX_INITIALIZER};
    return downloads;
}

void downloads_destroy(struct downloads *downloads)
{
    if (!downloads)
        return;
    worker_destroy(downloads->worker);
    hash_map_free(&downloads->end_times);
    free(downloads);
}

static bool has_expired(const struct hash_entry *entry, int64_t now)
{
    return entry->number != NOT_ENDED && now - (int64_t)entry->number >= RETRY_INTERVAL;
}

static void forget_expired(struct downloads *downloads, int64_t now)
{
    CLEANUP(u64_vector_free) u64_vector expired = {0};

    HASH_MAP_FOREACH(entry, &downloads->end_times)
        if (has_expired(entry, now))
            vector_push(&expired, entry->key);
    VECTOR_FOREACH(key, &expired)
        hash_map_remove(&downloads->end_times, *key);
}

/* On the worker. */
static void fetch(void *argument)
{
    AUTO_FREE struct download *download = argument;
    struct downloads *downloads = download->downloads;
    int fd = debug_server_fetch(downloads->urls, downloads->cache, download->build_id, download->size);
    int64_t now = clock_monotonic();

    closep(&fd); /* it is in the cache */
    pthread_mutex_lock(&downloads->lock);
    forget_expired(downloads, now);
    hash_map_put(&downloads->end_times, hash_bytes(download->build_id, download->size, 0))->number =
        (uint64_t)now;
    pthread_mutex_unlock(&downloads->lock);
    downloads->ended(downloads->context);
}

static void begin(struct downloads *downloads, struct reader build_id)
{
    struct download *download = xmalloc(sizeof(*download) + build_id.size);

    *download = (struct download){downloads, build_id.size};
    memcpy(download->build_id, build_id.data, build_id.size);
    if (worker_backlog(downloads->worker) == 0)
        downloads->busy_since = clock_monotonic();
    worker_submit(downloads->worker, fetch, download);
}

static int open_file(void *context, struct reader build_id)
{
    struct downloads *downloads = context;
    uint64_t key = hash_bytes(build_id.data, build_id.size, 0);

    pthread_mutex_lock(&downloads->lock);
    int fd = debug_cache_open(downloads->cache, build_id.data, build_id.size, CACHED_DEBUG_FILE);
    const struct hash_entry *entry = hash_map_find(&downloads->end_times, key);

    if (fd < 0 && (!entry || has_expired(entry, clock_monotonic()))) {
        hash_map_put(&downloads->end_times, key)->number = NOT_ENDED;
        begin(downloads, build_id);
        fd = -EINPROGRESS;
    } else if (fd < 0 && entry->number == NOT_ENDED) {
        fd = -EINPROGRESS;
    }
    pthread_mutex_unlock(&downloads->lock);
    return fd;
}

struct debug_source downloads_source(struct downloads *downloads)
{
    return (struct debug_source){open_file, downloads};
}

bool downloads_wait(struct downloads *downloads, int64_t patience)
{
    int64_t spent = patience == INT64_MAX ? 0 : clock_monotonic() - downloads->busy_since;

    return worker_wait(downloads->worker, MAX(patience - spent, 0));
}
