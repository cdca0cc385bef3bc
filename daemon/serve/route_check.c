/* /v1/check: reads the whole store, and lists what is wrong with it. */
#include "serve/json.h"
#include "serve/route.h"
#include "upkeep/verify.h"

/* Returns whether the segment is still there. */
static bool check_segment(const struct segment_entry *entry, json_t *list)
{
    CLEANUP(string_vector_free) string_vector problems = {0};
    int r = entry->trouble ? 0 : segment_verify(entry->stem, &problems);

    if (entry->trouble)
        json_array_append_new(list, json_text(entry->trouble));
    VECTOR_FOREACH(problem, &problems)
        json_array_append_new(list, json_text(*problem));
    return r != -ENOENT;
}

static int answer(struct query *query, struct error *error)
{
    CLEANUP(segment_list_free) segment_list segments = {0};
    json_auto_t *problems = json_array();
    size_t checked = 0;
    int r = catalog_list(query->service->catalog, &segments, error);

    if (r < 0)
        return r;
    VECTOR_FOREACH(entry, &segments) {
        if (query->reply->cancelled)
            return error_set(error, -ECANCELED, "the check was cancelled");
        checked += check_segment(entry, problems);
    }
    return json_write_reply(json_pack("{s:o, s:O}", "segments", json_count(checked), "problems", problems),
                            JSON_INDENT(2), &query->output, error);
}

const struct route route_check = {
    .path = "/v1/check",
    .answer = answer,
};
