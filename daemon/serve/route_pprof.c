/* /debug/pprof/profile and /debug/pprof/heap: as a Go program serves them, but from the store. */
#include "base/clock.h"
#include "base/text.h"
#include "export/pprof/pprof.h"
#include "serve/route.h"

#define MOST_SECONDS 300
#define DEFAULT_SECONDS 30        /* as in Go */
#define RECENT_ALLOCATIONS MINUTE /* what a heap profile's alloc values cover, unless it is given seconds */

static int find_delay(const struct query *query, int64_t *ret, struct error *error)
{
    uint64_t seconds = query->route == &route_pprof_profile ? DEFAULT_SECONDS : 0;
    int r = params_unsigned(&query->params, "seconds", 1, MOST_SECONDS, &seconds, error);

    *ret = (int64_t)seconds * SECOND;
    return r;
}

/* A scraper takes an error for a target that is down, so a quiet window is a profile without samples. */
static int write_window(struct query *query, const struct stored_event *event, int64_t since, int64_t until,
                        struct error *error)
{
    /* Parca takes a profile that has a duration for a difference, and adds those up. */
    struct pprof_window window =
        query->delay ? (struct pprof_window){.event = event, .start = since, .duration = until - since}
                     : (struct pprof_window){.event = event, .start = until};
    struct cursor_limits limits = query_limits(query);

    query_await_names(query, until, NAMING_PATIENCE);
    query->selection = (struct selection){.since = since, .until = until, .event = event->name};
    int r = cursor_open(query->service->catalog, &query->selection,
                        (struct needs){.detail = DETAIL_PROFILE, .sums = true, .sum_use = SUMS_FOR_PROFILE},
                        &limits, &query->cursor, error);
    if (r < 0 && r != -ENODATA)
        return r;
    if (r >= 0) {
        window.cursor = query->cursor;
        window.event = cursor_keep_main_event(query->cursor);
    }
    query->reply->content_type = pprof_format.content_type;
    return pprof_write_window(&window, &query->output, error);
}

/* By what the daemon samples rather than by what the window has, so that every scrape is of one event. */
static const char *choose_event(const json_t *events)
{
    static const char *const preferred[] = {"cpu-clock", "task-clock", "cycles", ""};

    for (size_t i = 0; i < ARRAY_SIZE(preferred); i++)
        for (size_t j = 0; j < json_array_size(events); j++) {
            const char *name = json_string_value(json_array_get(events, j));

            if (text_after(name, preferred[i]))
                return name;
        }
    return preferred[0];
}

static int answer_profile(struct query *query, struct error *error)
{
    const char *name = choose_event(json_object_get(query->snapshot, "events"));
    json_int_t frequency = json_integer_value(json_object_get(query->snapshot, "frequency"));
    bool is_clock = text_after(name, "cpu-clock") || text_after(name, "task-clock");
    struct stored_event event = {.name = name,
                                 .kind = EVENT_COUNTER,
                                 .unit = is_clock ? UNIT_NANOSECONDS : UNIT_COUNT,
                                 .samples = (uint64_t)frequency,
                                 .weight = is_clock && frequency > 0 ? SECOND : 0};

    return write_window(query, &event, query->arrival, query->arrival + query->delay, error);
}

static int answer_heap(struct query *query, struct error *error)
{
    struct stored_event event = {.name = HEAP_EVENT_NAME, .kind = EVENT_HEAP, .unit = UNIT_BYTES};

    /* The store learns that blocks are still live when it is flushed, so the window must reach past that. */
    return write_window(query, &event, query->arrival - (query->delay ? 0 : RECENT_ALLOCATIONS), clock_wall(),
                        error);
}

const struct route route_pprof_profile = {
    .path = "/debug/pprof/profile",
    .params = (const char *const[]){"seconds", NULL},
    .delay = find_delay,
    .prepare = route_describe_service,
    .answer = answer_profile,
};

const struct route route_pprof_heap = {
    .path = "/debug/pprof/heap",
    .params = (const char *const[]){"seconds", "gc", NULL}, /* gc is Go's, and means nothing here */
    .delay = find_delay,
    .answer = answer_heap,
};
