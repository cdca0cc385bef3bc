#include "segment/segment.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/event.h"
#include "model/frame.h"

/* Times are added to offsets, so each is kept within half the range: the years 1824 to 2116. */
#define LARGEST_TIME (INT64_MAX / 2)

void segment_free(struct segment *segment)
{
    vector_free(&segment->losses);
    vector_free(&segment->labels);
    vector_free(&segment->label_sets);
    vector_free(&segment->events);
    vector_free(&segment->processes);
    vector_free(&segment->threads);
    vector_free(&segment->binaries);
    vector_free(&segment->sections);
    vector_free(&segment->problems);
    block_vector_free(&segment->blocks);
    VECTOR_FOREACH(summary, &segment->summaries)
        buffer_free(summary);
    vector_free(&segment->summaries);
    arena_free(&segment->text);
    *segment = (struct segment){0};
}

const char *segment_text(struct segment *segment, const char *text)
{
    return text && *text ? arena_copy(&segment->text, text, strlen(text)) : "";
}

label_set_rows segment_label_set(const struct segment *segment, int64_t id)
{
    const label_set_rows *all = &segment->label_sets;
    size_t first = VECTOR_PARTITION(all, row, row->id < id), end = first;

    while (end < all->count && all->items[end].id == id)
        end++;
    return (label_set_rows){end > first ? all->items + first : NULL, end - first, 0};
}

const char *segment_thread_label(const struct segment *segment, const struct thread_row *thread,
                                 const char *name)
{
    label_set_rows set = segment_label_set(segment, thread->label_set);

    VECTOR_FOREACH(label, &set)
        if (text_equal(label->name, name))
            return label->value;
    return "";
}

static struct problem_row *problem_row_of(struct segment *segment, const char *name, const char *subject)
{
    /* Rows with one key are added up when they are stored, so only the latest few need be looked at. */
    for (size_t back = 1; back <= MIN(segment->problems.count, 32); back++) {
        struct problem_row *row = &segment->problems.items[segment->problems.count - back];

        if (row->name == name && text_equal(row->subject, subject))
            return row;
    }
    vector_push(&segment->problems, (struct problem_row){name, segment_text(segment, subject), 0});
    return &segment->problems.items[segment->problems.count - 1];
}

void segment_count_problem(struct segment *segment, const char *name, const char *subject, uint64_t count)
{
    struct problem_row *row = problem_row_of(segment, name, subject);

    row->count += (int64_t)MIN(count, (uint64_t)(INT64_MAX - MAX(row->count, 0)));
}

void segment_uncount_problem(struct segment *segment, const char *name, const char *subject)
{
    problem_row_of(segment, name, subject)->count--;
}

void segment_count_loss(struct segment *segment, const char *cause, const char *event, int64_t time,
                        int64_t count)
{
    int64_t minute = time / MINUTE;

    for (size_t i = segment->losses.count; i-- > 0 && segment->losses.items[i].minute == minute;) {
        struct loss_row *row = &segment->losses.items[i];

        if (row->cause == cause && text_equal(row->event, event)) {
            row->first_time = MIN(row->first_time, time);
            row->last_time = MAX(row->last_time, time);
            row->count += count;
            return;
        }
    }
    vector_push(&segment->losses,
                (struct loss_row){minute, cause, segment_text(segment, event), time, time, count});
}

bool segment_covers_event(const struct segment_info *info, const char *event)
{
    const char *names = info->covered_events ?: "";

    for (const char *name = names, *end; (end = strchr(name, '\n')); name = end + 1)
        if (text_after(name, event) == end)
            return true;
    return !*names;
}

/* Thinning scales count and weight alike, but rounds them. Only in format 1, which has no coverage, can a
 * wait begin before first_time. */
int64_t segment_wait_duration(const struct segment_info *info, const uint64_t *sample)
{
    uint64_t time = sample[SAMPLE_TIME], duration = sample[SAMPLE_WEIGHT] / MAX(sample[SAMPLE_COUNT], 1);
    uint64_t earliest = info->has_coverage || info->thinning > 0 ? (uint64_t)info->first_time : 0;

    duration = MIN(duration, (uint64_t)(info->has_coverage ? LONGEST_WAIT : 3650 * DAY));
    return (int64_t)MAX(MIN(duration, time - MIN(earliest, time) + 1), 1);
}

