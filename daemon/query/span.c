#include "query/span.h"

#include "base/text.h"

/* Two programs that measure one clock's offset agree far better than this. */
#define SAME_CLOCK_TOLERANCE (10 * MILLISECOND)

bool span_takes_run(const struct selection *selection, const struct segment_entry *segment)
{
    return selection->without_runs ? segment->info.run == 0
                                   : selection->run == 0 || segment->info.run == selection->run;
}

/* The latest by sequence rather than by time, which a clock that was set back would mislead. */
static const struct segment_entry *latest_segment(const segment_list *segments,
                                                  const struct selection *selection, const char *host)
{
    const struct segment_entry *latest = NULL;

    VECTOR_FOREACH(segment, segments)
        if ((segment->info.sample_rows > 0 || segment->info.run > 0) && span_takes_run(selection, segment) &&
            (!host || text_equal(host, segment->info.host)) &&
            (!latest || segment->info.sequence >= latest->info.sequence))
            latest = segment;
    return latest;
}

static int64_t wall_end(const struct segment_entry *segment)
{
    return segment->info.last_time + segment->info.wall_offset;
}

/* Sequences of different hosts cannot be compared, so the wall clock picks the host. */
static int64_t default_end(const segment_list *segments, const struct selection *selection, bool live)
{
    const struct segment_entry *newest = NULL;
    int64_t now = clock_wall();

    VECTOR_FOREACH(segment, segments)
        if (segment->info.sample_rows > 0 && span_takes_run(selection, segment) &&
            (!newest || wall_end(segment) > wall_end(newest)))
            newest = segment;
    if (!newest)
        return 0;
    if (live && wall_end(newest) >= now - DEFAULT_SPAN && wall_end(newest) <= now)
        return now;
    return wall_end(latest_segment(segments, selection, newest->info.host));
}

void span_settle(const segment_list *segments, bool live, struct selection *selection)
{
    if (selection->since != INT64_MIN || selection->run > 0 || selection->all)
        return;
    selection->without_runs = live;

    const struct segment_entry *latest = latest_segment(segments, selection, NULL);
    if (!latest)
        return;
    if (latest->info.run > 0) {
        VECTOR_FOREACH(segment, segments)
            selection->run = MAX(selection->run, (uint32_t)segment->info.run);
        return;
    }
    int64_t end = selection->until != INT64_MAX ? selection->until : default_end(segments, selection, live);
    selection->since = MAX(end, INT64_MIN + DEFAULT_SPAN + 1) - DEFAULT_SPAN;
}

bool span_includes(const struct selection *selection, const struct segment_entry *segment)
{
    const struct segment_info *info = &segment->info;

    /* Format 1 has a wait only in the segment in which it ended. */
    bool may_reach_back = !info->has_coverage && selection_names_waits(selection);

    return info->sample_rows > 0 && span_takes_run(selection, segment) &&
           wall_end(segment) >= selection->since &&
           (may_reach_back || info->first_time + info->wall_offset < selection->until);
}

bool span_takes_all_times(const struct selection *selection, const struct segment_entry *segment)
{
    return selection->since <= segment->info.first_time + segment->info.wall_offset &&
           selection->until > wall_end(segment);
}

bool span_takes_whole(const struct selection *selection, const struct segment_entry *segment)
{
    return span_takes_all_times(selection, segment) && !selection_has_filters(selection) &&
           selection->labels.count == 0;
}

int64_t span_length(struct span span)
{
    return span.until > span.since ? (int64_t)MIN((uint64_t)span.until - (uint64_t)span.since, INT64_MAX) : 0;
}

struct span span_intersect(struct span a, struct span b)
{
    return (struct span){MAX(a.since, b.since), MIN(a.until, b.until)};
}

struct span span_join(struct span a, struct span b)
{
    return (struct span){MIN(a.since, b.since), MAX(a.until, b.until)};
}

struct span span_sampled(const struct segment_entry *segment)
{
    const struct segment_info *info = &segment->info;

    return info->sample_rows > 0 ? (struct span){info->first_time + info->wall_offset, wall_end(segment) + 1}
                                 : NO_SPAN;
}

struct span span_covered(const struct segment_entry *segment)
{
    const struct segment_info *info = &segment->info;

    return info->has_coverage && info->covered_until > info->covered_since
               ? (struct span){info->covered_since + info->wall_offset,
                               info->covered_until + info->wall_offset}
               : NO_SPAN;
}

bool span_is_one_clock(int64_t wall_offset, int64_t other)
{
    return (uint64_t)MAX(wall_offset, other) - (uint64_t)MIN(wall_offset, other) < SAME_CLOCK_TOLERANCE;
}

bool span_have_one_clock(const struct segment_entry *a, const struct segment_entry *b)
{
    return span_is_one_clock(a->info.wall_offset, b->info.wall_offset);
}

struct span span_of_segment(const struct selection *selection, const struct segment_entry *segment)
{
    return span_intersect(span_join(span_sampled(segment), span_covered(segment)),
                          (struct span){selection->since, selection->until});
}

struct span span_of_daemons(const struct selection *selection, const segment_list *segments)
{
    struct span all = NO_SPAN;

    VECTOR_FOREACH(segment, segments)
        if (segment->info.run == 0)
            all = span_join(all, span_of_segment(selection, segment));
    return all;
}
