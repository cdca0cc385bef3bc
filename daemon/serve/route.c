#include "serve/route.h"

#include "base/text.h"
#include "protocol/protocol.h"

static const struct route *const routes[] = {
    &route_status,    &route_list,       &route_export,  &route_check,    &route_top,
    &route_calls,     &route_source,     &route_diff,    &route_timeline, &route_flamegraph,
    &route_symbolize, &route_debug_file, &route_explain,
};

int route_find(const char *path, const struct route **ret, struct error *error)
{
    CLEANUP(buffer_free) struct buffer paths = {0};

    for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
        if (text_equal(routes[i]->path, path)) {
            *ret = routes[i];
            return 0;
        }
        buffer_printf(&paths, "%s%s", i > 0 ? ", " : "", routes[i]->path);
    }
    return error_set(error, -ENOENT, "there is no route '%.100s'; there are %s", path, buffer_text(&paths));
}

json_t *route_describe_service(const struct service *service)
{
    json_t *status = json_object();

    service->describe(service->context, status);
    return status;
}

bool route_has_param(const struct route *route, const char *name)
{
    for (const char *const *param = route->params; param && *param; param++)
        if (text_equal(*param, name))
            return true;
    if (route->takes_base && text_after(name, BASE_PREFIX))
        name += strlen(BASE_PREFIX);
    return route->takes_selection && selection_has_param(name);
}
