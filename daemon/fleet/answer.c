#include "fleet/answer.h"

#include "base/text.h"
#include "fleet/row_binary.h"
#include "model/event.h"
#include "model/label_set.h"

#define MAX_LABELS 1024

void answer_free(struct answer *answer)
{
    if (answer->segment)
        segment_free(answer->segment);
    free(answer->segment);
    vector_free(&answer->sums);
    vector_free(&answer->groups);
    hash_map_free(&answer->group_ids);
}

static struct segment *make_segment(void)
{
    struct segment *segment = NEW(struct segment);

    segment->info =
        (struct segment_info){.id = 1, .title = "", .host = "", .has_wall_clock = 1, .has_times = 1};
    return segment;
}

/* Begins the label set of the next thread. */
static void read_labels(struct segment *segment, struct reader *row)
{
    label_set_rows *labels = &segment->label_sets;
    size_t count = row_read_length(row, MAX_LABELS);

    for (size_t i = 0; i < count; i++)
        vector_push(labels, (struct label_set_row){(int64_t)segment->threads.count + 1,
                                                   row_read_text(row, &segment->text), ""});
    row->failed |= row_read_length(row, MAX_LABELS) != count;
    for (size_t i = labels->count - count; i < labels->count; i++)
        labels->items[i].value = row_read_text(row, &segment->text);
}

static uint32_t read_event(struct segment *segment, struct reader *row)
{
    struct event_row made = {.id = (int64_t)segment->events.count + 1};

    made.name = row_read_text(row, &segment->text);
    made.kind = reader_u8(row);
    made.unit = reader_u8(row);
    VECTOR_FOREACH(event, &segment->events)
        if (text_equal(event->name, made.name) && event->kind == made.kind)
            return (uint32_t)event->id;
    vector_push(&segment->events, made);
    return (uint32_t)made.id;
}

static uint32_t read_thread(struct segment *segment, struct reader *row)
{
    static const char *const labels[] = {LABEL_CGROUP, LABEL_UNIT, LABEL_CONTAINER};
    int64_t id = (int64_t)segment->threads.count + 1;
    struct process_row process = {.id = id, .command_line = ""};

    vector_push(&segment->threads, (struct thread_row){id, id, 0, row_read_text(row, &segment->text), id});
    process.name = row_read_text(row, &segment->text);
    process.pid = reader_u32(row);
    process.executable = row_read_text(row, &segment->text);
    process.host = row_read_text(row, &segment->text);
    for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
        vector_push(&segment->label_sets,
                    (struct label_set_row){id, labels[i], row_read_text(row, &segment->text)});
    vector_push(&segment->processes, process);
    return (uint32_t)id;
}

bool answer_add_groups(struct answer *answer, struct reader *rows)
{
    while (reader_left(rows) > 0) {
        uint64_t id = reader_u64(rows);
        struct segment *segment = answer->segment = answer->segment ?: make_segment();
        struct answer_group group = {0};

        read_labels(segment, rows);
        if (rows->failed)
            return false;
        group.event = read_event(segment, rows);
        group.thread = read_thread(segment, rows);
        group.first_time = reader_u32(rows) * SECOND;
        group.last_time = reader_u32(rows) * SECOND - 1;

        int64_t window = reader_u32(rows) * SECOND;
        group.count = reader_u64(rows);
        group.weight = reader_u64(rows);
        answer->longest_window = MAX(answer->longest_window, window);
        answer->has_heap |= segment->events.items[group.event - 1].kind == EVENT_HEAP;
        vector_push(&answer->groups, group);
        hash_map_put(&answer->group_ids, id)->number = answer->groups.count;
    }
    return !rows->failed;
}

void answer_set_coverage(struct answer *answer, struct span covered)
{
    answer->segment->info.has_coverage = true;
    VECTOR_FOREACH(group, &answer->groups) {
        group->first_time = MIN(MAX(group->first_time, covered.since), covered.until - 1);
        group->last_time = MAX(MIN(group->last_time, covered.until - 1), group->first_time);
    }
}

struct answer_group *answer_find_group(const struct answer *answer, uint64_t id)
{
    const struct hash_entry *entry = hash_map_find(&answer->group_ids, id);

    return entry ? &answer->groups.items[entry->number - 1] : NULL;
}

/* A sum has no time of its own. Sums stand at the start of their group's first window, but for one sample at
 * the end of its last, so that readers find the span that the group covers. */
void answer_add_sum(struct answer *answer, struct answer_group *group, uint32_t stack, uint64_t count,
                    uint64_t weight)
{
    struct answer_sum sum = {group->first_time, group->thread, group->event, stack, count, weight};

    if (!group->has_sums && count > 0 && group->count > 1) {
        struct answer_sum last = {group->last_time, group->thread, group->event, stack, 1, weight / count};

        vector_push(&answer->sums, last);
        sum.count--;
        sum.weight -= last.weight;
    }
    group->has_sums = true;
    if (sum.count > 0 || sum.weight > 0)
        vector_push(&answer->sums, sum);
}

static int compare_sums(const void *left, const void *right)
{
    const struct answer_sum *a = left, *b = right;

    return COMPARE(a->time, b->time) ?: COMPARE(a->thread, b->thread) ?: COMPARE(a->stack, b->stack);
}

/* Every sum gets a block number of its own, as a cursor takes heap rows with one number for the same block.
 */
static void pack_sums(struct answer *answer)
{
    CLEANUP(block_codec_free) struct block_codec codec = {0};
    struct segment_info *info = &answer->segment->info;
    struct block_writer writer = BLOCK_WRITER(BLOCK_SAMPLES);

    vector_sort(&answer->sums, compare_sums);
    VECTOR_FOREACH(sum, &answer->sums) {
        uint64_t values[MAX_COLUMNS] = {
            [SAMPLE_TIME] = (uint64_t)sum->time, [SAMPLE_EVENT] = sum->event,
            [SAMPLE_THREAD] = sum->thread,       [SAMPLE_CPU] = CPU_UNKNOWN,
            [SAMPLE_STACK] = sum->stack,         [SAMPLE_COUNT] = sum->count,
            [SAMPLE_WEIGHT] = sum->weight,       [SAMPLE_BLOCK] = (uint64_t)info->sample_rows + 1,
        };

        block_writer_add(&writer, values, &codec, &answer->segment->blocks);
        info->first_time = answer->sums.items[0].time;
        info->last_time = sum->time;
        info->sample_rows++;
    }
    block_writer_flush(&writer, &codec, &answer->segment->blocks);
    rows_free(&writer.rows);
}

bool answer_finish(struct answer *answer, segment_list *ret)
{
    *ret = (segment_list){0};
    if (!answer->segment)
        return true;
    pack_sums(answer);

    bool good = segment_is_consistent(answer->segment);
    struct segment_entry entry = {.stem = "of the fleet's answer", .info = answer->segment->info};
    entry.resolution = answer->longest_window;
    entry.info.title = "fleet";
    entry.info.host = "";
    entry = segment_entry_copy(&entry);
    entry.in_memory = TAKE(answer->segment);
    vector_push(ret, entry);
    return good;
}
