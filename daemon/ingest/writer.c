#include "ingest/writer.h"

#include <stdatomic.h>

#include "base/log.h"
#include "base/worker.h"
#include "host/watchdog.h"

/* Attempts come as often as commits. A full disk gets any number, since another file would do no better. */
#define MAX_ATTEMPTS 60

struct commit {
    struct writer *writer;
    struct open_segment *file;
    struct segment rows;
    bool finishes; /* and has no rows */
    unsigned attempts;
};

struct writer {
    struct worker *worker;
    struct keeper *keeper;
    VECTOR(struct commit *) queue; /* the worker's alone, as are the files in it */
    atomic_bool blocked, stopping;
    _Atomic uint64_t unstored_losses;

    pthread_mutex_t lock; /* for the rest */
    struct commit *held;
    struct sample_totals totals;
    bool failing;
    struct error failure;
};

static void note_outcome(struct writer *writer, const struct error *failure)
{
    if (failure && !writer->failing)
        log_error("%s; samples are lost until the store can be written again", failure->message);
    else if (!failure && writer->failing)
        log_info("the store can be written again");

    pthread_mutex_lock(&writer->lock);
    writer->failing = failure;
    if (failure)
        writer->failure = *failure;
    pthread_mutex_unlock(&writer->lock);
}

static void change_unstored_losses(struct writer *writer, int64_t change)
{
    pthread_mutex_lock(&writer->lock);
    writer->unstored_losses += (uint64_t)change;
    watchdog_note_losses(writer->unstored_losses);
    pthread_mutex_unlock(&writer->lock);
}

static void add_to_totals(struct writer *writer, const struct segment *rows, uint64_t samples)
{
    pthread_mutex_lock(&writer->lock);
    writer->totals.stored += samples;
    VECTOR_FOREACH(row, &rows->problems)
        writer->totals.problems[problem_from_name(row->name)] += (uint64_t)row->count;
    pthread_mutex_unlock(&writer->lock);
}

static int write_rows(struct writer *writer, struct commit *commit)
{
    uint64_t losses = writer->unstored_losses, size = open_segment_size(commit->file);
    uint64_t samples = open_segment_samples(commit->file);
    size_t problem_count = commit->rows.problems.count;
    struct error error;

    if (losses > 0)
        vector_push(&commit->rows.problems,
                    (struct problem_row){problem_describe(PROBLEM_STORE_FAILED)->name, "", (int64_t)losses});

    int r = open_segment_commit(commit->file, &commit->rows, &error);
    commit->rows.problems.count = problem_count;
    if (r == 0) {
        change_unstored_losses(writer, -(int64_t)losses);
        add_to_totals(writer, &commit->rows, open_segment_samples(commit->file) - samples);
    }
    keeper_expect(writer->keeper, open_segment_size(commit->file) - size);
    note_outcome(writer, r < 0 ? &error : NULL);
    return r;
}

static bool is_worth_retrying(const struct writer *writer, struct commit *commit, int result)
{
    return !writer->stopping && result != -EBADMSG &&
           (result == -ENOSPC || result == -EDQUOT || ++commit->attempts < MAX_ATTEMPTS);
}

/* Returns false if it is to be tried again. */
static bool carry_out(struct writer *writer, struct commit *commit)
{
    if (commit->finishes) {
        uint64_t size = open_segment_size(commit->file);

        open_segment_destroy(commit->file);
        keeper_wake(writer->keeper, size);
        return true;
    }

    int r = open_segment_is_abandoned(commit->file) ? -EBADMSG : write_rows(writer, commit);
    if (r < 0 && is_worth_retrying(writer, commit, r))
        return false;
    if (r < 0)
        writer_count_losses(writer, open_segment_abandon(commit->file, &commit->rows));
    return true;
}

static void work_through_queue(void *argument)
{
    struct writer *writer = argument;
    size_t done = 0;

    assert(worker_is_current(writer->worker));
    for (; done < writer->queue.count && carry_out(writer, writer->queue.items[done]); done++) {
        segment_free(&writer->queue.items[done]->rows);
        free(writer->queue.items[done]);
    }
    for (size_t i = done; i < writer->queue.count; i++)
        writer->queue.items[i - done] = writer->queue.items[i];
    writer->queue.count -= done;
    writer->blocked = writer->queue.count > 0;
}

