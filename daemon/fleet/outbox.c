#include "fleet/outbox.h"

#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/worker.h"
#include "fleet/marks.h"
#include "query/overlap.h"

#define NAMING_PATIENCE (20 * SECOND)

/* A batch ends at the first of these, but has at least one window. */
#define BATCH_DURATION HOUR
#define BATCH_SAMPLES 100000

#define BATCH_MEMORY (256 * MIB)
#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (2 * MINUTE)

struct outbox {
    struct outbox_source source;
    struct outbox_destination destination;
    struct worker *worker;
    atomic_bool cancelled;

    /* The worker's. */
    struct marks *marks;
    struct coverage_outbox *coverage; /* NULL if the destination keeps none */
    bool marks_failing, has_warned_of_overlap;
    int64_t named_horizon;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t stopped;
    int64_t horizon;
    int64_t waiting_since; /* wall: the end of the oldest window that is due; 0 if none is */
    struct outbox_state state;
};

/* What is due of one segment: from the mark until a later time. */
struct backlog {
    const struct segment_entry *segment;
    struct mark mark;
    int64_t until;
};

static bool find_backlog(const struct outbox *outbox, const struct segment_entry *segment,
                         struct backlog *ret)
{
    const struct segment_info *info = &segment->info;
    uint64_t id = marks_segment_id(segment);
    const struct mark *known = marks_find(outbox->marks, id);
    int64_t window = known ? known->window : outbox->source.window;

    if (info->run > 0 || info->sample_rows == 0 || (!segment->sealed && outbox->named_horizon == INT64_MIN))
        return false;

    int64_t since = outbox_window_start(info->first_time + info->wall_offset, window);
    int64_t until = outbox_window_start(info->last_time + info->wall_offset, window) + window;
    if (known)
        since = MAX(since, known->until);
    if (!segment->sealed)
        until = MIN(until, outbox_window_start(outbox->named_horizon + info->wall_offset, window));
    *ret = (struct backlog){segment, {id, since, window}, until};
    return since < until;
}

/* A full disk must not stop shipping: the worst that comes of a stale mark is a batch sent twice. */
static void set_mark(struct outbox *outbox, const struct mark *mark, const segment_list *segments)
{
    struct error error;
    int r = marks_set(outbox->marks, mark, segments, &error);

    if (r < 0 && !outbox->marks_failing)
        log_warning("%s; after a restart, samples will be sent again", error.message);
    outbox->marks_failing = r < 0;
}

static void set_waiting_since(struct outbox *outbox, int64_t time)
{
    pthread_mutex_lock(&outbox->lock);
    outbox->waiting_since = time;
    pthread_mutex_unlock(&outbox->lock);
}

static void count_success(struct outbox *outbox, uint64_t samples)
{
    if (outbox->state.failing)
        log_info("shipping to %s works again", outbox->destination.name);
    pthread_mutex_lock(&outbox->lock);
    outbox->state.failing = false;
    outbox->state.batches++;
    outbox->state.samples += samples;
    outbox->state.last_success = clock_wall();
    pthread_mutex_unlock(&outbox->lock);
}

static void count_failure(struct outbox *outbox, bool dropped, const struct error *error)
{
    if (!outbox->state.failing)
        log_warning("cannot ship to %s: %s; %s", outbox->destination.name, error->message,
                    dropped ? "these samples are left out" : "samples wait in the store");
    pthread_mutex_lock(&outbox->lock);
    outbox->state.failing = true;
    outbox->state.failures++;
    outbox->state.dropped += dropped;
    outbox->state.last_error = *error;
    pthread_mutex_unlock(&outbox->lock);
}

static int open_cursor(struct outbox *outbox, const struct segment_entry *segment,
                       const struct selection *selection, struct cursor **ret, struct error *error)
{
    struct cursor_limits limits = {.memory = BATCH_MEMORY, .cancelled = &outbox->cancelled};
    segment_list only = {0};

    vector_push(&only, segment_entry_copy(segment));
    return cursor_open_segments(segment->stem, &only, selection, &limits, ret, error);
}

