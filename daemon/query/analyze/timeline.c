#include "query/analyze/timeline.h"

#include <math.h>

#include "base/hash_map.h"
#include "model/wait.h"
#include "segment/summary.h"

/* Most names have samples in few buckets, and there can be very many, so only cells in use are kept. */
struct cell {
    uint32_t name, bucket;
    double weight;
};

struct name_state {
    uint32_t name;
    size_t last_cell; /* its position + 1 */
    double sum, peak;
};

struct gathering {
    struct timeline *timeline;
    VECTOR(struct cell) cells;
    struct hash_map wait_cells;      /* as last_cell, by name and bucket, since waits go back in time */
    VECTOR(struct name_state) names; /* by id */
};

static int64_t round_down(int64_t time, int64_t width)
{
    return time - (time % width + width) % width;
}

/* A multiple of the longest slot that fits, so that summaries in those or shorter slots serve exactly. */
static void choose_buckets(const struct survey *survey, size_t most_buckets, struct timeline *timeline)
{
    int64_t wanted = (survey->until - survey->since) / (int64_t)most_buckets + 1;

    for (wanted = MAX(wanted, survey->resolution);; wanted = timeline->width + 1) {
        if (survey->resolution > 0) /* else some buckets would get more windows than others */
            wanted = round_down(wanted + survey->resolution - 1, survey->resolution);

        int64_t slot = summary_slot_within(wanted);

        timeline->width = (wanted + slot - 1) / slot * slot;
        timeline->start = round_down(survey->since, most_buckets > 1 ? timeline->width : slot);
        timeline->buckets = (size_t)((survey->until - 1 - timeline->start) / timeline->width + 1);
        if (timeline->buckets <= most_buckets)
            return;
    }
}

static uint32_t bucket_at(const struct timeline *timeline, int64_t time)
{
    return (uint32_t)MIN(MAX(time - timeline->start, 0) / timeline->width, (int64_t)timeline->buckets - 1);
}

static void spread_wait(struct gathering *gathering, uint32_t name, const struct activity *activity)
{
    const struct timeline *timeline = gathering->timeline;
    struct wait rest = wait_ending_at(activity->time, activity->duration, 0), part;

    while (wait_take_slot(&rest, timeline->start, timeline->width, &part)) {
        uint32_t bucket = bucket_at(timeline, part.since);
        struct hash_entry *cell = hash_map_put(&gathering->wait_cells, (uint64_t)name << 32 | bucket);

        if (cell->number == 0) {
            vector_push(&gathering->cells, (struct cell){name, bucket, 0});
            cell->number = gathering->cells.count;
        }
        gathering->cells.items[cell->number - 1].weight +=
            activity->weight * (double)(part.until - part.since) / (double)activity->duration;
        gathering->names.items[name].last_cell = cell->number;
    }
}

static void gather(void *context, const struct activity *activity)
{
    struct gathering *gathering = context;
    struct timeline *timeline = gathering->timeline;
    uint32_t id = string_table_intern(&timeline->names, activity->process_name, NULL);
    struct name_state *name = vector_at(&gathering->names, id);
    uint32_t bucket = bucket_at(timeline, activity->time);

    name->name = id;
    name->sum += activity->weight;
    name->peak = fmax(name->peak, name->sum);
    if (activity->duration > 0) {
        spread_wait(gathering, id, activity);
        return;
    }
    if (name->last_cell == 0 || gathering->cells.items[name->last_cell - 1].bucket != bucket) {
        vector_push(&gathering->cells, (struct cell){id, bucket, 0});
        name->last_cell = gathering->cells.count;
    }
    gathering->cells.items[name->last_cell - 1].weight += activity->weight;
}

/* Allocations and frees make sense only in order, and with the blocks that were live at the start. */
static int gather_heap(struct gathering *gathering, struct cursor *cursor, struct error *error)
{
    const struct sample *sample;
    int r;

    while ((r = cursor_next(cursor, &sample, error)) > 0)
        gather(gathering,
               &(struct activity){sample->time, sample->thread->process->name,
                                  (sample->action == SAMPLE_FREED ? -1 : 1) * (double)sample->weight, 0});
    return r;
}

static int compare_names(const void *left, const void *right)
{
    const struct name_state *a = left, *b = right;

    return a->peak != b->peak ? COMPARE(b->peak, a->peak) : COMPARE(a->name, b->name);
}

static void make_series(struct gathering *gathering, size_t most_names)
{
    struct timeline *timeline = gathering->timeline;
    AUTO_FREE size_t *series_of_name = xcalloc(gathering->names.count + 1, sizeof(size_t));

    vector_sort(&gathering->names, compare_names);
    VECTOR_FOREACH(name, &gathering->names) {
        size_t count = timeline->series.count;

        if (name->last_cell == 0)
            continue;
        if (count <= most_names)
            vector_push(
                &timeline->series,
                (struct series){count < most_names ? string_table_text(&timeline->names, name->name) : NULL,
                                0, arena_allocate(&timeline->values, timeline->buckets * sizeof(double))});
        series_of_name[name->name] = timeline->series.count - 1;
    }
    VECTOR_FOREACH(cell, &gathering->cells)
        timeline->series.items[series_of_name[cell->name]].values[cell->bucket] += cell->weight;
}

static void measure_series(struct series *series, size_t buckets, bool accumulates)
{
    for (size_t i = 0; i < buckets; i++) {
        if (accumulates && i > 0)
            series->values[i] += series->values[i - 1];
        series->size = accumulates ? fmax(series->size, series->values[i]) : series->size + series->values[i];
    }
}

int timeline_compute(struct cursor *cursor, size_t most_buckets, size_t most_names, struct timeline *ret,
                     struct error *error)
{
    const struct survey *survey = cursor_survey(cursor);
    struct gathering gathering = {.timeline = ret};
    bool is_heap = survey->events[0]->kind == EVENT_HEAP;

    *ret = (struct timeline){0};
    choose_buckets(survey, most_buckets, ret);

    int r = is_heap
                ? gather_heap(&gathering, cursor, error)
                : cursor_visit_activity(cursor, summary_slot_within(ret->width), gather, &gathering, error);
    if (r >= 0)
        make_series(&gathering, most_names);
    VECTOR_FOREACH(series, &ret->series)
        measure_series(series, ret->buckets, is_heap);
    vector_free(&gathering.cells);
    hash_map_free(&gathering.wait_cells);
    vector_free(&gathering.names);
    return r;
}

void timeline_free(struct timeline *timeline)
{
    vector_free(&timeline->series);
    string_table_free(&timeline->names);
    arena_free(&timeline->values);
}
