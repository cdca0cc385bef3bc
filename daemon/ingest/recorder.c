#include "ingest/recorder.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/worker.h"
#include "ingest/naming.h"
#include "segment/catalog.h"
#include "segment/folder.h"
#include "upkeep/retention.h"

/* That is every third tick of half a second, even if the last was late. */
#define COMMIT_INTERVAL (1100 * MILLISECOND)
#define COMMIT_ROWS (16 * KIB)

/* A segment ends at the first of these, or of those in store_limits.h. */
#define SEGMENT_MEMORY (16 * MIB)
#define SEGMENT_ROWS (4 * MIB)

/* Commits that may wait for a worker. Beyond this, samples are shed. */
#define MAX_BACKLOG 256
#define PATIENT_BACKLOG 4

/* While nothing else is stored, a commit this often says that sampling still goes on. */
#define HEARTBEAT_INTERVAL MINUTE

struct recorder {
    /* These never change once it is made, and any thread may use them. */
    struct recorder_options options;
    pthread_t owner;
    struct writer *writer;
    struct naming *naming;
    struct keeper *keeper;
    uint32_t run;

    /* The rest is for the owner alone. */
    struct segment_info info;  /* of the current or the next segment */
    struct interner *interner; /* NULL between segments, as are the next two */
    struct open_segment *file; /* the writer's, but for what any thread may ask of it */
    struct naming_task *names;
    int64_t now, segment_start, last_commit;
    int64_t oldest_uncommitted; /* of the samples that the next commit's names are for, or INT64_MAX */
    int64_t oldest_in_segment;
    int64_t time_asleep;
    bool overloaded;

    bool is_covering;
    int64_t committed_until; /* the end of coverage, as far as the writer has been told */

    int64_t last_trace;
    struct interner_load carried; /* what the segment began with */
    bool has_carried, is_carrying, is_finishing;
};

/* Every way in that touches the owner's fields begins with this. */
static struct recorder *owned(struct recorder *recorder)
{
    assert(pthread_equal(recorder->owner, pthread_self()));
    return recorder;
}

static void cover(struct recorder *recorder, int64_t time)
{
    struct segment_info *info = &recorder->info;

    if (!recorder->is_covering)
        info->covered_since = info->covered_until = recorder->committed_until = time;
    recorder->is_covering = true;
    info->covered_until = MAX(info->covered_until, time);

    /* A recording can be out of order. A live sample that is late must not make two segments overlap. */
    if (info->covered_scope == SCOPE_UNKNOWN)
        info->covered_since = MIN(info->covered_since, time);
}

static int64_t uncommitted_coverage(const struct recorder *recorder)
{
    return recorder->info.covered_until - recorder->committed_until;
}

static void commit_rows(struct recorder *recorder)
{
    struct naming_requests requests;
    struct segment rows;

    if (!interner_has_news(recorder->interner) && uncommitted_coverage(recorder) == 0)
        return;
    interner_take(recorder->interner, &rows, &requests);
    rows.info.covered_since = recorder->info.covered_since;
    rows.info.covered_until = recorder->committed_until = recorder->info.covered_until;
    recorder->last_commit = recorder->now;
    if (recorder->options.patient &&
        writer_backlog(recorder->writer) + naming_backlog(recorder->naming) > PATIENT_BACKLOG)
        recorder_settle(recorder, INT64_MAX);

    if (requests.list.count > 0 && !recorder->options.patient && naming_is_behind(recorder->naming)) {
        segment_count_problem(&rows, problem_describe(PROBLEM_NAMING_OVERLOAD)->name, "",
                              requests.list.count);
        naming_requests_free(&requests);
    }
    if (requests.list.count > 0 && naming_backlog(recorder->naming) == 0)
        writer_commit_with_next(recorder->writer, recorder->file, &rows);
    else
        writer_commit(recorder->writer, recorder->file, &rows);
    if (requests.list.count > 0)
        naming_request(recorder->names, &requests, recorder->oldest_uncommitted + recorder->info.wall_offset);
    recorder->oldest_uncommitted = INT64_MAX;
}

static void begin_segment(struct recorder *recorder, int64_t time)
{
    recorder->info.sequence++;
    recorder->interner = interner_create(&recorder->info);
    recorder->has_carried = false;
    recorder->oldest_uncommitted = recorder->oldest_in_segment = INT64_MAX;
    recorder->segment_start = time;
    recorder->file = open_segment_create(recorder->options.folder, recorder->options.labels, &recorder->info,
                                         time + recorder->info.wall_offset, !recorder->options.scratch);
    recorder->names = naming_begin(recorder->naming, recorder->file);
}

static struct interner *current_interner(struct recorder *recorder)
{
    if (!recorder->interner)
        begin_segment(recorder, recorder->now);
    return recorder->interner;
}

