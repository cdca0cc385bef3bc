#include "ingest/naming.h"

#include "base/clock.h"
#include "base/worker.h"
#include "ingest/namer.h"
#include "ingest/recovery.h"

#define TRIM_INTERVAL (5 * SECOND)
#define MAX_WAITING_BYTES (16 * MIB)

struct naming {
    struct worker *worker;
    struct writer *writer;
    struct keeper *keeper;
    const char *folder;
    struct symbolizer *symbolizer; /* only through symbolizer_of() */
    int64_t last_trim;             /* the caller's */
    atomic_bool has_open_symbols;
    _Atomic size_t waiting_bytes;
};

struct naming_task {
    struct naming *naming;
    struct open_segment *file; /* the writer's; it is only passed on */
    struct namer *namer;
    atomic_bool is_full;
};

struct batch {
    struct naming_task *task;
    struct naming_requests requests;
};

static struct symbolizer *symbolizer_of(const struct naming *naming)
{
    assert(worker_is_current(naming->worker));
    return naming->symbolizer;
}

struct naming *naming_create(const struct symbolizer_options *options, struct writer *writer,
                             struct keeper *keeper)
{
    struct naming *naming = NEW(struct naming);

    naming->worker = worker_create("perfconv-namer");
    naming->writer = writer;
    naming->keeper = keeper;
    naming->symbolizer = symbolizer_create(options);
    return naming;
}

void naming_destroy(struct naming *naming)
{
    if (!naming)
        return;
    worker_destroy(naming->worker);
    symbolizer_destroy(naming->symbolizer);
    free(naming);
}

static void recover(void *argument)
{
    const struct naming *naming = argument;

    recovery_name_folder(naming->folder, symbolizer_of(naming));
    keeper_wake(naming->keeper, 0);
}

void naming_recover(struct naming *naming, const char *folder)
{
    naming->folder = folder;
    worker_submit(naming->worker, recover, naming);
}

static void trim_symbols(void *argument)
{
    struct naming *naming = argument;

    naming->has_open_symbols = symbolizer_trim(symbolizer_of(naming));
}

void naming_tick(struct naming *naming, int64_t now)
{
    if (naming->has_open_symbols && now - naming->last_trim >= TRIM_INTERVAL) {
        naming->last_trim = now;
        worker_submit(naming->worker, trim_symbols, naming);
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
    struct segment rows = {0};

    namer_name(task->namer, symbolizer_of(naming), &batch->requests, &rows);
    naming_requests_free(&batch->requests);
    naming->waiting_bytes -= size;
    task->is_full = namer_memory(task->namer) >= NAMER_MEMORY;
    writer_commit(naming->writer, task->file, &rows);
    trim_symbols(naming);
}

void naming_request(struct naming_task *task, struct naming_requests *requests)
{
    struct batch batch = {task, *requests};

    *requests = (struct naming_requests){0};
    task->naming->waiting_bytes += requests_size(&batch.requests);
    worker_submit(task->naming->worker, name_batch, xmemdup(&batch, sizeof(batch)));
}

bool naming_is_full(const struct naming_task *task)
{
    return task->is_full;
}

static void end_task(void *argument)
{
    AUTO_FREE struct naming_task *task = argument;

    namer_destroy(task->namer);
    writer_finish(task->naming->writer, task->file);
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

bool naming_wait(struct naming *naming, int64_t timeout)
{
    return worker_wait(naming->worker, timeout);
}
