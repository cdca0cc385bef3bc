/* Where a cursor can take the stored sums of a group of segments (see segment/sums.h) for their samples. */
#include "query/cursor_state.h"
#include "query/filter.h"
#include "query/stack_filter.h"
#include "segment/sample_reader.h"

static bool filters_by_id(const struct selection *selection)
{
    return selection->pids.count > 0 || selection->tids.count > 0;
}

/* Which clock counts as wall time is settled for each segment. */
static bool takes_member_whole(struct cursor *cursor, const struct segment_entry *member)
{
    return !selection_is_of_wall_time(&cursor->selection) &&
           span_takes_all_times(&cursor->selection, member) && span_takes_run(&cursor->selection, member) &&
           !*cursor_overlap(cursor, member);
}

/* Segments are read in order of time, and rows of equal cost are listed as they were met. So the members must
 * follow each other, in time and in the list, without another source between them. */
static bool takes_group_whole(struct cursor *cursor, const struct sums_group *group)
{
    struct span all = NO_SPAN;

    SUMS_FOREACH_MEMBER(member, group) {
        if (!takes_member_whole(cursor, member) || span_sampled(member).until < all.until)
            return false;
        all = span_join(all, span_sampled(member));
    }
    VECTOR_FOREACH(other, &cursor->segments) {
        bool is_within = other >= group->first && other <= group->last;
        int64_t first = other->info.first_time + other->info.wall_offset;
        int64_t last = other->info.last_time + other->info.wall_offset;

        if ((is_within ? !sums_is_member(other) : first > all.since && last < all.until) &&
            span_includes(&cursor->selection, other))
            return false;
    }
    return true;
}

void cursor_find_groups(struct cursor *cursor)
{
    size_t kept = 0;

    sums_find_groups(&cursor->segments, &cursor->groups);
    VECTOR_FOREACH(group, &cursor->groups)
        if (takes_group_whole(cursor, group))
            cursor->groups.items[kept++] = *group;
    cursor->groups.count = kept;
}

/* What one segment has of one event, among the selected threads. */
struct tally {
    struct amount amount;
    int64_t first_time, last_time, began;
    bool is_any;
};

struct tallies {
    struct segment view;
    VECTOR(struct tally) all; /* by member, and then by event */
    VECTOR(bool) has_labels;  /* by member */
    VECTOR(bool) is_taken;    /* by thread, as is the next */
    VECTOR(bool) is_labelled;
};

static void tallies_free(struct tallies *tallies)
{
    segment_free(&tallies->view);
    vector_free(&tallies->all);
    vector_free(&tallies->has_labels);
    vector_free(&tallies->is_taken);
    vector_free(&tallies->is_labelled);
}

static struct tally *tally_of(struct tallies *tallies, size_t member, int64_t event)
{
    return vector_at(&tallies->all, member * tallies->view.events.count + (size_t)event - 1);
}

static void add_to_tally(struct tally *tally, const struct stack_sum *sum)
{
    int64_t time = (int64_t)MIN(sum->amount.weight, INT64_MAX - 1);

    if (!tally->is_any)
        *tally = (struct tally){.first_time = INT64_MAX - 1, .began = INT64_MAX - 1, .is_any = true};
    if (sum->key.role == SUM_FIRST_TIME) {
        tally->first_time = MIN(tally->first_time, time);
    } else if (sum->key.role == SUM_LAST_TIME) {
        tally->last_time = MAX(tally->last_time, time);
    } else if (sum->key.role == SUM_BEGINNING) {
        tally->began = MIN(tally->began, time);
    } else {
        tally->amount.samples += sum->amount.samples;
        tally->amount.weight += sum->amount.weight;
    }
}

static bool read_tallies(struct cursor *cursor, const struct sums_group *group, struct tallies *tallies)
{
    const struct selection *selection = &cursor->selection;
    struct segment *view = &tallies->view;
    CLEANUP(sample_reader_free) struct sample_reader reader = SAMPLE_READER(view, NULL, &cursor->codec);

    if (!sums_load(group, SUMS_TALLIES, view))
        return false;
    VECTOR_FOREACH(event, &view->events)
        if (filter_event(selection, view, event) && !sums_have_event(view, event))
            return false;
    VECTOR_FOREACH(thread, &view->threads) {
        *vector_at(&tallies->is_taken, (size_t)thread->id) = filter_accepts_thread(selection, view, thread);
        *vector_at(&tallies->is_labelled, (size_t)thread->id) = filter_has_labels(selection, view, thread);
    }
    while (sample_reader_next_block(&reader))
        for (size_t row = 0; row < reader.rows.count; row++) {
            struct stack_sum sum = sums_read_row(&reader.rows, row);

            if (sum.key.stack >= group->members)
                return false;
            *vector_at(&tallies->has_labels, sum.key.stack) |=
                *vector_at(&tallies->is_labelled, sum.key.thread);
            if (*vector_at(&tallies->is_taken, sum.key.thread))
                add_to_tally(tally_of(tallies, sum.key.stack, sum.key.event), &sum);
        }
    return !reader.damaged;
}

