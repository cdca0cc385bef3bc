#include "store/recorder.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/worker.h"
#include "store/catalog.h"
#include "store/namer.h"
#include "store/open_segment.h"
#include "store/sealer.h"

/* With a tick every half second, nothing waits more than a second and a half. */
#define COMMIT_INTERVAL (SECOND - 50 * MILLISECOND)
#define COMMIT_ROWS (16 * KIB)
#define TRIM_INTERVAL (5 * SECOND)

/* A segment ends at the first of these. */
#define SEGMENT_DURATION HOUR
#define SEGMENT_MEMORY (16 * MIB)
#define SEGMENT_SIZE (16 * MIB)
#define SEGMENT_ROWS (4 * MIB)

/* Commits that may wait for a worker. Beyond this, samples are shed. */
#define MAX_BACKLOG 256
#define PATIENT_BACKLOG 4

/* What the workers keep of one segment. */
struct segment_state {
    struct recorder *recorder;
    struct open_segment *file; /* the writer's */
    struct namer *namer;       /* the namer's */
    int64_t samples_stored;    /* the writer's */
};

struct commit {
    struct segment_state *segment;
    struct segment rows;
    struct naming_requests requests;
};

struct recorder {
    struct recorder_options options;
    struct worker *writer, *namer, *keeper;
    struct symbolizer *symbolizer; /* the namer's */
    atomic_bool has_open_symbols;
    _Atomic uint64_t unstored_losses;
    bool failing; /* the writer's */

    struct segment_info info; /* of the current or the next segment */
    struct interner *interner;
    struct segment_state *segment;
    int64_t now, segment_start, last_commit, last_trim;
    bool overloaded;
};

static struct commit *commit_create(struct segment_state *segment)
{
    struct commit *commit = NEW(struct commit);

    commit->segment = segment;
    return commit;
}

static uint64_t losses_in(const struct segment *rows)
{
    uint64_t count = 0;

    VECTOR_FOREACH(row, &rows->problems)
        if (problem_describe(problem_from_name(row->name))->kind == PROBLEM_KIND_LOST)
            count += (uint64_t)row->count;
    return count;
}

/* On the writer. */
static void write_commit(void *argument)
{
    AUTO_FREE struct commit *commit = argument;
    struct segment_state *segment = commit->segment;
    struct recorder *recorder = segment->recorder;
    uint64_t earlier_losses = recorder->unstored_losses, at_stake = losses_in(&commit->rows);
    struct error error;

    if (commit->rows.info.id) {
        at_stake += (uint64_t)(commit->rows.info.samples - segment->samples_stored);
        segment->samples_stored = commit->rows.info.samples;
    }
    if (earlier_losses > 0)
        segment_count_problem(&commit->rows, problem_describe(PROBLEM_STORE_FAILED)->name, "",
                              earlier_losses);

    int r = open_segment_commit(segment->file, &commit->rows, &error);
    recorder->unstored_losses = r < 0 ? earlier_losses + at_stake : 0;
    if (r < 0 && r != -ECANCELED && !recorder->failing)
        log_error("%s; samples are lost until the store can be written again", error.message);
    else if (r == 0 && recorder->failing)
        log_info("the store can be written again");
    if (r != -ECANCELED)
        recorder->failing = r < 0;
    segment_free(&commit->rows);
}

/* On the namer. */
static void trim_symbols(void *argument)
{
    struct recorder *recorder = argument;

    recorder->has_open_symbols = symbolizer_trim(recorder->symbolizer);
}

/* On the namer. */
static void name_locations(void *argument)
{
    struct commit *commit = argument;
    struct recorder *recorder = commit->segment->recorder;

    namer_name(commit->segment->namer, recorder->symbolizer, &commit->requests, &commit->rows);
    naming_requests_free(&commit->requests);
    worker_submit(recorder->writer, write_commit, commit);
    trim_symbols(recorder);
}

/* On the keeper. */
static void keep_folder(void *argument)
{
    const struct recorder *recorder = argument;

    sealer_seal_folder(recorder->options.folder);
}

