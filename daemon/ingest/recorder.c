#include "ingest/recorder.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/worker.h"
#include "ingest/namer.h"
#include "ingest/recovery.h"
#include "ingest/writer.h"
#include "segment/catalog.h"
#include "segment/folder.h"
#include "upkeep/retention.h"

/* That is every third tick of half a second, even if the last was late. */
#define COMMIT_INTERVAL (1100 * MILLISECOND)
#define COMMIT_ROWS (16 * KIB)
#define TRIM_INTERVAL (5 * SECOND)

/* A segment ends at the first of these, or of those in store_limits.h. */
#define SEGMENT_MEMORY (16 * MIB)
#define SEGMENT_ROWS (4 * MIB)

/* Commits that may wait for a worker. Beyond this, samples are shed. */
#define MAX_BACKLOG 256
#define PATIENT_BACKLOG 4

/* Bytes of locations that may wait for the namer. Beyond this, new ones stay unnamed. */
#define MAX_NAMING_BACKLOG (16 * MIB)

/* What the workers keep of one segment. */
struct segment_state {
    struct recorder *recorder;
    struct open_segment *file; /* the writer's */
    struct namer *namer;       /* the namer's */
    atomic_bool has_many_names;
};

struct commit {
    struct segment_state *segment;
    struct segment rows;
    struct naming_requests requests;
};

struct recorder {
    struct recorder_options options;
    struct writer *writer;
    struct worker *namer;
    struct keeper *keeper;
    struct symbolizer *symbolizer; /* the namer's */
    atomic_bool has_open_symbols;
    _Atomic size_t naming_backlog;

    struct segment_info info; /* of the current or the next segment */
    struct interner *interner;
    struct segment_state *segment;
    int64_t now, segment_start, last_commit, last_trim;
    int64_t time_asleep;
    bool overloaded;

    int64_t last_trace;
    struct interner_load carried; /* what the segment began with */
    bool has_carried, is_carrying;
};

static struct commit *commit_create(struct segment_state *segment)
{
    struct commit *commit = NEW(struct commit);

    commit->segment = segment;
    return commit;
}

static size_t requests_size(const struct naming_requests *requests)
{
    return requests->list.capacity * sizeof(struct naming_request) + requests->labels.size;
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
    AUTO_FREE struct commit *commit = argument;
    struct recorder *recorder = commit->segment->recorder;
    size_t size = requests_size(&commit->requests);

    namer_name(commit->segment->namer, recorder->symbolizer, &commit->requests, &commit->rows);
    naming_requests_free(&commit->requests);
    recorder->naming_backlog -= size;
    commit->segment->has_many_names = namer_memory(commit->segment->namer) >= NAMER_MEMORY;
    writer_commit(recorder->writer, commit->segment->file, &commit->rows);
    trim_symbols(recorder);
}

/* On the namer. */
static void recover(void *argument)
{
    struct recorder *recorder = argument;

    recovery_name_folder(recorder->options.folder, recorder->symbolizer);
    keeper_wake(recorder->keeper, 0);
}

/* On the namer, so that the segment's last names are ahead of its end. */
static void finish_naming(void *argument)
{
    AUTO_FREE struct segment_state *segment = argument;

    namer_destroy(segment->namer);
    writer_finish(segment->recorder->writer, segment->file);
}

static void commit_rows(struct recorder *recorder)
{
    struct naming_requests requests;
    struct segment rows;

    if (!recorder->interner || !interner_take(recorder->interner, &rows, &requests))
        return;
    recorder->last_commit = recorder->now;
    if (recorder->options.patient &&
        writer_backlog(recorder->writer) + worker_backlog(recorder->namer) > PATIENT_BACKLOG)
        recorder_settle(recorder, INT64_MAX);

    if (requests.list.count > 0 && !recorder->options.patient &&
        recorder->naming_backlog >= MAX_NAMING_BACKLOG) {
        segment_count_problem(&rows, problem_describe(PROBLEM_NAMING_OVERLOAD)->name, "",
                              requests.list.count);
        naming_requests_free(&requests);
    }
    writer_commit(recorder->writer, recorder->segment->file, &rows);
    if (requests.list.count > 0) {
        struct commit *names = commit_create(recorder->segment);

        names->requests = requests;
        recorder->naming_backlog += requests_size(&requests);
        worker_submit(recorder->namer, name_locations, names);
    }
}

void recorder_flush(struct recorder *recorder)
{
    if (!writer_is_blocked(recorder->writer))
        commit_rows(recorder);
}