/* Brings batch->until forward until the batch is small enough. */
static int open_batch(struct outbox *outbox, const struct segment_entry *segment, struct outbox_batch *batch,
                      struct error *error)
{
    for (;;) {
        /* Release 0.1.0 may have shipped the windows before, without the waits that had not ended. */
        struct selection selection = {
            .since = batch->since, .until = batch->until, .waits_at_end = !segment->info.has_coverage};
        int r = open_cursor(outbox, segment, &selection, &batch->cursor, error);

        if (r < 0)
            return r;

        const struct survey *survey = cursor_survey(batch->cursor);
        if (survey->samples == 0) { /* only heap blocks that live on, or are freed */
            cursor_close(TAKE(batch->cursor));
            return -ENODATA;
        }

        int64_t first = outbox_window_start(survey->began, batch->window);
        int64_t windows = (batch->until - first) / batch->window;
        batch->since = first;
        if (windows == 1 || (survey->samples <= BATCH_SAMPLES && !outbox->destination.single_windows))
            return 0;

        windows =
            outbox->destination.single_windows ? 1 : windows / (int64_t)(survey->samples / BATCH_SAMPLES + 1);
        batch->until = first + MAX(windows, 1) * batch->window;
        cursor_close(TAKE(batch->cursor));
    }
}

/* Moves the backlog's mark on, unless it fails. */
static int ship_batch(struct outbox *outbox, struct backlog *backlog, struct error *error)
{
    struct mark *mark = &backlog->mark;
    struct outbox_batch batch = {
        .since = mark->until,
        .until = MIN(backlog->until, mark->until + MAX(BATCH_DURATION / mark->window, 1) * mark->window),
        .window = mark->window,
        .origin = mark->segment,
        .cancelled = &outbox->cancelled,
    };
    int r = open_batch(outbox, backlog->segment, &batch, error);

    if (r == 0) {
        uint64_t samples = cursor_survey(batch.cursor)->samples;

        r = outbox->destination.ship(outbox->destination.context, &batch, error);
        cursor_close(batch.cursor);
        if (r >= 0)
            count_success(outbox, samples);
    } else if (r == -ENODATA || r == -ENOENT) { /* a quiet stretch, or retention has just taken it */
        r = 0;
    }
    if (r == -EBADMSG)
        count_failure(outbox, true, error);
    else if (r < 0)
        return r;
    mark->until = batch.until;
    return 0;
}

/* Moves the mark past the windows that are too old for the destination, if there are any. */
static bool pass_over_expired(struct outbox *outbox, struct backlog *backlog)
{
    struct mark *mark = &backlog->mark;
    int64_t oldest =
        outbox_window_start(clock_wall() - outbox->destination.max_age, mark->window) + mark->window;

    if (outbox->destination.max_age == 0 || mark->until >= oldest)
        return false;

    struct selection selection = {.since = mark->until, .until = MIN(oldest, backlog->until)};
    CLEANUP(cursor_closep) struct cursor *cursor = NULL;
    struct error error; /* samples that cannot even be counted are passed over all the same */

    if (open_cursor(outbox, backlog->segment, &selection, &cursor, &error) == 0) {
        pthread_mutex_lock(&outbox->lock);
        outbox->state.expired += cursor_survey(cursor)->samples;
        pthread_mutex_unlock(&outbox->lock);
    }
    mark->until = selection.until;
    return true;
}

/* A destination that keeps coverage sorts this out when it is asked. Any other adds up what it is sent. */
static void warn_of_overlap(struct outbox *outbox, const struct segment_entry *segment,
                            const segment_list *segments)
{
    struct selection daemons = SELECTION_DEFAULT;

    if (outbox->coverage || outbox->has_warned_of_overlap)
        return;
    daemons.without_runs = true;

    struct overlap *overlap = overlap_find(segments, segment, &daemons);
    if (overlap)
        log_warning(
            "two daemons sampled into this store at once; %s will count a process that both sampled twice",
            outbox->destination.name);
    outbox->has_warned_of_overlap = overlap;
    overlap_destroy(overlap);
}

