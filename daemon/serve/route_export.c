/* /v1/export: a selection in one of the formats. */
#include "base/text.h"
#include "protocol/protocol.h"
#include "serve/route.h"

static int find_format(const struct query *query, const struct format **ret, struct error *error)
{
    const char *name = params_get(&query->params, "format");

    if (name)
        return format_find(name, ret, error);
    return error_set(error, -EINVAL, "the parameter 'format' is missing; try format=folded");
}

static int check(const struct query *query, struct error *error)
{
    const struct format *format;
    int r = find_format(query, &format, error);

    if (r < 0)
        return r;
    VECTOR_FOREACH(param, &query->params)
        if (!route_has_param(query->route, param->name) && !format_has_option(format, param->name))
            return error_set(error, -EINVAL, "an export as %s has no parameter '%s'", format->name,
                             param->name);
    VECTOR_FOREACH(param, &query->params)
        if (text_after(param->name, BASE_PREFIX) && !format->compares)
            return error_set(error, -EINVAL, "an export as %s cannot show a comparison", format->name);
    return 0;
}

static int answer(struct query *query, struct error *error)
{
    const struct format *format;
    int r = find_format(query, &format, error);

    if (r < 0)
        return r;
    if (query->body.size > 0 && !format->options)
        return error_set(error, -EINVAL, "an export as %s takes no side file", format->name);
    if (query->selection.fleet && (format->needs_times || format->needs_segments))
        return error_set(
            error, -EINVAL,
            "the %s format needs single samples, and the fleet store has none, only sums; export "
            "it on the host itself, or use a format such as flamegraph or pprof",
            format->name);

    struct needs needs = {.detail = DETAIL_PROFILE,
                          .sums = format->reads_sums,
                          .tree_order = format->reads_sums && query->base_params.count == 0,
                          .sum_use = format->hides_thread_ids ? SUMS_FOR_STACKS : SUMS_FOR_PROFILE};
    r = query_open_cursor(query, needs, error);
    if (r >= 0 && query->base_params.count > 0)
        r = query_open_base(query, error);
    if (r < 0)
        return r;

    struct export_request request = {
        .cursor = query->cursor,
        .base = query->base,
        .params = &query->params,
        .side_file = query->body.size > 0 ? &query->body : NULL,
        .output = &query->output,
    };
    query->reply->content_type = format->content_type;
    return format_export(format, &request, error);
}

const struct route route_export = {
    .path = "/v1/export",
    .params = (const char *const[]){"format", NULL},
    .takes_selection = true,
    .takes_base = true,
    .takes_body = true,
    .check = check,
    .answer = answer,
};