static void survey_member(struct cursor *cursor, const struct segment_entry *entry, struct tallies *tallies,
                          size_t place)
{
    int64_t first_time = INT64_MAX;

    if (cursor->selection.labels.count > 0 && *vector_at(&tallies->has_labels, place))
        cursor_mark_labelled(cursor, entry);
    VECTOR_FOREACH(row, &tallies->view.events) {
        const struct tally *tally = tally_of(tallies, place, row->id);
        struct event_summary sum = {*row, tally->amount.samples, tally->amount.weight, tally->first_time,
                                    tally->last_time};

        if (!tally->is_any || !filter_event(&cursor->selection, &tallies->view, row))
            continue;
        cursor_count_summary(cursor, entry, objects_event(cursor->objects, row), &sum, tally->began);
        first_time = MIN(first_time, tally->first_time);
    }
    if (first_time != INT64_MAX)
        cursor_add_source(cursor, entry, first_time);
}

const struct sums_group *cursor_survey_group(struct cursor *cursor, const struct segment_entry *first)
{
    if (filters_by_id(&cursor->selection) || filter_looks_at_stacks(&cursor->selection))
        return NULL;
    VECTOR_FOREACH(group, &cursor->groups) {
        CLEANUP(tallies_free) struct tallies tallies = {0};
        size_t place = 0;

        if (group->first != first || !read_tallies(cursor, group, &tallies))
            continue;
        SUMS_FOREACH_MEMBER(member, group)
            survey_member(cursor, member, &tallies, place++);
        return group;
    }
    return NULL;
}

/* The views that would answer a reader of sums, as a set of bits. */
static unsigned views_for_sums(const struct cursor *cursor)
{
    const struct selection *selection = &cursor->selection;
    struct needs needs = cursor->needs;
    bool has_stacks = needs.detail & DETAIL_STACKS, filters_stacks = filter_looks_at_stacks(selection);

    if (needs.sum_use == SUMS_FOR_PROFILE ||
        (needs.detail & DETAIL_PROCESSES && has_stacks && !needs.without_names))
        return 1U << SUMS_THREAD_STACKS;
    if (needs.detail & DETAIL_PROCESSES || filters_by_id(selection))
        return filters_stacks || (has_stacks && needs.sum_use != SUMS_FOR_KERNEL_TIME) ? 0
                                                                                       : 1U << SUMS_THREADS;
    if (!has_stacks && !filters_stacks)
        return 1U << SUMS_TALLIES;
    if (needs.sum_use == SUMS_FOR_FUNCTIONS && !filters_stacks && selection->frames == FRAMES_ALL)
        return 1U << SUMS_FUNCTIONS | 1U << SUMS_STACKS;
    return 1U << SUMS_STACKS;
}

static struct scan *open_view(struct cursor *cursor, const struct sums_group *group, enum sums_view view)
{
    CLEANUP(segment_free) struct segment segment = {0};
    struct scan_request request = cursor_scan_request(cursor, group->first, cursor_depth(cursor));

    if (!sums_load(group, view, &segment))
        return NULL;
    VECTOR_FOREACH(event, &segment.events)
        if (objects_event(cursor->objects, event) == cursor->only_event && !sums_have_event(&segment, event))
            return NULL;
    if (view == SUMS_TALLIES || view == SUMS_ACTIVITY)
        request.depth = SCAN_SAMPLES;
    return scan_open_sums(&request, view, &segment);
}

/* The sources are in the order of the segments. */
static bool is_unread(const struct cursor *cursor, const struct sums_group *group, size_t *first, size_t *end)
{
    bool is_unread = true;

    *first = VECTOR_PARTITION(&cursor->sources, source, source->entry < group->first);
    *end = VECTOR_PARTITION(&cursor->sources, source, source->entry <= group->last);
    for (size_t i = *first; i < *end; i++)
        is_unread &= !cursor->sources.items[i].is_read;
    return is_unread;
}

/* Opens one of these views of the largest group that it can, and marks that group's sources as read. */
static struct scan *open_group(struct cursor *cursor, const struct source *source, unsigned views,
                               int64_t longest_slot, int64_t *slot)
{
    size_t first, end;

    VECTOR_FOREACH(group, &cursor->groups) {
        struct scan *scan = NULL;

        if (source->entry < group->first || source->entry > group->last ||
            (*slot = sums_slot(group)) > longest_slot || !is_unread(cursor, group, &first, &end))
            continue;
        for (enum sums_view view = 0; view < SUMS_VIEW_COUNT && !scan; view++)
            scan = views & 1U << view ? open_view(cursor, group, view) : NULL;
        for (size_t i = first; scan && i < end; i++)
            cursor->sources.items[i].is_read = true;
        if (scan)
            return scan;
    }
    return NULL;
}

struct scan *cursor_open_group_sums(struct cursor *cursor, const struct source *source)
{
    return open_group(cursor, source, views_for_sums(cursor), INT64_MAX, &(int64_t){0});
}

struct scan *cursor_open_group_activity(struct cursor *cursor, const struct source *source,
                                        int64_t longest_slot, int64_t *slot)
{
    if (filters_by_id(&cursor->selection) || filter_looks_at_stacks(&cursor->selection))
        return NULL;
    return open_group(cursor, source, 1U << SUMS_ACTIVITY, longest_slot, slot);
}