/* On the writer. */
static void finish_writing(void *argument)
{
    AUTO_FREE struct segment_state *segment = argument;

    open_segment_destroy(segment->file);
    worker_submit(segment->recorder->keeper, keep_folder, segment->recorder);
}

/* On the namer, so that the segment's last names are ahead of its end. */
static void finish_naming(void *argument)
{
    struct segment_state *segment = argument;

    namer_destroy(segment->namer);
    worker_submit(segment->recorder->writer, finish_writing, segment);
}

void recorder_flush(struct recorder *recorder)
{
    struct naming_requests requests;
    struct segment rows;

    if (!recorder->interner || !interner_take(recorder->interner, &rows, &requests))
        return;
    recorder->last_commit = recorder->now;
    if (recorder->options.patient &&
        worker_backlog(recorder->writer) + worker_backlog(recorder->namer) > PATIENT_BACKLOG)
        recorder_settle(recorder, INT64_MAX);

    struct commit *samples = commit_create(recorder->segment);
    samples->rows = rows;
    worker_submit(recorder->writer, write_commit, samples);
    if (requests.list.count > 0) {
        struct commit *names = commit_create(recorder->segment);

        names->requests = requests;
        worker_submit(recorder->namer, name_locations, names);
    }
}

static void begin_segment(struct recorder *recorder, int64_t time)
{
    struct segment_state *segment = NEW(struct segment_state);

    recorder->info.sequence++;
    recorder->interner = interner_create(&recorder->info);
    recorder->segment = segment;
    recorder->segment_start = time;
    segment->recorder = recorder;
    segment->namer = namer_create();
    segment->file = open_segment_create(recorder->options.folder, recorder->options.labels, &recorder->info,
                                        time + recorder->info.wall_offset);
}

static void end_segment(struct recorder *recorder)
{
    if (!recorder->segment)
        return;
    recorder_flush(recorder);
    interner_destroy(TAKE(recorder->interner));
    worker_submit(recorder->namer, finish_naming, TAKE(recorder->segment));
}

static struct interner *current_interner(struct recorder *recorder)
{
    if (!recorder->segment)
        begin_segment(recorder, recorder->now);
    return recorder->interner;
}

static void record_problem(void *context, enum problem problem, const char *subject, uint64_t count)
{
    interner_add_problem(current_interner(context), problem, subject, count);
}

static void record_trace(void *context, const struct trace *trace)
{
    struct recorder *recorder = context;
    struct trace rounded = *trace;

    recorder->now = trace->time;
    if (recorder->overloaded) {
        record_problem(recorder, PROBLEM_OVERLOAD, "", trace->count);
        return;
    }
    rounded.time -= trace->time % recorder->options.time_unit;
    interner_add_trace(current_interner(recorder), &rounded);

    struct interner_load load = interner_load(recorder->interner);
    if (load.sample_rows == 1)
        recorder->segment_start = trace->time;
    if (load.memory >= SEGMENT_MEMORY || load.sample_rows >= SEGMENT_ROWS)
        end_segment(recorder);
    else if (load.waiting_rows >= COMMIT_ROWS)
        recorder_flush(recorder);
}

static void record_clock(void *context, int64_t wall_offset)
{
    struct recorder *recorder = context;

    if (llabs(wall_offset - recorder->info.wall_offset) < MILLISECOND)
        return;
    end_segment(recorder);
    recorder->info.wall_offset = wall_offset;
}

static void record_relabel(void *context, const struct frame *frame)
{
    struct recorder *recorder = context;

    if (recorder->interner)
        interner_relabel(recorder->interner, frame);
}

struct trace_sink recorder_sink(struct recorder *recorder)
{
    return (struct trace_sink){recorder, record_trace, record_problem, record_clock, record_relabel};
}

