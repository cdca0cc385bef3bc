/* /v1/timeline: the cost of a selection against time, by process name. */
#include "base/time_text.h"
#include "query/analyze/timeline.h"
#include "serve/json_cost.h"
#include "serve/route.h"

#define DEFAULT_BUCKETS 300
#define MOST_BUCKETS 10000
#define DEFAULT_NAMES 8
#define MOST_NAMES 100

struct chart {
    const struct stored_event *event;
    struct timeline timeline;
};

static void chart_free(struct chart *chart)
{
    timeline_free(&chart->timeline);
}

static json_t *make_series(const void *context, size_t index)
{
    const struct chart *chart = context;
    const struct series *series = &chart->timeline.series.items[index];
    json_t *values = json_array();

    for (size_t i = 0; i < chart->timeline.buckets; i++)
        json_array_append_new(values, json_weight(chart->event, series->values[i]));
    return json_pack("{s:o, s:b, s:o, s:o}", "name", json_text(series->name ? series->name : "other"),
                     "other", !series->name, "cost", json_weight(chart->event, series->size), "values",
                     values);
}

static json_t *describe_gaps(const struct coverage *coverage)
{
    json_t *gaps = coverage->known ? json_array() : json_null();

    VECTOR_FOREACH(gap, &coverage->gaps)
        json_array_append_new(gaps, json_pack("{s:s, s:s}", "since", format_time_rfc3339(gap->since).text,
                                              "until", format_time_rfc3339(gap->until).text));
    return gaps;
}

static int answer(struct query *query, struct error *error)
{
    CLEANUP(chart_free) struct chart chart = {0};
    uint64_t buckets = DEFAULT_BUCKETS, names = DEFAULT_NAMES;
    int r = params_unsigned(&query->params, "buckets", 1, MOST_BUCKETS, &buckets, error);

    if (r >= 0)
        r = params_unsigned(&query->params, "limit", 1, MOST_NAMES, &names, error);
    if (r >= 0)
        r = query_open_cursor(query, (struct needs){.detail = DETAIL_PROCESS_NAMES, .time_buckets = buckets},
                              error);
    if (r < 0)
        return r;

    const struct survey *survey = cursor_survey(query->cursor);
    chart.event = cursor_keep_main_event(query->cursor);
    if (!survey->has_times)
        return error_set(error, -ENODATA,
                         "a timeline needs the time of each sample, and this input has none");
    r = timeline_compute(query->cursor, buckets, names, &chart.timeline, error);
    if (r < 0)
        return r;

    json_t *head = json_survey(survey);
    json_object_set_new(head, "start", json_string(format_time_rfc3339(chart.timeline.start).text));
    json_object_set_new(head, "bucket_seconds", json_real((double)chart.timeline.width / SECOND));
    json_object_set_new(head, "buckets", json_count(chart.timeline.buckets));
    json_object_set_new(head, "gaps", describe_gaps(&survey->coverage));
    return json_write_with_items(head, "series", chart.timeline.series.count, make_series, &chart,
                                 &query->output, error);
}

const struct route route_timeline = {
    .path = "/v1/timeline",
    .params = (const char *const[]){"buckets", "limit", NULL},
    .takes_selection = true,
    .answer = answer,
};