/* Quiet time since the last segment ended gets one of its own, unless it is too short to be worth a file. */
static void end_segment(struct recorder *recorder)
{
    if (recorder->options.finish) {
        recorder->is_finishing = true;
        recorder->options.finish(recorder->options.carry_context, recorder->now);
        recorder->is_finishing = false;
    }
    if (recorder->interner || uncommitted_coverage(recorder) >= SECOND) {
        current_interner(recorder);
        commit_rows(recorder);
        interner_destroy(TAKE(recorder->interner));
        naming_end(TAKE(recorder->names));
        recorder->file = NULL;
    }
    recorder->info.covered_since = recorder->committed_until = recorder->info.covered_until;
}

/* Commits what is new. Time in which nothing happened is new only once there is so much of it. */
static void commit_news(struct recorder *recorder, int64_t quiet_time)
{
    bool has_news = recorder->interner && interner_has_news(recorder->interner);

    if (!writer_is_blocked(recorder->writer) && (has_news || uncommitted_coverage(recorder) >= quiet_time)) {
        current_interner(recorder);
        commit_rows(recorder);
    }
}

void recorder_cover(struct recorder *recorder, int64_t now)
{
    owned(recorder)->now = now;
    cover(recorder, now);
}

void recorder_flush(struct recorder *recorder)
{
    commit_news(owned(recorder), 1);
    naming_note_query(recorder->naming);
}

void recorder_flush_samples(struct recorder *recorder)
{
    commit_news(owned(recorder), HEARTBEAT_INTERVAL);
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
    const struct store_limits *limits = &recorder->options.limits;
    bool is_full =
        naming_is_full(recorder->names) || open_segment_size(recorder->file) >= store_segment_size(limits);

    return open_segment_is_abandoned(recorder->file) || (is_full && has_outgrown_carried(recorder)) ||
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
    if (recorder->interner && segment_is_over(recorder))
        end_segment(recorder);
    else
        commit_news(recorder, HEARTBEAT_INTERVAL);
}

static void record_loss(struct recorder *recorder, enum problem cause, const char *event, uint64_t count)
{
    if (count > 0)
        interner_add_loss(current_interner(recorder), cause, event, recorder->now, count);
}

static void record_problem(void *context, enum problem problem, const char *subject, uint64_t count)
{
    struct recorder *recorder = owned(context);
    bool is_of_heap = problem == PROBLEM_HEAP_DROPPED || problem == PROBLEM_HEAP_LIMIT;

    interner_add_problem(current_interner(recorder), problem, subject, count);
    if (problem_describe(problem)->kind == PROBLEM_KIND_LOST)
        record_loss(recorder, problem, is_of_heap ? HEAP_EVENT_NAME : "", count);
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
    struct recorder *recorder = owned(context);
    struct trace rounded = *trace;
    uint64_t samples = trace_samples(trace);

    recorder->now = trace->time;
    cover(recorder, trace->time);
    if (writer_is_blocked(recorder->writer)) {
        writer_count_losses(recorder->writer, samples);
        record_loss(recorder, PROBLEM_STORE_FAILED, trace->event->name, samples);
        return;
    }

    /* Shedding a free would make a false leak. */
    if (recorder->overloaded && trace->action == SAMPLE_TAKEN) {
        interner_add_problem(current_interner(recorder), PROBLEM_OVERLOAD, "", samples);
        record_loss(recorder, PROBLEM_OVERLOAD, trace->event->name, samples);
        return;
    }
    carry_blocks(recorder, trace->time);
    recorder->last_trace = trace->time;
    rounded.time -= trace->time % recorder->options.time_unit;
    interner_add_trace(current_interner(recorder), &rounded);

    /* A query that ends within a wait needs its names too. */
    int64_t began = rounded.time - (trace->event->kind == EVENT_OFF_CPU ? (int64_t)trace->weight : 0);
    recorder->oldest_uncommitted = MIN(recorder->oldest_uncommitted, began);
    recorder->oldest_in_segment = MIN(recorder->oldest_in_segment, began);

    struct interner_load load = interner_load(recorder->interner);
    if (load.sample_rows == 1)
        recorder->segment_start = trace->time;
    if (recorder->is_finishing)
        return;
    if ((load.memory >= SEGMENT_MEMORY || load.sample_rows >= SEGMENT_ROWS) && has_outgrown_carried(recorder))
        end_segment(recorder);
    else if (load.waiting_rows >= COMMIT_ROWS && !recorder->is_carrying)
        commit_or_end_segment(recorder);
}

static void record_clock(void *context, int64_t wall_offset)
{
    struct recorder *recorder = owned(context);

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
    struct recorder *recorder = owned(context);

    if (!recorder->interner)
        return;
    interner_relabel(recorder->interner, frame);
    recorder->oldest_uncommitted = recorder->oldest_in_segment;
}

static bool record_amend(void *context, const struct process_facts *process)
{
    struct recorder *recorder = owned(context);

    return recorder->interner && interner_amend(recorder->interner, process);
}

struct trace_sink recorder_sink(struct recorder *recorder)
{
    return (struct trace_sink){recorder,     record_trace,   record_problem,
                               record_clock, record_relabel, record_amend};
}