void recorder_tick(struct recorder *recorder, int64_t now)
{
    recorder->now = now;
    if (recorder->has_open_symbols && now - recorder->last_trim >= TRIM_INTERVAL) {
        recorder->last_trim = now;
        worker_submit(recorder->namer, trim_symbols, recorder);
    }
    recorder->overloaded = !recorder->options.patient && worker_backlog(recorder->writer) >= MAX_BACKLOG;
    if (!recorder->segment || recorder->overloaded || now - recorder->last_commit < COMMIT_INTERVAL)
        return;

    const struct open_segment *file = recorder->segment->file;
    if (open_segment_has_failed(file) || open_segment_size(file) >= SEGMENT_SIZE ||
        (interner_load(recorder->interner).sample_rows > 0 &&
         now - recorder->segment_start >= SEGMENT_DURATION))
        end_segment(recorder);
    else
        recorder_flush(recorder);
}

bool recorder_settle(struct recorder *recorder, int64_t timeout)
{
    bool named = worker_wait(recorder->namer, timeout);

    worker_wait(recorder->writer, INT64_MAX);
    return named;
}

/* Numbers are taken under a lock on the folder, and are safe once the segment that bears them exists. */
static int begin_first_segment(struct recorder *recorder, struct error *error)
{
    const char *path = recorder->options.folder;
    CLEANUP(catalog_closep) struct catalog *catalog = NULL;
    CLEANUP(segment_list_free) segment_list segments = {0};
    int r = file_make_folder(path, 0700);

    if (r < 0)
        return error_set(error, r == -EINVAL ? -EIO : r, "cannot create the store %s: %s", path,
                         strerror(-r));

    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        (void)flock(folder, LOCK_EX);
    r = catalog_open(path, &catalog, error);
    if (r == 0)
        r = catalog_list(catalog, &segments, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(segment, &segments) {
        recorder->info.sequence = MAX(recorder->info.sequence, segment->info.sequence);
        if (recorder->options.title)
            recorder->info.run = MAX(recorder->info.run, segment->info.run + 1);
    }
    begin_segment(recorder, clock_wall() - recorder->info.wall_offset);
    r = open_segment_commit(recorder->segment->file, &(struct segment){0}, error);

    /* A daemon outlasts a full disk, but a store that it may not write is a mistake to report. */
    if (r < 0 && !recorder->options.title && (r == -ENOSPC || r == -EDQUOT || r == -EIO)) {
        log_error("%s; samples are lost until the store can be written again", error->message);
        recorder->failing = true;
        end_segment(recorder);
        return 0;
    }
    return r;
}

int recorder_create(const struct recorder_options *options, struct recorder **ret, struct error *error)
{
    struct recorder *recorder = NEW(struct recorder);

    recorder->options = *options;
    recorder->info = (struct segment_info){
        .id = 1,
        .run = options->title ? 1 : 0,
        .title = options->title ? options->title : "",
        .host = options->host,
        .wall_offset = options->wall_offset,
        .has_wall_clock = options->has_wall_clock,
        .has_times = options->has_times,
    };
    recorder->symbolizer = symbolizer_create(&options->symbols);
    recorder->writer = worker_create("perfconv-writer");
    recorder->namer = worker_create("perfconv-namer");
    recorder->keeper = worker_create("perfconv-keeper");

    int r = begin_first_segment(recorder, error);
    if (r < 0) {
        recorder_destroy(recorder);
        return r;
    }
    worker_submit(recorder->keeper, keep_folder, recorder);
    *ret = recorder;
    return 0;
}

uint64_t recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return 0;
    end_segment(recorder);
    worker_destroy(recorder->namer);
    worker_destroy(recorder->writer);
    worker_destroy(recorder->keeper);
    symbolizer_destroy(recorder->symbolizer);

    uint64_t lost = recorder->unstored_losses;
    free(recorder);
    return lost;
}

uint32_t recorder_run(const struct recorder *recorder)
{
    return (uint32_t)recorder->info.run;
}

uint64_t recorder_unstored_losses(const struct recorder *recorder)
{
    return recorder->unstored_losses;
}
