/* /v1/status: what the daemon is doing, what its store holds, and what went wrong. */
#include "base/clock.h"
#include "query/store_summary.h"
#include "serve/json.h"
#include "serve/route.h"

/* Carries a number from prepare() to answer(), which removes it. */
#define UNSTORED_KEY "unstored"

/* The status waits for names, to count the addresses that stay unnamed. The wait is short, because it must
 * also answer when naming is stuck. */
#define STATUS_PATIENCE (5 * SECOND)

static const char *const kind_names[] = {
    [PROBLEM_KIND_LOST] = "lost",
    [PROBLEM_KIND_TRUNCATED] = "truncated",
    [PROBLEM_KIND_UNNAMED] = "unnamed",
    [PROBLEM_KIND_OTHER] = "other",
};

static json_t *prepare(const struct service *service)
{
    json_t *status = json_pack("{s:s, s:n}", "version", PERFCONV_VERSION, "backend");

    service->describe(service->context, status);
    json_object_set_new(status, UNSTORED_KEY, json_count(service->unstored_losses(service->context)));
    return status;
}

static void add_unstored_losses(struct store_summary *summary, uint64_t count)
{
    if (count == 0)
        return;
    VECTOR_FOREACH(problem, &summary->problems)
        if (problem->problem == PROBLEM_STORE_FAILED) {
            problem->count += count;
            return;
        }
    vector_push(&summary->problems, (struct problem_count){PROBLEM_STORE_FAILED, xstrdup(""), count});
}

static int compare_problems(const void *a, const void *b)
{
    const struct problem_count *first = a, *second = b;

    if (first->count != second->count)
        return COMPARE(second->count, first->count);
    if (first->problem != second->problem)
        return COMPARE(first->problem, second->problem);
    return strcmp(first->subject, second->subject);
}

static json_t *describe_samples(const struct store_summary *summary)
{
    uint64_t totals[ARRAY_SIZE(kind_names)] = {0};

    VECTOR_FOREACH(problem, &summary->problems)
        totals[problem_describe(problem->problem)->kind] += problem->count;
    return json_pack("{s:o, s:o, s:o}", "stored", json_count(summary->samples), "lost",
                     json_count(totals[PROBLEM_KIND_LOST]), "truncated",
                     json_count(totals[PROBLEM_KIND_TRUNCATED]));
}

static json_t *describe_store(const struct store_summary *summary, const char *path)
{
    json_t *store = json_object(), *warnings = json_array();

    VECTOR_FOREACH(warning, &summary->warnings)
        json_array_append_new(warnings, json_text(*warning));
    json_object_set_new(store, "path", json_text(path));
    json_object_set_new(store, "bytes", json_count(summary->bytes));
    json_object_set_new(store, "segments", json_count(summary->segments));
    json_object_set_new(store, "runs", json_count(summary->runs.count));
    json_object_set_new(store, "oldest", json_time(summary->first_time));
    json_object_set_new(store, "newest", json_time(summary->last_time));
    json_object_set_new(store, "oldest_full_detail", json_time(summary->first_full_time));
    json_object_set_new(store, "thinned_segments", json_count(summary->thinned_segments));
    json_object_update_new(
        store, json_pack("{s:n, s:n, s:n, s:n}", "max_size", "max_age", "writable", "write_error"));
    json_object_set_new(store, "warnings", warnings);
    return store;
}

static json_t *describe_problems(const struct store_summary *summary)
{
    json_t *problems = json_array();

    VECTOR_FOREACH(problem, &summary->problems) {
        const struct problem_description *description = problem_describe(problem->problem);
        json_t *entry =
            json_pack("{s:s, s:s}", "kind", kind_names[description->kind], "cause", description->name);

        json_object_set_new(entry, "binary", *problem->subject ? json_text(problem->subject) : json_null());
        json_object_set_new(entry, "count", json_count(problem->count));
        json_object_set_new(entry, "explanation", json_text(description->explanation));
        json_object_set_new(entry, "remedy", json_text(description->remedy));
        json_array_append_new(problems, entry);
    }
    return problems;
}

static int answer(struct query *query, struct error *error)
{
    CLEANUP(store_summary_free) struct store_summary summary = {0};
    struct catalog *catalog = query->service->catalog;
    json_t *status = query->snapshot;

    query_await_names(query, INT64_MAX, STATUS_PATIENCE);
    int r = store_summarize(catalog, &summary, error);

    if (r < 0)
        return r;
    add_unstored_losses(&summary, (uint64_t)json_integer_value(json_object_get(status, UNSTORED_KEY)));
    json_object_del(status, UNSTORED_KEY);
    vector_sort(&summary.problems, compare_problems);

    json_object_set_new(status, "samples", describe_samples(&summary));

    /* Only a daemon that collects has limits, and knows whether it can write. */
    json_t *store = describe_store(&summary, catalog_path(catalog));
    json_object_set_new(store, "exported", json_boolean(catalog_is_archive(catalog)));
    json_object_update(store, json_object_get(status, "store"));
    json_object_set_new(status, "store", store);
    json_object_set_new(status, "problems", describe_problems(&summary));
    return json_write_reply(json_incref(status), JSON_INDENT(2), &query->output, error);
}

const struct route route_status = {
    .path = "/v1/status",
    .quick = true,
    .prepare = prepare,
    .answer = answer,
};