bool segment_sample_adds_up(const struct segment *segment, const uint64_t *sample, struct wait *ret)
{
    const struct segment_info *info = &segment->info;
    int64_t kind = segment->events.items[sample[SAMPLE_EVENT] - 1].kind;
    int64_t duration = kind == EVENT_OFF_CPU ? segment_wait_duration(info, sample) : 0;

    *ret = wait_ending_at((int64_t)sample[SAMPLE_TIME] + info->wall_offset, duration, sample[SAMPLE_WEIGHT]);
    return kind != EVENT_HEAP && ret->since >= 0 && duration <= LONGEST_WAIT &&
           (duration == 0 || ret->since >= info->first_time + info->wall_offset);
}

static bool is_time(int64_t time)
{
    return time >= -LARGEST_TIME && time <= LARGEST_TIME;
}

static bool is_id(uint64_t id, size_t count)
{
    return id >= 1 && id <= count;
}

bool segment_is_consistent(const struct segment *segment)
{
    const struct segment_info *info = &segment->info;
    bool good = info->id == 1 && is_time(info->wall_offset) && is_time(info->first_time) &&
                is_time(info->last_time) && (uint64_t)info->run <= UINT32_MAX && is_time(info->sequence) &&
                is_time(info->steady_offset) && is_time(info->covered_since) &&
                is_time(info->covered_until) && info->covered_since <= info->covered_until && info->lost >= 0;

    VECTOR_FOREACH(loss, &segment->losses)
        good &= is_time(loss->first_time) && is_time(loss->last_time) &&
                loss->first_time <= loss->last_time && loss->count >= 0;
    VECTOR_FOREACH(label, &segment->label_sets)
        good &= label == segment->label_sets.items || label[-1].id <= label->id;
    VECTOR_FOREACH(event, &segment->events)
        good &= event->id == event - segment->events.items + 1 && (uint64_t)event->kind <= EVENT_HEAP &&
                (uint64_t)event->unit <= UNIT_BYTES;
    VECTOR_FOREACH(process, &segment->processes)
        good &= process->id == process - segment->processes.items + 1;
    VECTOR_FOREACH(thread, &segment->threads)
        good &= thread->id == thread - segment->threads.items + 1 &&
                is_id((uint64_t)thread->process, segment->processes.count);
    VECTOR_FOREACH(binary, &segment->binaries)
        good &= binary->id == binary - segment->binaries.items + 1 &&
                (uint64_t)binary->address_kind <= ADDRESS_KERNEL;
    VECTOR_FOREACH(block, &segment->blocks)
        good &= (uint64_t)block->kind < BLOCK_KIND_COUNT && is_id((uint64_t)block->first_row, UINT32_MAX) &&
                is_id((uint64_t)block->row_count, BLOCK_MAX_ROWS) && is_time(block->first_time) &&
                is_time(block->last_time);
    return good;
}

/* Formats must never see SAMPLE_ABANDONED or SAMPLE_WATCHED, and a cursor filters those out only for the
 * heap. So any other event may have no action but SAMPLE_TAKEN. */
static bool is_action_of(uint64_t action, const struct event_row *event)
{
    return action == SAMPLE_TAKEN || (action <= SAMPLE_WATCHED && event->kind == EVENT_HEAP);
}

bool segment_has_sample_references(const struct segment *segment, const struct rows *samples)
{
    size_t events = segment->events.count, threads = segment->threads.count;
    bool good = true;

    for (size_t i = 0; i < samples->count; i++)
        good &= is_time((int64_t)samples->column[SAMPLE_TIME][i]) &&
                is_id(samples->column[SAMPLE_EVENT][i], events) &&
                is_id(samples->column[SAMPLE_THREAD][i], threads) &&
                is_action_of(samples->column[SAMPLE_ACTION][i],
                             &segment->events.items[samples->column[SAMPLE_EVENT][i] - 1]);
    return good;
}
