/* /v1/explain: the episodes of a selection, which are its spikes, steps and leaks. */
#include <math.h>

#include "query/explain/explain.h"
#include "serve/json_cost.h"
#include "serve/route.h"

#define DEFAULT_LIMIT 20
#define MOST_EPISODES 1000
#define MOST_MOVES 100

/* The fleet store gives a row for each stack in each bin, so it is asked for few, and for fewer if need be.
 */
#define FLEET_BINS 360
#define FEWEST_FLEET_BINS 20

static json_t *json_unit(const struct stored_thread *thread)
{
    return *thread->labels->unit ? json_text(thread->labels->unit) : json_null();
}

static json_t *json_who(const struct stored_thread *thread)
{
    return json_pack("{s:o, s:o}", "process", json_text(thread->process->name), "unit", json_unit(thread));
}

static json_t *json_rate(const struct history *history, double rate)
{
    return json_real(history->event->unit == UNIT_NANOSECONDS ? rate / SECOND : rate);
}

static json_t *json_percent(double rise)
{
    return isfinite(rise) ? json_real(100 * rise) : json_null();
}

static json_t *json_name(const struct name *name)
{
    return json_text(name->function->named ? name->function->name : name->text);
}

static json_t *json_path(const name_vector *path, bool only_app)
{
    json_t *names = json_array();

    VECTOR_FOREACH(name, path)
        if (!only_app || name->role == ROLE_APP || name == path->items + path->count - 1)
            json_array_append_new(names, json_name(name));
    return names;
}

static void set_function(json_t *object, const struct episode *episode)
{
    const struct name *name = episode_function(episode);
    const struct function *function = name ? name->function : NULL;

    json_object_set_new(object, "function", name ? json_name(name) : json_null());
    json_object_set_new(object, "full_name", name ? json_text(name->text) : json_null());
    json_object_set_new(object, "file",
                        function && *function->file ? json_text(function->file) : json_null());
    json_object_set_new(object, "line",
                        function && function->line ? json_count(function->line) : json_null());
    json_object_set_new(object, "path", json_path(&episode->path, false));
    json_object_set_new(object, "app_path", json_path(&episode->path, true));
    json_object_set_new(object, "below", json_path(&episode->below, true));
    json_object_set_new(object, "other_callers", json_boolean(episode->has_other_callers));
}

static json_t *describe_base(const struct episode *episode)
{
    if (!episode->base_thread)
        return json_null();

    json_t *base = json_who(episode->base_thread);
    json_object_set_new(base, "since", json_time(episode->base.since));
    json_object_set_new(base, "until", json_time(episode->base.until));
    return base;
}

static json_t *make_episode(const void *context, size_t index)
{
    static const char *const kinds[] = {
        [EPISODE_SPIKE] = "spike", [EPISODE_STEP] = "step", [EPISODE_LEAK] = "leak"};
    static const char *const causes[] = {[CAUSE_CODE] = "code", [CAUSE_LOAD] = "load", [CAUSE_NEW] = "new"};
    const struct explanation *explanation = context;
    const struct history *history = &explanation->history;
    const struct episode *episode = &explanation->findings.episodes.items[index];
    json_t *changes = json_array(), *hosts = json_array(), *host_rates = json_array();
    json_t *object = json_pack("{s:o, s:o, s:s, s:s}", "since", json_time(episode->span.since), "until",
                               episode->goes_on ? json_null() : json_time(episode->span.until), "kind",
                               kinds[episode->kind], "cause", causes[episode->cause]);

    VECTOR_FOREACH(change, &episode->changes)
        json_array_append_new(changes, json_text(*change));
    VECTOR_FOREACH(host, &episode->hosts) {
        json_array_append_new(hosts, json_text(host->name));
        json_array_append_new(host_rates, json_rate(history, host->rate));
    }
    json_object_update_new(object, json_who(episode->thread));
    set_function(object, episode);
    json_object_update_new(
        object,
        json_pack("{s:o, s:o, s:o, s:b, s:i, s:o, s:o, s:o, s:o, s:o}", "excess",
                  json_weight(history->event, episode->excess), "rate", json_rate(history, episode->rate),
                  "percent", json_percent(episode->rise), "recurs", episode->earlier_days > 0, "earlier_days",
                  (int)episode->earlier_days, "changes", changes, "hosts", hosts, "host_rates", host_rates,
                  "host_count", json_count(episode->host_count), "base", describe_base(episode)));
    return object;
}