static void enqueue(void *argument)
{
    struct commit *commit = argument;
    struct writer *writer = commit->writer;

    assert(worker_is_current(writer->worker));
    vector_push(&writer->queue, commit);
    if (!writer->blocked)
        work_through_queue(writer);
}

struct writer *writer_create(struct keeper *keeper)
{
    struct writer *writer = NEW(struct writer);

    writer->worker = worker_create("perfconv-writer");
    writer->keeper = keeper;
    writer->unstored_losses = watchdog_losses();
    pthread_mutex_init(&writer->lock, NULL);
    return writer;
}

uint64_t writer_destroy(struct writer *writer)
{
    if (!writer)
        return 0;
    writer->stopping = true;
    writer_retry(writer);
    worker_destroy(writer->worker);

    uint64_t lost = writer->unstored_losses;
    vector_free(&writer->queue);
    free(writer);
    return lost;
}

/* Only names come without an info, and those have nothing but blocks and problems. */
static bool joins_held(struct writer *writer, struct commit *commit)
{
    struct segment *rows = &commit->rows;

    if (!writer->held || writer->held->file != commit->file || commit->finishes || rows->info.id != 0)
        return false;

    struct segment *held = &writer->held->rows;
    vector_splice(&held->blocks, held->blocks.count, 0, rows->blocks.items, rows->blocks.count);
    rows->blocks.count = 0;
    VECTOR_FOREACH(row, &rows->problems)
        vector_push(&held->problems,
                    (struct problem_row){row->name, segment_text(held, row->subject), row->count});
    segment_free(rows);
    return true;
}

/* Passes on what is held, and then commit, which may be NULL; or holds that. */
static void submit(struct writer *writer, struct commit *commit, bool holds)
{
    pthread_mutex_lock(&writer->lock);
    if (commit && joins_held(writer, commit))
        commit = NULL;
    if (writer->held)
        worker_submit(writer->worker, enqueue, TAKE(writer->held));
    if (commit && holds)
        writer->held = xmemdup(commit, sizeof(*commit));
    else if (commit)
        worker_submit(writer->worker, enqueue, xmemdup(commit, sizeof(*commit)));
    pthread_mutex_unlock(&writer->lock);
}

void writer_commit(struct writer *writer, struct open_segment *file, struct segment *rows)
{
    submit(writer, &(struct commit){.writer = writer, .file = file, .rows = *rows}, false);
    *rows = (struct segment){0};
}

void writer_commit_with_next(struct writer *writer, struct open_segment *file, struct segment *rows)
{
    submit(writer, &(struct commit){.writer = writer, .file = file, .rows = *rows}, true);
    *rows = (struct segment){0};
}

void writer_stop_holding(struct writer *writer)
{
    submit(writer, NULL, false);
}

void writer_finish(struct writer *writer, struct open_segment *file)
{
    submit(writer, &(struct commit){.writer = writer, .file = file, .finishes = true}, false);
}

bool writer_is_blocked(const struct writer *writer)
{
    return writer->blocked;
}

void writer_retry(struct writer *writer)
{
    worker_submit(writer->worker, work_through_queue, writer);
}

size_t writer_backlog(struct writer *writer)
{
    return worker_backlog(writer->worker);
}

void writer_wait(struct writer *writer)
{
    writer_stop_holding(writer);
    worker_wait(writer->worker, INT64_MAX);
}

bool writer_is_working(struct writer *writer, struct error *error)
{
    pthread_mutex_lock(&writer->lock);
    bool failing = writer->failing;
    if (failing)
        *error = writer->failure;
    pthread_mutex_unlock(&writer->lock);
    return !failing;
}

void writer_count_losses(struct writer *writer, uint64_t count)
{
    change_unstored_losses(writer, (int64_t)count);
    pthread_mutex_lock(&writer->lock);
    writer->totals.problems[PROBLEM_STORE_FAILED] += count;
    pthread_mutex_unlock(&writer->lock);
}

uint64_t writer_unstored_losses(const struct writer *writer)
{
    return writer->unstored_losses;
}

struct sample_totals writer_totals(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    struct sample_totals totals = writer->totals;
    pthread_mutex_unlock(&writer->lock);
    return totals;
}
