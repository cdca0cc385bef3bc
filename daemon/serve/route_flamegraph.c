/* /v1/flamegraph: the data of the flamegraph format without its page. */
#include "export/flamegraph/flame_json.h"
#include "serve/json.h"
#include "serve/route.h"

static int answer(struct query *query, struct error *error)
{
    struct needs needs = {
        .detail = DETAIL_PROFILE, .sums = true, .tree_order = query->base_params.count == 0};
    int r = query_open_cursor(query, needs, error);

    if (r >= 0 && query->base_params.count > 0)
        r = query_open_base(query, error);
    if (r < 0)
        return r;
    cursor_keep_main_event(query->cursor);
    buffer_add_text(&query->output.buffer, "{\"graph\":");
    r = flame_json_write(query->cursor, query->base, &query->params, &query->output, error);
    if (r < 0)
        return r;

    /* The notes go in the body too, since a browser hides trailers from a page. */
    json_t *notes = json_array();
    VECTOR_FOREACH(note, cursor_notes(query->cursor))
        json_array_append_new(notes, json_text(*note));
    buffer_add_text(&query->output.buffer, ",\"notes\":");
    r = json_write(notes, 0, &query->output, error);
    buffer_add_text(&query->output.buffer, "}\n");
    return r;
}

const struct route route_flamegraph = {
    .path = "/v1/flamegraph",
    .params = (const char *const[]){"per", "drift", "rough", NULL},
    .takes_selection = true,
    .takes_base = true,
    .answer = answer,
};