static void set_other_findings(json_t *head, const struct explanation *explanation)
{
    const struct findings *findings = &explanation->findings;
    json_t *moved = json_array(), *visible = json_array(), *bursty = json_array();

    VECTOR_FOREACH(move, &findings->moves) {
        json_t *object = json_who(move->thread);

        json_object_set_new(object, "time", json_time(move->time));
        json_object_set_new(object, "from", move->from ? json_text(move->from) : json_null());
        json_object_set_new(object, "to", json_text(move->to));
        json_array_append_new(moved, object);
        if (json_array_size(moved) == MOST_MOVES)
            break;
    }
    VECTOR_FOREACH(sensitivity, &findings->sensitivities) {
        json_t *object = json_who(sensitivity->thread);

        json_object_set_new(object, "percent", json_percent(sensitivity->rise));
        json_object_set_new(object, "rate", json_rate(&explanation->history, sensitivity->rate));
        json_array_append_new(visible, object);
    }
    VECTOR_FOREACH(thread, &findings->bursty)
        json_array_append_new(bursty, json_who(*thread));
    json_object_set_new(head, "moved", moved);
    json_object_set_new(head, "bursty", bursty);
    json_object_set_new(head, "smallest_visible", visible);
}

static int open_another(void *context, const struct selection *selection, struct needs needs,
                        struct cursor **ret, struct error *error)
{
    return query_open_another(context, selection, needs, ret, error);
}

/* A first look, without any detail, tells the span and how long the hosts' windows are. */
static int open_fleet(struct query *query, int64_t *width, struct error *error)
{
    int r = query_open_cursor(query, (struct needs){0}, error);

    if (r < 0)
        return r;

    const struct survey *survey = cursor_survey(query->cursor);
    int64_t duration = survey->until - survey->since, window = MAX(survey->resolution, SECOND);
    query_close_cursor(query);
    r = -E2BIG;
    for (size_t bins = FLEET_BINS; r == -E2BIG && bins >= FEWEST_FLEET_BINS; bins /= 4) {
        *width = history_choose_width(duration, bins, window);
        r = query_open_cursor(query, HISTORY_NEEDS(*width), error);
    }
    return r;
}

static int answer(struct query *query, struct error *error)
{
    CLEANUP(explanation_free) struct explanation explanation = {0};
    struct explain_request request = {.source.opener = {open_another, query}, .selection = &query->selection};
    uint64_t limit = DEFAULT_LIMIT;
    int r = params_unsigned(&query->params, "limit", 0, MOST_EPISODES, &limit, error);

    if (r >= 0)
        r = query->selection.fleet ? open_fleet(query, &request.source.step, error)
                                   : query_open_cursor(query, HISTORY_NEEDS(0), error);
    if (r < 0)
        return r;

    const struct survey *survey = cursor_survey(query->cursor);
    cursor_keep_main_event(query->cursor);
    if (!survey->has_times)
        return error_set(error, -ENODATA, "explain needs the time of each sample, and this input has none");
    request.limit = limit ?: MOST_EPISODES;
    r = explain(query->cursor, &request, &explanation, error);
    if (r < 0)
        return r;

    json_t *head = json_survey(survey);
    json_object_set_new(head, "bin_seconds", json_real((double)explanation.history.width / SECOND));
    json_object_set_new(head, "fleet", json_boolean(query->selection.fleet));
    json_object_set_new(head, "is_level", json_boolean(explanation.history.is_heap));
    json_object_set_new(head, "episode_count", json_count(explanation.episode_count));
    set_other_findings(head, &explanation);
    return json_write_with_items(head, "episodes", explanation.findings.episodes.count, make_episode,
                                 &explanation, &query->output, error);
}

const struct route route_explain = {
    .path = "/v1/explain",
    .params = (const char *const[]){"limit", NULL},
    .takes_selection = true,
    .answer = answer,
};
