/* The life of one request: its parameters, its cursors, and the end of its reply. */
#include "base/clock.h"
#include "base/text.h"
#include "base/time_text.h"
#include "fleet/fleet_cursor.h"
#include "protocol/protocol.h"
#include "query/analyze/grouping.h"
#include "serve/route.h"

#define QUERY_MEMORY (1 * GIB)

static int check_params(const struct query *query, struct error *error)
{
    if (query->route->check)
        return query->route->check(query, error);
    VECTOR_FOREACH(param, &query->params)
        if (!route_has_param(query->route, param->name))
            return error_set(error, -EINVAL, "%s has no parameter '%s'", query->route->path, param->name);
    return 0;
}

static int parse_base(struct query *query, int64_t now, struct error *error)
{
    VECTOR_FOREACH(param, &query->params)
        if (text_after(param->name, BASE_PREFIX))
            params_add(&query->base_params, param->name + strlen(BASE_PREFIX), param->value);

    int r = selection_parse(&query->base_params, now, &query->base_selection, error);
    if (r < 0)
        error_prefix(error, "in the base");
    else if (!query->base_selection.event)
        query->base_selection.event = query->selection.event;
    if (!params_get(&query->base_params, "fleet"))
        query->base_selection.fleet = query->selection.fleet;
    if (!params_get(&query->base_params, "frames"))
        query->base_selection.frames = query->selection.frames;
    return r;
}

/* Before the query is scheduled, since its event decides what must be stored first. */
static int fit_to_grouping(struct query *query, struct error *error)
{
    struct grouping by;
    int r = grouping_parse(&query->params, &by, error);

    if (r >= 0)
        r = grouping_fit_selection(by, &query->selection, error);
    if (r >= 0 && query->route->takes_base)
        r = grouping_fit_selection(by, &query->base_selection, error);
    return r;
}

int query_parse(struct query *query, const char *query_string, struct error *error)
{
    int64_t now = clock_wall();
    int r = query_string_parse(query_string, &query->params, error);

    format_times_in_utc(query->times_in_utc);
    if (r >= 0)
        r = check_params(query, error);
    if (r >= 0 && query->route->delay)
        r = query->route->delay(query, &query->delay, error);
    if (r >= 0 && query->route->takes_selection)
        r = selection_parse(&query->params, now, &query->selection, error);
    if (r >= 0 && query->route->takes_base)
        r = parse_base(query, now, error);
    if (r >= 0 && route_has_param(query->route, "by"))
        r = fit_to_grouping(query, error);
    format_times_in_utc(false);
    return r;
}

void query_note(struct query *query, const char *note)
{
    vector_push(&query->notes, xstrdup(note));
}

struct cursor_limits query_limits(const struct query *query)
{
    return (struct cursor_limits){.memory = QUERY_MEMORY, .cancelled = &query->reply->cancelled};
}

int query_open_another(const struct query *query, const struct selection *selection, struct needs needs,
                       struct cursor **ret, struct error *error)
{
    struct cursor_limits limits = query_limits(query);

    if (!selection->fleet)
        return cursor_open(query->service->catalog, selection, needs, &limits, ret, error);
    if (!query->service->fleet)
        return error_set(error, -EINVAL,
                         "--fleet needs a running perfconvd with the setting clickhouse, and cannot be used "
                         "with --store");
    return fleet_cursor_open(query->service->fleet, &(struct fleet_request){selection, needs, limits}, ret,
                             error);
}

/* A sentence on the samples lost since the last commit, which the store cannot know of; or NULL. */
static char *describe_outage(const struct query *query)
{
    uint64_t lost = query->selection.fleet ? 0 : query->service->unstored_losses(query->service->context);

    return lost == 0 ? NULL
                     : xasprintf("the store cannot be written, and %ju samples have been lost since its last "
                                 "commit; see `perfconvctl status`",
                                 (uintmax_t)lost);
}

void query_await_names(struct query *query, int64_t until, int64_t patience)
{
    if (!query->service->settle(query->service->context, until, patience))
        query_note(query, "the newest samples are still being named; ask again for their names");
}

/* Until when a selection may take samples that this daemon names. The runs in its store are others' work. */
static int64_t own_samples_until(const struct query *query, const struct selection *selection)
{
    bool is_of_others = selection->fleet || (selection->run > 0 && catalog_is_live(query->service->catalog));

    return is_of_others ? INT64_MIN : selection->until;
}