static void begin_segment(struct recorder *recorder, int64_t time)
{
    struct segment_state *segment = NEW(struct segment_state);

    recorder->info.sequence++;
    recorder->interner = interner_create(&recorder->info);
    recorder->segment = segment;
    recorder->has_carried = false;
    recorder->segment_start = time;
    segment->recorder = recorder;
    segment->namer = namer_create();
    segment->file = open_segment_create(recorder->options.folder, recorder->options.labels, &recorder->info,
                                        time + recorder->info.wall_offset, !recorder->options.scratch);
}

static void end_segment(struct recorder *recorder)
{
    if (!recorder->segment)
        return;
    commit_rows(recorder);
    interner_destroy(TAKE(recorder->interner));
    worker_submit(recorder->namer, finish_naming, TAKE(recorder->segment));
}

/* Ending a full segment helps only if the next would not begin nearly as full. */
static bool has_outgrown_carried(const struct recorder *recorder)
{
    struct interner_load load = interner_load(recorder->interner);

    return !recorder->is_carrying && (load.sample_rows >= 2 * recorder->carried.sample_rows ||
                                      load.memory >= recorder->carried.memory + SEGMENT_MEMORY);
}

static bool segment_is_over(const struct recorder *recorder)
{
    const struct segment_state *segment = recorder->segment;
    const struct store_limits *limits = &recorder->options.limits;
    bool is_full = segment->has_many_names || open_segment_size(segment->file) >= store_segment_size(limits);

    return open_segment_is_abandoned(segment->file) || (is_full && has_outgrown_carried(recorder)) ||
           (interner_load(recorder->interner).sample_rows > 0 &&
            recorder->now - recorder->segment_start >= store_segment_duration(limits));
}

/* Between ticks, a source that can wait could outrun the limits. */
static void keep_pace(struct recorder *recorder)
{
    if (!recorder->options.patient || recorder->options.limits.max_size == 0)
        return;
    recorder_settle(recorder, INT64_MAX);
    keeper_wait(recorder->keeper);
}

