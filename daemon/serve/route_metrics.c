/* /metrics: the daemon's own health, in Prometheus's text format. It lists the store's folder, and opens no
 * segment. No label holds text from outside, so none needs escaping. */
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "segment/folder.h"
#include "serve/route.h"

/* Prometheus's own convention: the name of a counter, and of nothing else, ends in _total. */
static void begin_family(struct buffer *text, const char *name, const char *help)
{
    buffer_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                  text_ends_with(name, "_total") ? "counter" : "gauge");
}

static void add_single(struct buffer *text, const char *name, const char *help, double value)
{
    begin_family(text, name, help);
    buffer_printf(text, "%s %.15g\n", name, value);
}

static void add_labelled(struct buffer *text, const char *name, const char *label, const char *label_value,
                         double value)
{
    buffer_printf(text, "%s{%s=\"%s\"} %.15g\n", name, label, label_value, value);
}

/* 0 if it is absent; true is 1. */
static double number_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    return json_is_true(value) ? 1 : json_number_value(value);
}

/* Every cause is there from the start, since rate() misses the step by which a series appears. */
static void add_causes(struct buffer *text, const char *name, const char *help, enum problem_kind kind,
                       const json_t *totals)
{
    begin_family(text, name, help);
    for (enum problem problem = PROBLEM_NONE + 1; problem < PROBLEM_COUNT; problem++) {
        const struct problem_description *cause = problem_describe(problem);

        if (cause->kind == kind)
            add_labelled(text, name, "cause", cause->name,
                         number_at(json_object_get(totals, "problems"), cause->name));
    }
}

static void add_sampling(struct buffer *text, const json_t *status)
{
    const json_t *totals = json_object_get(status, "since_start");

    begin_family(text, "perfconv_info", "The daemon's version, and how it takes samples.");
    buffer_printf(text, "perfconv_info{version=\"" PERFCONV_VERSION "\",backend=\"%s\"} 1\n",
                  json_string_value(json_object_get(status, "backend")) ?: "none");
    add_single(text, "perfconv_samples_stored_total", "Samples committed to the store.",
               number_at(totals, "stored"));
    add_causes(text, "perfconv_samples_lost_total", "Samples that were not stored.", PROBLEM_KIND_LOST,
               totals);
    add_causes(text, "perfconv_samples_truncated_total", "Stored samples whose stack is not whole.",
               PROBLEM_KIND_TRUNCATED, totals);
}

static void add_store(struct buffer *text, const json_t *store, const char *path)
{
    CLEANUP(folder_listing_free) struct folder_listing listing = {0};
    struct error error;

    if (folder_measure(path, &listing, &error) == 0)
        add_single(text, "perfconv_store_bytes", "The size of the store's files.", (double)listing.bytes);
    if (!store)
        return;
    add_single(text, "perfconv_store_limit_bytes", "The setting max-size.", number_at(store, "max_size"));
    add_single(text, "perfconv_store_writable", "0 while commits fail.", number_at(store, "writable"));
}

static void add_shipping(struct buffer *text, const json_t *destinations)
{
    static const struct {
        const char *name, *key, *help;
    } families[] = {
        {"perfconv_shipping_lag_seconds", "lag_seconds", "The age of the oldest window that is waiting."},
        {"perfconv_shipping_failing", "failing", "1 if the last attempt failed."},
        {"perfconv_shipping_failures_total", "failures", "Attempts that failed."},
        {"perfconv_shipping_samples_total", "samples", "Samples that were delivered."},
        {"perfconv_shipping_expired_samples_total", "expired_samples", "Samples too old for the server."},
        {"perfconv_shipping_dropped_batches_total", "dropped_batches", "Batches refused for good."},
    };

    for (size_t i = 0; json_array_size(destinations) > 0 && i < ARRAY_SIZE(families); i++) {
        begin_family(text, families[i].name, families[i].help);
        for (size_t j = 0; j < json_array_size(destinations); j++) {
            const json_t *state = json_array_get(destinations, j);

            add_labelled(text, families[i].name, "destination",
                         json_string_value(json_object_get(state, "destination")),
                         number_at(state, families[i].key));
        }
    }
}

static void add_process(struct buffer *text)
{
    struct timespec used;
    char sizes[256];

    if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) == 0)
        add_single(text, "process_cpu_seconds_total", "User and system time of the working process.",
                   (double)used.tv_sec + (double)used.tv_nsec / SECOND);
    if (file_read_line("/proc/self/statm", sizes, sizeof(sizes)) == 0)
        add_single(text, "process_resident_memory_bytes", "Resident memory of the working process.",
                   (double)strtoull(sizes + strcspn(sizes, " "), NULL, 10) * getpagesize());
}

static int answer(struct query *query, struct error *error)
{
    struct buffer *text = &query->output.buffer;

    (void)error;
    query->reply->content_type = "text/plain; version=0.0.4; charset=utf-8";
    add_sampling(text, query->snapshot);
    add_store(text, json_object_get(query->snapshot, "store"), catalog_path(query->service->catalog));
    add_shipping(text, json_object_get(query->snapshot, "shipping"));
    add_process(text);
    return 0;
}

const struct route route_metrics = {
    .path = "/metrics",
    .quick = true,
    .takes_store_as_is = true,
    .prepare = route_describe_service,
    .answer = answer,
};
