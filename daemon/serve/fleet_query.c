#include "serve/fleet_query.h"

#include "base/text.h"
#include "fleet/fleet_cursor.h"

#define PROFILE (FLEET_STACKS | FLEET_THREAD_NAMES | FLEET_PROCESS_NAMES)
#define MOST_BUCKETS 10000

/* The first row that fits a request counts; what has none gets PROFILE. */
static const struct need {
    const char *path, *param, *value;
    unsigned detail;
    size_t time_buckets; /* unless the request says */
} needs[] = {
    {"/v1/list", "what", "processes", FLEET_PROCESSES, 0},
    {"/v1/list", "what", "binaries", FLEET_STACKS, 0},
    {"/v1/list", "what", "units", FLEET_UNITS, 0},
    {"/v1/list", "what", "hosts", FLEET_HOSTS, 0},
    {"/v1/list", NULL, NULL, 0, 0},
    {"/v1/top", "by", "process", FLEET_PROCESSES, 0},
    {"/v1/top", "by", "unit", FLEET_UNITS, 0},
    {"/v1/top", "by", "host", FLEET_HOSTS, 0},
    {"/v1/top", NULL, NULL, FLEET_STACKS, 0},
    {"/v1/diff", NULL, NULL, FLEET_STACKS, 0},
    {"/v1/timeline", NULL, NULL, FLEET_PROCESS_NAMES, 300},
};

static const struct need *find_need(const struct query *query)
{
    static const struct need profile = {.detail = PROFILE};

    for (const struct need *need = needs; need < needs + ARRAY_SIZE(needs); need++)
        if (text_equal(need->path, query->route->path) &&
            (!need->param || text_equal(params_get(&query->params, need->param) ?: "", need->value)))
            return need;
    return &profile;
}

static int check_format(const struct query *query, struct error *error)
{
    const char *name = params_get(&query->params, "format");
    const struct format *format;

    if (name && format_find(name, &format, error) == 0 && format->needs_times)
        return error_set(
            error, -EINVAL,
            "the %s format needs single samples, and the fleet store has none, only sums; export "
            "it on the host itself, or use a format such as flamegraph or pprof",
            name);
    return 0;
}

int fleet_query_open(const struct query *query, const struct selection *selection, struct cursor **ret,
                     struct error *error)
{
    const struct need *need = find_need(query);
    uint64_t buckets = need->time_buckets;

    if (!query->service->fleet)
        return error_set(error, -EINVAL,
                         "--fleet needs a running perfconvd with the setting clickhouse, and cannot be used "
                         "with --store");

    int r = check_format(query, error);
    if (r == 0 && buckets > 0)
        r = params_unsigned(&query->params, "buckets", 1, MOST_BUCKETS, &buckets, error);
    if (r < 0)
        return r;

    struct fleet_request request = {selection, need->detail, buckets, query_limits(query)};
    return fleet_cursor_open(query->service->fleet, &request, ret, error);
}
