#include "ingest/naming.h"

#include "base/clock.h"
#include "base/worker.h"
#include "ingest/namer.h"
#include "ingest/recovery.h"
#include "symbols/downloads.h"

#define TRIM_INTERVAL (5 * SECOND)
#define SEARCH_INTERVAL (4 * SECOND) /* so each trim has one, even if the last was late */
#define MAX_WAITING_BYTES (16 * MIB)

/* Queries wait for downloads of debug files only while those have taken less than this. */
#define DOWNLOAD_PATIENCE (2 * SECOND)

struct naming {
    struct worker *worker;
    struct writer *writer;
    struct keeper *keeper;
    const char *folder;
    struct symbolizer *symbolizer; /* only through symbolizer_of() */
    int64_t last_trim;             /* the caller's */
    atomic_bool needs_ticks;
    _Atomic int64_t last_query;
    _Atomic size_t waiting_bytes;

    pthread_mutex_t lock;       /* for the next two */
    VECTOR(int64_t) jobs_since; /* the oldest sample of each job that names some, in order */
    int64_t provisional_since;

    struct downloads *downloads;              /* or NULL */
    VECTOR(struct naming_task *) provisional; /* the worker's: those whose names await downloads */
    atomic_bool has_provisional;

    VECTOR(struct naming_task *) named; /* the worker's, as is the next: those that have had a batch */
    int64_t last_search;
};

struct naming_task {
    struct naming *naming;
    struct open_segment *file; /* the writer's; it is only passed on */
    struct namer *namer;
    bool has_begun, has_ended; /* the worker's, as is the next */
    int64_t provisional_since;
    atomic_bool is_full;
};

struct batch {
    struct naming_task *task;
    struct naming_requests requests;
    int64_t since;
};

static struct symbolizer *symbolizer_of(const struct naming *naming)
{
    assert(worker_is_current(naming->worker));
    return naming->symbolizer;
}

static void submit_naming(struct naming *naming, void (*run)(void *argument), void *argument, int64_t since)
{
    pthread_mutex_lock(&naming->lock);
    vector_push(&naming->jobs_since, since);
    pthread_mutex_unlock(&naming->lock);
    worker_submit(naming->worker, run, argument);
}

/* Once the writer has the names: of so many of those jobs, and any that replace provisional ones. */
static void note_named(struct naming *naming, size_t jobs)
{
    pthread_mutex_lock(&naming->lock);
    naming->jobs_since.count -= jobs;
    for (size_t i = 0; i < naming->jobs_since.count; i++)
        naming->jobs_since.items[i] = naming->jobs_since.items[i + jobs];
    naming->provisional_since = INT64_MAX;
    VECTOR_FOREACH(task, &naming->provisional)
        naming->provisional_since = MIN(naming->provisional_since, (*task)->provisional_since);
    pthread_mutex_unlock(&naming->lock);
}

static void revise_names(void *argument);

/* On the thread that downloads. */
static void download_ended(void *context)
{
    struct naming *naming = context;

    worker_submit(naming->worker, revise_names, naming);
}

struct naming *naming_create(const struct naming_options *options, struct writer *writer,
                             struct keeper *keeper)
{
    struct naming *naming = NEW(struct naming);
    struct symbolizer_options symbols = options->symbols;

    naming->worker = worker_create("perfconv-namer");
    naming->writer = writer;
    naming->keeper = keeper;
    naming->provisional_since = INT64_MAX;
    pthread_mutex_init(&naming->lock, NULL);
    if (options->debuginfod_urls) {
        naming->downloads =
            downloads_create(options->debuginfod_urls, options->debuginfod_cache, download_ended, naming);
        symbols.source = downloads_source(naming->downloads);
    }
    symbols.cache = options->debuginfod_cache;
    naming->last_search = clock_monotonic();
    naming->symbolizer = symbolizer_create(&symbols);
    return naming;
}

void naming_destroy(struct naming *naming)
{
    if (!naming)
        return;
    for (bool more = naming->downloads; more; more = naming->has_provisional) {
        worker_wait(naming->worker, INT64_MAX);
        downloads_wait(naming->downloads, INT64_MAX);
        worker_wait(naming->worker, INT64_MAX);
    }
    worker_destroy(naming->worker);
    downloads_destroy(naming->downloads);
    vector_free(&naming->provisional);
    vector_free(&naming->named);
    vector_free(&naming->jobs_since);
    symbolizer_destroy(naming->symbolizer);
    free(naming);
}

static void recover(void *argument)
{
    struct naming *naming = argument;

    recovery_name_folder(naming->folder, symbolizer_of(naming));
    note_named(naming, 1);
    keeper_wake(naming->keeper, 0);
}

void naming_recover(struct naming *naming, const char *folder)
{
    naming->folder = folder;
    submit_naming(naming, recover, naming, INT64_MIN);
}

static void trim_symbols(void *argument)
{
    struct naming *naming = argument;

    naming->needs_ticks = symbolizer_trim(symbolizer_of(naming)) || naming->named.count > 0;
}

/* gains is NULL for the regular search, which takes only a few binaries. */
static void search_for_debug_files(struct naming *naming, struct name_gains *gains)
{
    naming->last_search = clock_monotonic();
    VECTOR_FOREACH(task, &naming->named) {
        struct segment rows = {0};

        if (gains)
            namer_search_all((*task)->namer, symbolizer_of(naming), &rows, gains);
        else
            namer_search_some((*task)->namer, symbolizer_of(naming), naming->last_query, &rows);
        if (rows.blocks.count > 0)
            writer_commit(naming->writer, (*task)->file, &rows);
    }
}