static int ship_segment(struct outbox *outbox, struct backlog *backlog, const segment_list *segments,
                        struct error *error)
{
    warn_of_overlap(outbox, backlog->segment, segments);
    if (!marks_find(outbox->marks, backlog->mark.segment))
        set_mark(outbox, &backlog->mark, segments);
    while (backlog->mark.until < backlog->until) {
        set_waiting_since(outbox, backlog->mark.until + backlog->mark.window);

        int r = pass_over_expired(outbox, backlog) ? 0 : ship_batch(outbox, backlog, error);
        if (r < 0)
            return r;
        set_mark(outbox, &backlog->mark, segments);
    }
    return 0;
}

/* For a segment whose samples have all gone, as far as they are due. */
static bool make_report(const struct outbox *outbox, const struct segment_entry *segment,
                        struct coverage_report *ret)
{
    const struct segment_info *info = &segment->info;
    uint64_t id = marks_segment_id(segment);
    const struct mark *known = marks_find(outbox->marks, id);

    if (info->run > 0 || !info->has_coverage || (!segment->sealed && outbox->named_horizon == INT64_MIN))
        return false;
    *ret = (struct coverage_report){segment, info->sample_rows > 0 ? id : 0,
                                    info->covered_until + info->wall_offset,
                                    known ? known->window : outbox->source.window, 0};
    if (!segment->sealed)
        ret->until =
            MIN(ret->until, outbox_window_start(outbox->named_horizon + info->wall_offset, ret->window));
    return ret->until > info->covered_since + info->wall_offset;
}

static void ship_coverage(struct outbox *outbox, const segment_list *segments)
{
    coverage_reports reports = {0};
    struct coverage_report report;
    struct error error;

    VECTOR_FOREACH(segment, segments)
        if (make_report(outbox, segment, &report))
            vector_push(&reports, report);

    int r = coverage_outbox_offer(outbox->coverage, &reports, segments, &error);
    vector_free(&reports);
    if (r == -ECANCELED)
        return;
    if (r < 0 && !*outbox->state.coverage_error.message)
        log_warning("cannot tell %s when this host was sampling: %s; samples are shipped all the same",
                    outbox->destination.name, error.message);
    pthread_mutex_lock(&outbox->lock);
    outbox->state.coverage_error = r < 0 ? error : (struct error){""};
    pthread_mutex_unlock(&outbox->lock);
}

static int ship_store(struct outbox *outbox, struct error *error)
{
    CLEANUP(segment_list_free) segment_list segments = {0};
    struct backlog backlog;

    pthread_mutex_lock(&outbox->lock);
    int64_t horizon = outbox->horizon;
    pthread_mutex_unlock(&outbox->lock);
    if (horizon > outbox->named_horizon &&
        outbox->source.settle(outbox->source.context, INT64_MAX, NAMING_PATIENCE))
        outbox->named_horizon = horizon;

    int r = catalog_list(outbox->source.catalog, &segments, error);
    for (size_t i = 0; r == 0 && i < segments.count; i++)
        if (find_backlog(outbox, &segments.items[i], &backlog))
            r = ship_segment(outbox, &backlog, &segments, error);
    if (r < 0)
        return r;
    set_waiting_since(outbox, 0);
    if (outbox->coverage)
        ship_coverage(outbox, &segments);
    return 0;
}

