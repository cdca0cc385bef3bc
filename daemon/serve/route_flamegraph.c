/* /v1/flamegraph: the data of the flamegraph format without its page. */
#include "export/flame_json.h"
#include "serve/route.h"

static int answer(struct query *query, struct error *error)
{
    int r = query_open_cursor(query, error);

    if (r >= 0 && query->base_params.count > 0)
        r = query_open_base(query, error);
    else if (r >= 0)
        cursor_keep_main_event(query->cursor);
    return r < 0 ? r : flame_json_write(query->cursor, query->base, &query->output, error);
}

const struct route route_flamegraph = {
    .path = "/v1/flamegraph",
    .takes_selection = true,
    .takes_base = true,
    .answer = answer,
};