int query_open_cursor(struct query *query, struct needs needs, struct error *error)
{
    query->needs = needs;
    query->needs.rates |= query->base_params.count > 0;

    int64_t until = own_samples_until(query, &query->selection);
    if (query->base_params.count > 0)
        until = MAX(until, own_samples_until(query, &query->base_selection));
    if (needs.detail & DETAIL_STACKS && !needs.without_names && until > INT64_MIN)
        query_await_names(query, until, NAMING_PATIENCE);

    int r = query_open_another(query, &query->selection, query->needs, &query->cursor, error);
    AUTO_FREE char *outage = describe_outage(query);
    if (r == -ENODATA && outage)
        error_format(error, "%s; %s", error->message, outage);
    if (r < 0)
        return r;
    VECTOR_FOREACH(note, &query->notes)
        cursor_note(query->cursor, "%s", *note);
    if (outage)
        cursor_note(query->cursor, "warning: %s", outage);
    query->reply->notes = cursor_notes(query->cursor);
    return 0;
}

void query_close_cursor(struct query *query)
{
    query->reply->notes = &query->notes;
    cursor_close(TAKE(query->cursor));
}

/* cycles:u may stand for cycles, and one CPU clock for another. */
static bool are_comparable(const struct stored_event *a, const struct stored_event *b)
{
    size_t length = a->kind == EVENT_TRACEPOINT ? strlen(a->name) : strcspn(a->name, ":");

    return (event_is_cpu_time(a) && event_is_cpu_time(b)) ||
           (a->kind == b->kind && strncmp(a->name, b->name, length) == 0 && strchr(":", b->name[length]));
}

int query_open_base(struct query *query, struct error *error)
{
    const struct stored_event *event = cursor_keep_main_event(query->cursor), *match = NULL;
    int r = query_open_another(query, &query->base_selection, query->needs, &query->base, error);

    if (r < 0) {
        error_prefix(error, "in the base");
        return r;
    }
    const struct survey *survey = cursor_survey(query->base);
    for (size_t i = 0; i < survey->event_count; i++)
        if (text_equal(survey->events[i]->name, event->name) ||
            (!match && are_comparable(event, survey->events[i])))
            match = survey->events[i];
    if (!match)
        return error_set(error, -ENODATA,
                         "the base has no samples of %s, and its %s cannot be compared with them; "
                         "choose an event that both have with --event",
                         event->name, survey->events[0]->name);
    cursor_keep_event(query->base, match);
    VECTOR_FOREACH(note, cursor_notes(query->base))
        cursor_note(query->cursor, "base: %s", *note);
    if (!text_equal(match->name, event->name))
        cursor_note(query->cursor, "base: its event is %s, not %s", match->name, event->name);
    return 0;
}

static bool reads_own_store(const struct query *query)
{
    return !query->selection.fleet || (query->route->takes_base && !query->base_selection.fleet);
}

void query_run(struct query *query)
{
    struct error error = {"the query failed"};

    memory_pool_join();
    format_times_in_utc(query->times_in_utc);
    query->reply->content_type = JSON_CONTENT_TYPE;
    query->reply->notes = &query->notes;
    query->output = (struct output){.deliver = reply_deliver, .context = query->reply};
    if (reads_own_store(query) && !query->route->takes_store_as_is)
        query->service->settle(query->service->context, INT64_MIN, 0);

    int r = query->route->answer(query, &error);
    if (r >= 0)
        r = output_flush(&query->output, &error);
    if (r == -ECANCELED) /* a client that is still there can have been cancelled for no other reason */
        error_format(&error, "perfconvd is stopping");
    reply_end(query->reply, r, &error);

    /* These can be large, and freeing them here spares the loop thread. */
    cursor_close(TAKE(query->cursor));
    cursor_close(TAKE(query->base));
    buffer_free(&query->output.buffer);
    buffer_free(&query->body);
    memory_pool_leave();
}

void query_free(struct query *query)
{
    selection_free(&query->selection);
    selection_free(&query->base_selection);
    params_free(&query->base_params);
    params_free(&query->params);
    string_vector_free(&query->notes);
    json_decref(query->snapshot);
}