static void commit_or_end_segment(struct recorder *recorder)
{
    keep_pace(recorder);
    if (segment_is_over(recorder))
        end_segment(recorder);
    else
        recorder_flush(recorder);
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

/* Carried blocks get the time at which the segment before ended, so that no moment lies between the two. */
static void carry_blocks(struct recorder *recorder, int64_t time)
{
    struct interner *interner = current_interner(recorder);

    if (recorder->has_carried || !recorder->options.carry)
        return;
    recorder->has_carried = recorder->is_carrying = true;
    recorder->options.carry(recorder->options.carry_context, MIN(recorder->last_trace, time));
    recorder->is_carrying = false;
    recorder->carried = interner_load(interner);
    recorder->now = time;
}

static void record_trace(void *context, const struct trace *trace)
{
    struct recorder *recorder = context;
    struct trace rounded = *trace;
    uint64_t samples = trace->event->kind == EVENT_HEAP ? trace->action == SAMPLE_TAKEN : trace->count;

    recorder->now = trace->time;
    if (writer_is_blocked(recorder->writer)) {
        writer_count_losses(recorder->writer, samples);
        return;
    }

    /* Shedding a free would make a false leak. */
    if (recorder->overloaded && trace->action == SAMPLE_TAKEN) {
        record_problem(recorder, PROBLEM_OVERLOAD, "", samples);
        return;
    }
    carry_blocks(recorder, trace->time);
    recorder->last_trace = trace->time;
    rounded.time -= trace->time % recorder->options.time_unit;
    interner_add_trace(current_interner(recorder), &rounded);

    struct interner_load load = interner_load(recorder->interner);
    if (load.sample_rows == 1)
        recorder->segment_start = trace->time;
    if ((load.memory >= SEGMENT_MEMORY || load.sample_rows >= SEGMENT_ROWS) && has_outgrown_carried(recorder))
        end_segment(recorder);
    else if (load.waiting_rows >= COMMIT_ROWS && !recorder->is_carrying)
        commit_or_end_segment(recorder);
}

static void record_clock(void *context, int64_t wall_offset)
{
    struct recorder *recorder = context;

    if (llabs(wall_offset - recorder->info.wall_offset) < MILLISECOND)
        return;
    end_segment(recorder);
    recorder->info.wall_offset = wall_offset;

    /* Sleep ages the store, and a step does not. */
    int64_t time_asleep = clock_time_asleep();
    recorder->info.steady_offset += time_asleep - recorder->time_asleep;
    recorder->time_asleep = time_asleep;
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
    keeper_tick(recorder->keeper, now + recorder->info.steady_offset);

    bool writer_is_behind = !recorder->options.patient && writer_backlog(recorder->writer) >= MAX_BACKLOG;
    recorder->overloaded =
        writer_is_behind || (!recorder->options.patient && keeper_is_behind(recorder->keeper));

    /* Every query commits, so frequent ones must not keep a segment from ending. */
    bool must_end = recorder->segment && !writer_is_blocked(recorder->writer) && segment_is_over(recorder);
    if (writer_is_behind || (now - recorder->last_commit < COMMIT_INTERVAL && !must_end))
        return;
    if (writer_is_blocked(recorder->writer)) {
        recorder->last_commit = now;
        writer_retry(recorder->writer);
    } else if (recorder->segment) {
        commit_or_end_segment(recorder);
    }
}

struct store_limits recorder_limits(const struct recorder *recorder)
{
    return recorder->options.limits;
}

bool recorder_can_write(struct recorder *recorder, struct error *error)
{
    return writer_is_working(recorder->writer, error);
}

bool recorder_settle(struct recorder *recorder, int64_t timeout)
{
    bool named = worker_wait(recorder->namer, timeout);

    writer_wait(recorder->writer);
    return named;
}

static int begin_first_segment(struct recorder *recorder, struct error *error)
{
    CLEANUP(catalog_closep) struct catalog *catalog = NULL;
    CLEANUP(segment_list_free) segment_list segments = {0};
    AUTO_CLOSE int lock = folder_lock(recorder->options.folder, error);
    int r = lock < 0 ? lock : catalog_open(recorder->options.folder, &catalog, error);

    if (r == 0)
        r = catalog_list(catalog, &segments, error);
    if (r < 0)
        return r;
    segment_list_numbers(&segments, &recorder->info.sequence, &recorder->info.run);
    if (!recorder->options.title)
        recorder->info.run = 0;

    const struct symbolizer_options *symbols = &recorder->options.symbols;
    int64_t now = recorder->options.start_time ?: clock_wall() - recorder->info.wall_offset;
    recorder->info.steady_offset = retention_steady_offset(&segments, now, recorder->info.wall_offset);
    recorder->time_asleep = clock_time_asleep();
    recorder->keeper = keeper_create(TAKE(catalog), symbols->debuginfod_cache, symbols->debuginfod_urls);
    if (recorder->options.scratch)
        keeper_disable(recorder->keeper);
    recorder->writer = writer_create(recorder->keeper);
    keeper_tick(recorder->keeper, now + recorder->info.steady_offset);

    begin_segment(recorder, now);
    r = open_segment_commit(recorder->segment->file, &(struct segment){0}, error);
    if (r == 0)
        keeper_expect(recorder->keeper, open_segment_size(recorder->segment->file));

    /* A daemon outlasts a full disk, but a store that it may not write is a mistake to report. */
    if (r < 0 && !recorder->options.title && (r == -ENOSPC || r == -EDQUOT || r == -EIO)) {
        writer_commit(recorder->writer, recorder->segment->file, &(struct segment){0});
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
        .title = options->title ? options->title : "",
        .host = options->host,
        .wall_offset = options->wall_offset,
        .has_wall_clock = options->has_wall_clock,
        .has_times = options->has_times,
    };
    recorder->symbolizer = symbolizer_create(&options->symbols);
    recorder->namer = worker_create("perfconv-namer");

    int r = begin_first_segment(recorder, error);
    if (r < 0) {
        recorder_destroy(recorder);
        return r;
    }
    keeper_set_limits(recorder->keeper, &options->limits);
    worker_submit(recorder->namer, recover, recorder);
    *ret = recorder;
    return 0;
}

uint64_t recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return 0;
    end_segment(recorder);
    worker_destroy(recorder->namer);

    uint64_t lost = writer_destroy(recorder->writer);
    keeper_destroy(recorder->keeper);
    symbolizer_destroy(recorder->symbolizer);
    free(recorder);
    return lost;
}

uint32_t recorder_run(const struct recorder *recorder)
{
    return (uint32_t)recorder->info.run;
}

uint64_t recorder_unstored_losses(const struct recorder *recorder)
{
    return writer_unstored_losses(recorder->writer);
}

struct sample_totals recorder_totals(struct recorder *recorder)
{
    return writer_totals(recorder->writer);
}
