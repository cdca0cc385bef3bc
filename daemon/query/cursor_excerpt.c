/* A selection as segments. Each is a source with only the selected rows, so whatever a segment says of time,
 * of its host and of thinning holds for its excerpt too. */
#include <inttypes.h>
#include <math.h>

#include "model/wait.h"
#include "query/cursor_state.h"
#include "segment/folder.h"
#include "upkeep/repack.h"

/* Where a process last had a row. */
struct place {
    uint64_t thread, stack;
};

struct excerpt {
    struct cursor *cursor;
    const struct segment_entry *entry;
    struct segment_info info;
    struct block_writer writer;
    block_vector blocks;
    u32_vector thread_ids;
    uint32_t thread_count;
    VECTOR(struct place) places; /* by process */
};

static void excerpt_free(struct excerpt *excerpt)
{
    rows_free(&excerpt->writer.rows);
    block_vector_free(&excerpt->blocks);
    vector_free(&excerpt->thread_ids);
    vector_free(&excerpt->places);
}

/* Blocks that are live at the start are carried into it. A row that says a process is still followed comes
 * whatever the selection's threads and stacks, so it borrows those of a row that was selected, or else is
 * left out. */
static bool keeps_heap_row(const struct excerpt *excerpt, const struct place *last, struct sample *sample,
                           uint64_t *row)
{
    const struct heap_window *window = &excerpt->cursor->heap;

    if (sample->action == SAMPLE_WATCHED) {
        row[SAMPLE_THREAD] = last->thread;
        row[SAMPLE_STACK] = last->stack;
        return last->thread > 0 && sample->time >= window->since;
    }
    if (sample->time >= window->since)
        return true;
    sample->time = window->since;
    row[SAMPLE_ACTION] = SAMPLE_CARRIED;
    return (sample->action == SAMPLE_TAKEN || sample->action == SAMPLE_CARRIED) &&
           number_set_has(&window->early, sample->block);
}

static void add_row(struct excerpt *excerpt, struct scan *scan)
{
    const struct segment *segment = scan_segment(scan);
    struct segment_info *info = &excerpt->info;
    uint64_t row[MAX_COLUMNS];
    struct sample sample;

    scan_row(scan, row);
    scan_sample(scan, &sample);

    const struct event_row *event = &segment->events.items[row[SAMPLE_EVENT] - 1];
    struct place *last =
        vector_at(&excerpt->places, (size_t)segment->threads.items[row[SAMPLE_THREAD] - 1].process);
    if (event->kind == EVENT_HEAP && !keeps_heap_row(excerpt, last, &sample, row))
        return;
    *last = (struct place){row[SAMPLE_THREAD], row[SAMPLE_STACK]};

    uint32_t *thread = vector_at(&excerpt->thread_ids, row[SAMPLE_THREAD]);
    if (*thread == 0)
        *thread = ++excerpt->thread_count;
    row[SAMPLE_THREAD] = *thread;
    row[SAMPLE_TIME] = (uint64_t)(sample.time - info->wall_offset);
    row[SAMPLE_WEIGHT] = sample.weight;
    block_writer_add(&excerpt->writer, row, &excerpt->cursor->codec, &excerpt->blocks);

    int64_t end = (int64_t)row[SAMPLE_TIME], start = wait_ending_at(end, sample.duration, 0).since;
    if (start < excerpt->entry->info.first_time) /* in format 1, a wait can begin before its segment */
        start = MIN(excerpt->entry->info.first_time, end);
    info->first_time = info->sample_rows == 0 ? start : MIN(info->first_time, start);
    info->last_time = info->sample_rows == 0 ? end : MAX(info->last_time, end);
    info->sample_rows++;
    if (row[SAMPLE_ACTION] == SAMPLE_TAKEN)
        info->samples += (int64_t)sample.count;
}

/* Moves the tables and blocks that the selected rows need to ret. */
static int copy_samples(struct excerpt *excerpt, struct segment *ret, struct error *error)
{
    CLEANUP(scan_closep) struct scan *scan = NULL;
    int r = cursor_open_scan(excerpt->cursor, excerpt->entry, SCAN_STACKS_LATER, &scan, error);
    int64_t time;

    while (r >= 0 && (r = scan_advance(scan, &time, error)) > 0)
        add_row(excerpt, scan);
    if (r < 0)
        return r;
    *ret = *scan_segment(scan);
    *scan_segment(scan) = (struct segment){0};
    block_writer_flush(&excerpt->writer, &excerpt->cursor->codec, &excerpt->blocks);
    segment_replace_samples(ret, &excerpt->blocks, &excerpt->thread_ids);
    if (!segment_repack(ret))
        return error_set(error, -EBADMSG, "cannot read the segment %s: one of its blocks is damaged",
                         excerpt->entry->stem);
    return 0;
}

/* Cuts the covered time and the losses to the selection. The running sum of losses is rounded rather than
 * each row, so that the total stays right. */