/* For between half of this time and all of it, so that a fleet does not come back in step. */
static void pause_for(struct outbox *outbox, int64_t pause)
{
    int64_t now = clock_monotonic(),
            end = now + pause - (int64_t)(hash_u64((uint64_t)now) % (uint64_t)(pause / 2));
    struct timespec deadline = {end / SECOND, end % SECOND};

    pthread_mutex_lock(&outbox->lock);
    while (!outbox->cancelled &&
           pthread_cond_clockwait(&outbox->stopped, &outbox->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&outbox->lock);
}

/* On the worker. */
static void catch_up(void *argument)
{
    struct outbox *outbox = argument;
    struct error error;

    for (int64_t pause = FIRST_PAUSE; !outbox->cancelled; pause = MIN(2 * pause, LONGEST_PAUSE)) {
        uint64_t batches = outbox->state.batches;

        if (ship_store(outbox, &error) == 0 || outbox->cancelled)
            return;
        count_failure(outbox, false, &error);
        if (outbox->state.batches > batches)
            pause = FIRST_PAUSE;
        pause_for(outbox, pause);
    }
}

int outbox_create(const struct outbox_source *source, const struct outbox_destination *destination,
                  struct outbox **ret, struct error *error)
{
    AUTO_FREE char *stem = xasprintf("%s/%s-%08" PRIx32, catalog_path(source->catalog), destination->name,
                                     (uint32_t)hash_text(destination->url, 0));
    AUTO_FREE char *path = xasprintf("%s.marks", stem);
    AUTO_FREE char *coverage_path = xasprintf("%s.coverage", stem);
    struct outbox *outbox = NEW(struct outbox);

    outbox->source = *source;
    outbox->destination = *destination;
    outbox->horizon = outbox->named_horizon = INT64_MIN;
    outbox->state = (struct outbox_state){.name = destination->name, .url = destination->url};
    pthread_mutex_init(&outbox->lock, NULL);
    pthread_cond_init(&outbox->stopped, NULL);

    int r = marks_open(path, &outbox->marks, error);
    if (r == 0 && destination->ship_coverage)
        r = coverage_outbox_create(coverage_path, destination->ship_coverage, destination->context,
                                   &outbox->cancelled, &outbox->coverage, error);
    if (r < 0) {
        outbox_destroy(outbox);
        return r;
    }
    outbox->worker = worker_create("perfconv-outbox");
    worker_submit(outbox->worker, catch_up, outbox);
    *ret = outbox;
    return 0;
}

void outbox_destroy(struct outbox *outbox)
{
    if (!outbox)
        return;
    if (outbox->worker) {
        outbox_stop(outbox);
        worker_destroy(outbox->worker);
    }
    marks_close(outbox->marks);
    coverage_outbox_destroy(outbox->coverage);
    outbox->destination.destroy(outbox->destination.context);
    free(outbox);
}

void outbox_advance(struct outbox *outbox, int64_t horizon)
{
    pthread_mutex_lock(&outbox->lock);
    outbox->horizon = horizon;
    pthread_mutex_unlock(&outbox->lock);
    if (worker_backlog(outbox->worker) < 2)
        worker_submit(outbox->worker, catch_up, outbox);
}

bool outbox_wait(struct outbox *outbox, int64_t timeout)
{
    return worker_wait(outbox->worker, timeout);
}

void outbox_stop(struct outbox *outbox)
{
    pthread_mutex_lock(&outbox->lock);
    outbox->cancelled = true;
    outbox->horizon = INT64_MIN;
    pthread_cond_signal(&outbox->stopped);
    pthread_mutex_unlock(&outbox->lock);
    worker_wait(outbox->worker, INT64_MAX);
}

void outbox_finish(struct outbox *outbox, int64_t patience)
{
    if (outbox->state.failing)
        return;
    outbox->cancelled = false;
    worker_submit(outbox->worker, catch_up, outbox);
    outbox_wait(outbox, patience);
    outbox_stop(outbox);
}

struct outbox_state outbox_state(struct outbox *outbox)
{
    pthread_mutex_lock(&outbox->lock);
    struct outbox_state state = outbox->state;
    int64_t lag = outbox->waiting_since ? clock_wall() - outbox->waiting_since : 0;
    pthread_mutex_unlock(&outbox->lock);

    /* A window can lie ahead of the clock, and is waiting all the same. */
    state.lag = lag ? MAX(lag, MILLISECOND) : 0;
    return state;
}