/* An import's ticks follow the clock of its recording, and may come much faster. */
static void look_after_symbols(void *argument)
{
    struct naming *naming = argument;

    if (clock_monotonic() - naming->last_search >= SEARCH_INTERVAL)
        search_for_debug_files(naming, NULL);
    trim_symbols(naming);
}

struct search {
    struct naming *naming;
    struct name_gains *gains;
};

static void search_now(void *argument)
{
    const struct search *search = argument;

    search_for_debug_files(search->naming, search->gains);
    trim_symbols(search->naming);
}

void naming_search_again(struct naming *naming, struct name_gains *gains)
{
    struct search search = {naming, gains};

    worker_submit(naming->worker, search_now, &search);
    worker_wait(naming->worker, INT64_MAX);
}

struct debug_source naming_source(struct naming *naming)
{
    return naming->downloads ? downloads_source(naming->downloads) : (struct debug_source){0};
}

void naming_note_query(struct naming *naming)
{
    naming->last_query = clock_monotonic();
}

void naming_tick(struct naming *naming, int64_t now)
{
    if (naming->needs_ticks && now - naming->last_trim >= TRIM_INTERVAL) {
        naming->last_trim = now;
        worker_submit(naming->worker, look_after_symbols, naming);
    }
}

struct naming_task *naming_begin(struct naming *naming, struct open_segment *file)
{
    struct naming_task *task = NEW(struct naming_task);

    task->naming = naming;
    task->file = file;
    task->namer = namer_create();
    return task;
}

static size_t requests_size(const struct naming_requests *requests)
{
    return requests->list.capacity * sizeof(struct naming_request) + requests->labels.size;
}

static void name_batch(void *argument)
{
    AUTO_FREE struct batch *batch = argument;
    struct naming_task *task = batch->task;
    struct naming *naming = task->naming;
    size_t size = requests_size(&batch->requests);
    bool was_provisional = namer_has_provisional(task->namer);
    struct segment rows = {0};

    if (!task->has_begun)
        vector_push(&naming->named, task);
    task->has_begun = true;
    namer_name(task->namer, symbolizer_of(naming), &batch->requests, &rows);
    if (!was_provisional && namer_has_provisional(task->namer)) {
        vector_push(&naming->provisional, task);
        naming->has_provisional = true;
    }
    task->provisional_since = was_provisional ? MIN(task->provisional_since, batch->since) : batch->since;
    naming_requests_free(&batch->requests);
    naming->waiting_bytes -= size;
    task->is_full = namer_memory(task->namer) >= NAMER_MEMORY;
    writer_commit(naming->writer, task->file, &rows);
    note_named(naming, 1);
    trim_symbols(naming);
}

void naming_request(struct naming_task *task, struct naming_requests *requests, int64_t since)
{
    struct batch batch = {task, *requests, since};

    *requests = (struct naming_requests){0};
    task->naming->waiting_bytes += requests_size(&batch.requests);
    submit_naming(task->naming, name_batch, xmemdup(&batch, sizeof(batch)), since);
}

bool naming_is_full(const struct naming_task *task)
{
    return task->is_full;
}

static void end_task(void *argument)
{
    struct naming_task *task = argument;

    task->has_ended = true;
    if (namer_has_provisional(task->namer))
        return;
    for (size_t i = 0; i < task->naming->named.count; i++)
        if (task->naming->named.items[i] == task)
            vector_splice(&task->naming->named, i, 1, NULL, 0);
    namer_destroy(task->namer);
    writer_finish(task->naming->writer, task->file);
    free(task);
}

static void revise_names(void *argument)
{
    struct naming *naming = argument;
    size_t kept = 0;

    trim_symbols(naming);
    for (size_t i = 0; i < naming->provisional.count; i++) {
        struct naming_task *task = naming->provisional.items[i];
        struct segment rows = {0};

        namer_revise(task->namer, symbolizer_of(naming), &rows);
        writer_commit(naming->writer, task->file, &rows);
        if (namer_has_provisional(task->namer))
            naming->provisional.items[kept++] = task;
        else if (task->has_ended)
            end_task(task);
    }
    naming->provisional.count = kept;
    naming->has_provisional = kept > 0;
    note_named(naming, 0);
    trim_symbols(naming);
}

void naming_end(struct naming_task *task)
{
    worker_submit(task->naming->worker, end_task, task);
}

size_t naming_backlog(struct naming *naming)
{
    return worker_backlog(naming->worker);
}

bool naming_is_behind(const struct naming *naming)
{
    return naming->waiting_bytes >= MAX_WAITING_BYTES;
}

int64_t naming_awaited_since(struct naming *naming)
{
    pthread_mutex_lock(&naming->lock);
    int64_t oldest = naming->provisional_since;
    VECTOR_FOREACH(since, &naming->jobs_since)
        oldest = MIN(oldest, *since);
    pthread_mutex_unlock(&naming->lock);
    return oldest;
}

bool naming_wait(struct naming *naming, int64_t timeout)
{
    bool in_time = worker_wait(naming->worker, timeout);

    /* A debug file may lead to a second one. */
    for (int round = 0; in_time && naming->has_provisional && round < 2; round++)
        in_time =
            downloads_wait(naming->downloads, DOWNLOAD_PATIENCE) && worker_wait(naming->worker, timeout);
    return in_time && !naming->has_provisional;
}