static void cut_coverage(const struct segment_entry *entry, const struct selection *selection,
                         struct segment *segment)
{
    struct span kept = span_intersect(span_covered(entry), (struct span){selection->since, selection->until});
    struct segment_info *info = &segment->info;
    bool is_empty = span_length(kept) == 0;
    size_t count = 0;
    double lost = 0;

    info->covered_since = is_empty ? info->first_time : kept.since - info->wall_offset;
    info->covered_until = is_empty ? info->first_time : kept.until - info->wall_offset;
    info->lost = 0;
    for (size_t i = 0; !is_empty && i < segment->losses.count; i++) {
        struct loss_row loss = segment->losses.items[i];
        struct span whole = coverage_span_of_loss(entry, &loss), part = span_intersect(whole, kept);

        lost += (double)loss.count * ((double)span_length(part) / (double)span_length(whole));
        loss.count = (int64_t)MIN(round(lost), 0x1p62) - info->lost;
        if (loss.count <= 0)
            continue;
        loss.first_time = part.since - info->wall_offset;
        loss.last_time = part.until - 1 - info->wall_offset;
        info->lost += loss.count;
        segment->losses.items[count++] = loss;
    }
    segment->losses.count = count;
}

/* Without coverage, only the times of the first and last samples tell how long a segment lasted. */
static void keep_duration(const struct segment_entry *entry, const struct selection *selection,
                          struct segment_info *info)
{
    struct span kept = span_intersect(span_sampled(entry), (struct span){selection->since, selection->until});

    if (info->has_coverage || span_length(kept) == 0)
        return;
    info->first_time = MIN(info->first_time, kept.since - info->wall_offset);
    info->last_time = MAX(info->last_time, kept.until - 1 - info->wall_offset);
}

/* Problems are counted for all processes and times together, and name the others' binaries. A run's title is
 * the command line of its first process. */
static void drop_unselected_facts(const struct selection *selection, const struct segment_entry *entry,
                                  struct segment *segment)
{
    if (!span_takes_whole(selection, entry) || selection->event) {
        segment->problems.count = 0;
        VECTOR_FOREACH(loss, &segment->losses)
            vector_push(&segment->problems, (struct problem_row){loss->cause, "", loss->count});
    }
    if (*segment->info.title && (selection_has_filters(selection) || selection->labels.count > 0)) {
        AUTO_FREE char *title = xasprintf("part of run %" PRId64, segment->info.run);

        segment->info.title = segment_text(segment, title);
    }
}

static int make_excerpt(struct cursor *cursor, const struct segment_entry *entry, bool has_samples,
                        struct segment *ret, struct error *error)
{
    CLEANUP(excerpt_free)
    struct excerpt excerpt = {cursor, entry, entry->info, .writer = BLOCK_WRITER(BLOCK_SAMPLES)};

    excerpt.info.first_time = excerpt.info.last_time = excerpt.info.sample_rows = excerpt.info.samples = 0;

    int r = has_samples ? copy_samples(&excerpt, ret, error)
                        : segment_load(entry->stem, &(struct segment_query){0}, ret, error);
    if (r < 0)
        return r;
    ret->info = excerpt.info;
    keep_duration(entry, &cursor->selection, &ret->info);
    cut_coverage(entry, &cursor->selection, ret);
    drop_unselected_facts(&cursor->selection, entry, ret);
    return 0;
}

enum share {
    SHARE_NOTHING,
    SHARE_COVERAGE,
    SHARE_SAMPLES,
};

int cursor_visit_excerpts(struct cursor *cursor, excerpt_visitor visit, void *context, struct error *error)
{
    CLEANUP(u32_vector_free) u32_vector shares = {0}; /* by position in segments */
    bool has_samples = false;

    VECTOR_FOREACH(position, &cursor->survey.coverage.segments)
        *vector_at(&shares, *position) = SHARE_COVERAGE;
    VECTOR_FOREACH(source, &cursor->sources)
        *vector_at(&shares, (size_t)(source->entry - cursor->segments.items)) = SHARE_SAMPLES;

    for (size_t i = 0; i < shares.count; i++) {
        CLEANUP(segment_free) struct segment excerpt = {0};

        if (shares.items[i] == SHARE_NOTHING)
            continue;
        if (make_excerpt(cursor, &cursor->segments.items[i], shares.items[i] == SHARE_SAMPLES, &excerpt,
                         error) < 0) {
            cursor_note_skipped(cursor, error->message);
            replace_string(&cursor->failure, error->message);
            continue;
        }
        has_samples |= shares.items[i] == SHARE_SAMPLES;

        int r = cursor_check_room(cursor, 0, error) ?: visit(context, &excerpt, error);
        if (r < 0)
            return r;
    }
    return has_samples ? 0 : error_set(error, -EBADMSG, "%s", cursor->failure);
}
