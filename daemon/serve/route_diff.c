/* /v1/diff: how the cost of each function, process and so on differs between a base and a selection. */
#include "query/analyze/diff.h"
#include "serve/json_cost.h"
#include "serve/route.h"

#define DEFAULT_LIMIT 100

struct comparison {
    const struct stored_event *event;
    struct diff diff;
};

static void comparison_free(struct comparison *comparison)
{
    diff_free(&comparison->diff);
}

static json_t *describe_change(const struct stored_event *event, const struct change *change)
{
    static const char *const verdicts[] = {[VERDICT_NOISE] = "noise",
                                           [VERDICT_DRIFT] = "drift",
                                           [VERDICT_HIGHER] = "higher",
                                           [VERDICT_LOWER] = "lower"};
    double difference = change->current - change->base;

    return json_pack("{s:o, s:o, s:o, s:o, s:s}", "base", json_weight(event, change->base), "current",
                     json_weight(event, change->current), "change", json_weight(event, difference), "percent",
                     change->base > 0 ? json_real(100 * difference / change->base) : json_null(), "verdict",
                     verdicts[change->verdict]);
}

static json_t *make_row(const void *context, size_t index)
{
    const struct comparison *comparison = context;
    const struct diff_row *row = &comparison->diff.rows.items[index];
    json_t *object = json_subject(&row->match.subject);

    json_object_set_new(object, "name", json_text(row->match.name));
    if (row->match.subject.function)
        json_object_set_new(object, "full_name", json_text(row->match.full_name));
    json_object_set_new(object, "self", describe_change(comparison->event, &row->self));
    json_object_set_new(object, "total", describe_change(comparison->event, &row->total));
    json_object_set_new(object, "own_rise", json_weight(comparison->event, row->own_rise));
    return object;
}

static json_t *describe_side(const struct cursor *cursor, const struct cost *whole)
{
    json_t *object = json_survey(cursor_survey(cursor));

    json_object_set_new(object, "cost", json_weight(cursor_survey(cursor)->events[0], whole->weight));
    return object;
}

static int answer(struct query *query, struct error *error)
{
    CLEANUP(comparison_free) struct comparison comparison = {0};
    const struct diff *diff = &comparison.diff;
    struct diff_options options;
    uint64_t limit = DEFAULT_LIMIT;
    int r = diff_options_parse(&query->params, &options, error);

    if (r >= 0)
        r = params_unsigned(&query->params, "limit", 0, UINT32_MAX, &limit, error);
    if (r >= 0 && query->base_params.count == 0)
        r = error_set(error, -EINVAL, "there is nothing to compare with; try base.run=1, or base.since=1h");
    if (r >= 0)
        r = query_open_cursor(query, grouping_needs(options.by), error);
    if (r >= 0)
        r = query_open_base(query, error);
    if (r >= 0)
        r = diff_compute(query->base, query->cursor, &options, &comparison.diff, error);
    if (r < 0)
        return r;

    comparison.event = cursor_survey(query->cursor)->events[0];
    json_t *head = describe_side(query->cursor, &diff->wholes[SIDE_CURRENT]);
    json_object_set_new(head, "base", describe_side(query->base, &diff->wholes[SIDE_BASE]));
    json_object_set_new(head, "by", json_text(params_get(&query->params, "by") ?: "function"));
    json_object_set_new(head, "per", json_string(normalization_name(diff->per)));
    json_object_set_new(head, "scale", json_real(diff->scale));
    json_object_set_new(head, "row_count", json_count(diff->rows.count));
    return json_write_with_items(head, "rows", MIN(diff->rows.count, limit > 0 ? limit : SIZE_MAX), make_row,
                                 &comparison, &query->output, error);
}

const struct route route_diff = {
    .path = "/v1/diff",
    .params = (const char *const[]){"by", "per", "drift", "limit", NULL},
    .takes_selection = true,
    .takes_base = true,
    .answer = answer,
};