void recorder_tick(struct recorder *recorder, int64_t now)
{
    recorder_cover(recorder, now);
    writer_stop_holding(recorder->writer);
    keeper_tick(recorder->keeper, now + recorder->info.steady_offset);

    bool writer_is_behind = !recorder->options.patient && writer_backlog(recorder->writer) >= MAX_BACKLOG;
    recorder->overloaded =
        writer_is_behind || (!recorder->options.patient && keeper_is_behind(recorder->keeper));

    /* Every query commits, so frequent ones must not keep a segment from ending. */
    bool must_end = recorder->interner && !writer_is_blocked(recorder->writer) && segment_is_over(recorder);
    bool is_due = !writer_is_behind && (now - recorder->last_commit >= COMMIT_INTERVAL || must_end);
    if (is_due && writer_is_blocked(recorder->writer)) {
        recorder->last_commit = now;
        writer_retry(recorder->writer);
    } else if (is_due) {
        commit_or_end_segment(recorder);
    }
    naming_tick(recorder->naming, now);
}

bool recorder_skip_tick(struct recorder *recorder, int64_t now)
{
    writer_stop_holding(owned(recorder)->writer);
    return now - recorder->last_commit < COMMIT_INTERVAL;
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
    bool named = naming_wait(recorder->naming, timeout);

    writer_wait(recorder->writer);
    return named;
}

bool recorder_settle_until(struct recorder *recorder, int64_t until, int64_t timeout)
{
    if (until > naming_awaited_since(recorder->naming))
        return recorder_settle(recorder, timeout);
    writer_wait(recorder->writer);
    return true;
}

void recorder_name_again(struct recorder *recorder, struct name_gains *gains)
{
    naming_search_again(recorder->naming, gains);
    writer_wait(recorder->writer);
    keeper_wait(recorder->keeper);
}

struct debug_source recorder_debug_source(struct recorder *recorder)
{
    return naming_source(recorder->naming);
}

void recorder_make_room(struct recorder *recorder)
{
    keeper_wake(recorder->keeper, 0);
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
    recorder->run = (uint32_t)recorder->info.run;

    const struct naming_options *names = &recorder->options.names;
    int64_t now = recorder->options.start_time ?: clock_wall() - recorder->info.wall_offset;
    recorder->info.steady_offset = retention_steady_offset(&segments, now, recorder->info.wall_offset);
    recorder->time_asleep = clock_time_asleep();

    enum keeper_duty duty = recorder->options.scratch ? KEEP_NOTHING
                            : recorder->run > 0       ? KEEP_SEALED
                                                      : KEEP_ALL;
    recorder->keeper = keeper_create(TAKE(catalog), duty, names->debuginfod_cache, names->debuginfod_urls);
    recorder->writer = writer_create(recorder->keeper);
    recorder->naming = naming_create(names, recorder->writer, recorder->keeper);
    keeper_tick(recorder->keeper, now + recorder->info.steady_offset);

    begin_segment(recorder, now);
    r = open_segment_commit(recorder->file, &(struct segment){0}, error);
    if (r == 0)
        keeper_expect(recorder->keeper, open_segment_size(recorder->file));

    /* A daemon outlasts a full disk, but a new store that it may not write is a mistake to report. */
    if (r < 0 && !recorder->options.title &&
        (recorder->options.is_proven || r == -ENOSPC || r == -EDQUOT || r == -EIO)) {
        writer_commit(recorder->writer, recorder->file, &(struct segment){0});
        return 0;
    }
    return r;
}

int recorder_create(const struct recorder_options *options, struct recorder **ret, struct error *error)
{
    struct recorder *recorder = NEW(struct recorder);

    recorder->options = *options;
    recorder->owner = pthread_self();
    recorder->info = (struct segment_info){
        .id = 1,
        .title = options->title ? options->title : "",
        .host = options->host,
        .wall_offset = options->wall_offset,
        .has_wall_clock = options->has_wall_clock,
        .has_times = options->has_times,
        .has_coverage = options->has_times,
        .covered_events = options->events,
        .covered_scope = options->scope,
    };

    int r = begin_first_segment(recorder, error);
    if (r < 0) {
        recorder_destroy(recorder);
        return r;
    }
    keeper_set_limits(recorder->keeper, &options->limits);
    naming_recover(recorder->naming, options->folder);
    *ret = recorder;
    return 0;
}

uint64_t recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return 0;
    end_segment(owned(recorder));
    naming_destroy(recorder->naming);

    uint64_t lost = writer_destroy(recorder->writer);
    if (recorder->keeper && recorder->options.patient)
        keeper_catch_up(recorder->keeper);
    keeper_destroy(recorder->keeper);
    free(recorder);
    return lost;
}

uint32_t recorder_run(const struct recorder *recorder)
{
    return recorder->run;
}

uint64_t recorder_unstored_losses(const struct recorder *recorder)
{
    return writer_unstored_losses(recorder->writer);
}

struct sample_totals recorder_totals(struct recorder *recorder)
{
    return writer_totals(recorder->writer);
}
