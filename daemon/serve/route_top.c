/* /v1/top: the costliest functions of a selection, or its costliest processes and so on. */
#include "query/analyze/cost_tree.h"
#include "serve/json_cost.h"
#include "serve/route.h"

#define DEFAULT_LIMIT 100

/* Splitting off kernel time needs each process's stacks. With at most this many samples, the fleet store's
 * answer stays within its limit on stacks. */
#define MOST_FLEET_SAMPLES_TO_SPLIT 1000000

static const char *const orders[] = {"self", "total", NULL};

struct ranking {
    const struct survey *survey;
    struct cost_tree tree;
    cost_rows rows;
    u32_vector order; /* of the rows that cost anything */
    bool by_total;
};

static void ranking_free(struct ranking *ranking)
{
    cost_tree_free(&ranking->tree);
    vector_free(&ranking->rows);
    vector_free(&ranking->order);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct ranking *ranking = context;
    uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
    const struct cost_row *a = &ranking->rows.items[first], *b = &ranking->rows.items[second];
    int self = COMPARE(b->self.weight, a->self.weight), total = COMPARE(b->total.weight, a->total.weight);

    if (self != 0 || total != 0)
        return self == 0 || (ranking->by_total && total != 0) ? total : self;
    return COMPARE(second, first); /* callees before their callers */
}

static void rank(struct ranking *ranking)
{
    cost_tree_sum(&ranking->tree, NULL, &ranking->rows);
    for (uint32_t i = 0; i < ranking->rows.count; i++)
        if (cost_is_any(&ranking->rows.items[i].total))
            vector_push(&ranking->order, i);
    if (ranking->order.count > 1)
        qsort_r(ranking->order.items, ranking->order.count, sizeof(uint32_t), compare_rows, ranking);
}

static void set_cores(json_t *object, const char *key, const struct survey *survey, const struct cost *cost)
{
    if (event_is_cpu_time(survey->events[0]) && survey_rate_time(survey) > 0)
        json_object_set_new(object, key, json_real(cost->weight / (double)survey_rate_time(survey)));
}

static json_t *make_row(const void *context, size_t index)
{
    const struct ranking *ranking = context;
    const struct stored_event *event = ranking->survey->events[0];
    const struct cost_row *row = &ranking->rows.items[ranking->order.items[index]];
    const struct subject *subject = &ranking->tree.subjects.items[ranking->order.items[index]];
    json_t *object = json_subject(subject);

    json_set_costs(object, event, row);
    if (ranking->tree.splits_kernel) {
        json_object_set_new(object, "user", json_weight(event, row->self.weight - subject->kernel_weight));
        json_object_set_new(object, "kernel", json_weight(event, subject->kernel_weight));
    }
    set_cores(object, "self_cores", ranking->survey, &row->self);
    set_cores(object, "total_cores", ranking->survey, &row->total);
    return object;
}

/* Opens the cursor, narrowed to one event, and settles whether the tree splits off kernel time. */
static int open_for_tree(struct query *query, struct cost_tree *tree, struct error *error)
{
    struct needs plain = grouping_needs(tree->grouping), split = plain;
    bool may_split = tree->grouping.kind == BY_PROCESS || tree->grouping.kind == BY_THREAD;

    plain.rates = split.rates = true;
    split.detail |= DETAIL_STACKS;
    split.sum_use = SUMS_FOR_KERNEL_TIME;
    split.without_names = true;
    if (may_split) /* --frames app would hide the kernel, and changes nothing else here */
        query->selection.frames = FRAMES_ALL;

    int r = query_open_cursor(query, may_split && !query->selection.fleet ? split : plain, error);
    if (r < 0)
        return r;
    tree->splits_kernel = event_is_cpu_time(cursor_keep_main_event(query->cursor)) && may_split;
    if (!tree->splits_kernel || !query->selection.fleet)
        return 0;
    if (cursor_survey(query->cursor)->samples > MOST_FLEET_SAMPLES_TO_SPLIT) {
        cursor_note(query->cursor, "for user and kernel time from the fleet store, select at most %d samples",
                    MOST_FLEET_SAMPLES_TO_SPLIT);
        tree->splits_kernel = false;
        return 0;
    }
    query_close_cursor(query);
    r = query_open_cursor(query, split, error);
    if (r >= 0)
        cursor_keep_main_event(query->cursor);
    return r;
}

/* A store does not say whether the kernel could be sampled. */
static void note_missing_kernel(const struct cost_tree *tree, struct cursor *cursor)
{
    VECTOR_FOREACH(subject, &tree->subjects)
        if (subject->kernel_weight > 0)
            return;
    cursor_note(cursor, "no sample is in the kernel; without privilege, time there is not sampled at all");
}

static int answer(struct query *query, struct error *error)
{
    struct grouping by;
    size_t order = 0;
    uint64_t limit = DEFAULT_LIMIT;
    int r = grouping_parse(&query->params, &by, error);

    if (r >= 0)
        r = params_choice(&query->params, "sort", orders, &order, error);
    if (r >= 0)
        r = params_unsigned(&query->params, "limit", 0, UINT32_MAX, &limit, error);
    if (r < 0)
        return r;

    CLEANUP(ranking_free) struct ranking ranking = {.tree = COST_TREE(by), .by_total = order > 0};
    ranking.tree.only_ranks = true;
    r = open_for_tree(query, &ranking.tree, error);
    if (r >= 0)
        r = cost_tree_read(&ranking.tree, query->cursor, error);
    if (r < 0)
        return r;
    ranking.survey = cursor_survey(query->cursor);
    rank(&ranking);
    if (ranking.tree.splits_kernel)
        note_missing_kernel(&ranking.tree, query->cursor);

    json_t *head = json_survey(ranking.survey);
    json_object_set_new(head, "cost", json_weight(ranking.survey->events[0], ranking.tree.whole.weight));
    set_cores(head, "cores", ranking.survey, &ranking.tree.whole);
    json_object_set_new(head, "by", json_text(params_get(&query->params, "by") ?: "function"));
    json_object_set_new(head, "row_count", json_count(ranking.order.count));
    return json_write_with_items(head, "rows", MIN(ranking.order.count, limit > 0 ? limit : SIZE_MAX),
                                 make_row, &ranking, &query->output, error);
}

const struct route route_top = {
    .path = "/v1/top",
    .params = (const char *const[]){"by", "sort", "limit", NULL},
    .takes_selection = true,
    .answer = answer,
};
