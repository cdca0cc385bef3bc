/* /v1/top: the costliest functions, lines, binaries, processes, units or hosts of a selection. */
#include "query/analyze/cost_tree.h"
#include "serve/json_cost.h"
#include "serve/route.h"

#define DEFAULT_LIMIT 100

static const char *const groupings[] = {"function", "line", "binary", "process", "unit", "host", NULL};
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

static void describe_subject(json_t *object, const struct subject *subject)
{
    json_object_set_new(object, "name", json_text(subject->name));
    if (subject->function) {
        json_object_set_new(object, "full_name", json_text(subject->function->full_name));
        json_object_set_new(object, "kind", json_string(code_kind_name(subject->function->kind)));
        json_object_set_new(object, "binary", json_text(subject->binary->name));
        json_object_set_new(object, "file", json_text(subject->file));
        json_object_set_new(object, "line", json_count(subject->line));
    } else if (subject->binary) {
        json_object_set_new(object, "path", json_text(subject->binary->path));
    } else if (subject->process) {
        json_object_set_new(object, "pid", json_count(subject->process->pid));
        json_object_set_new(object, "host", json_text(subject->process->host));
        json_object_set_new(object, "command_line", json_text(subject->process->command_line));
    }
}

static json_t *make_row(const void *context, size_t index)
{
    const struct ranking *ranking = context;
    const struct stored_event *event = ranking->survey->events[0];
    const struct cost_row *row = &ranking->rows.items[ranking->order.items[index]];
    json_t *object = json_object();

    describe_subject(object, &ranking->tree.subjects.items[ranking->order.items[index]]);
    json_set_costs(object, event, row);
    set_cores(object, "self_cores", ranking->survey, &row->self);
    set_cores(object, "total_cores", ranking->survey, &row->total);
    return object;
}

static int answer(struct query *query, struct error *error)
{
    size_t by = BY_FUNCTION, order = 0;
    uint64_t limit = DEFAULT_LIMIT;
    int r = params_choice(&query->params, "by", groupings, &by, error);

    if (r >= 0)
        r = params_choice(&query->params, "sort", orders, &order, error);
    if (r >= 0)
        r = params_unsigned(&query->params, "limit", 0, UINT32_MAX, &limit, error);
    if (r >= 0)
        r = query_open_cursor(
            query, (struct needs){.detail = grouping_detail((enum grouping)by), .rates = true, .sums = true},
            error);
    if (r < 0)
        return r;

    const struct stored_event *event = cursor_keep_main_event(query->cursor);
    CLEANUP(ranking_free)
    struct ranking ranking = {
        .survey = cursor_survey(query->cursor), .tree = COST_TREE((enum grouping)by), .by_total = order > 0};
    r = cost_tree_read(&ranking.tree, query->cursor, error);
    if (r < 0)
        return r;
    rank(&ranking);

    json_t *head = json_survey(ranking.survey);
    json_object_set_new(head, "cost", json_weight(event, ranking.tree.whole.weight));
    set_cores(head, "cores", ranking.survey, &ranking.tree.whole);
    json_object_set_new(head, "by", json_string(groupings[by]));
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
