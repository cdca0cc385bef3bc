/* /v1/debug-file: takes a piece of a binary or debug file, for /v1/symbolize. Without a body, it says which
 * builds are worth sending. */
#include "base/hash.h"
#include "fleet/fleet_names.h"
#include "ingest/late_names.h"
#include "ingest/recorder.h"
#include "segment/folder.h"
#include "serve/json.h"
#include "serve/route.h"
#include "symbols/brought_files.h"
#include "symbols/debug_cache.h"

struct builds {
    json_t *list;
    struct hash_map seen;
};

static void add_build(struct builds *builds, const char *path, const char *build_id, bool can_be_named)
{
    uint64_t key = hash_text(path, hash_text(build_id, can_be_named));

    if (is_build_id(build_id) && hash_map_put(&builds->seen, key)->number++ == 0)
        json_array_append_new(builds->list, json_pack("{s:o, s:s, s:b}", "path", json_text(path), "build_id",
                                                      build_id, "can_be_named", can_be_named));
}

/* A segment that cannot be read is reported by /v1/symbolize. */
static int add_builds_of_store(const struct query *query, struct builds *builds, struct error *error)
{
    CLEANUP(segment_list_free) segment_list segments = {0};
    int r = catalog_list(query->service->catalog, &segments, error);

    VECTOR_FOREACH(entry, &segments) {
        CLEANUP(segment_free) struct segment segment = {0};
        struct error ignored;

        if (query->reply->cancelled)
            return error_set(error, -ECANCELED, "the query was cancelled");
        (void)segment_load(entry->stem, &(struct segment_query){.tables = true}, &segment, &ignored);
        VECTOR_FOREACH(row, &segment.binaries)
            add_build(builds, row->path, row->build_id, late_names_can_name(row));
    }
    return r;
}

static void add_builds_of_fleet(struct query *query, struct builds *builds)
{
    CLEANUP(params_free) param_list paths = {0};
    struct error error;

    if (fleet_names_list_builds(query->service->fleet, &query->reply->cancelled, &paths, &error) < 0)
        vector_push(&query->notes, xasprintf("warning: cannot ask the fleet store: %s", error.message));
    VECTOR_FOREACH(build, &paths)
        add_build(builds, build->value, build->name, true);
}

static int list_builds(struct query *query, json_t *reply, struct error *error)
{
    struct builds builds = {.list = json_array()};
    int r = add_builds_of_store(query, &builds, error);

    if (r == 0 && query->service->fleet)
        add_builds_of_fleet(query, &builds);
    hash_map_free(&builds.seen);
    json_object_set_new(reply, "builds", builds.list);
    json_object_set_new(reply, "room", json_count(debug_cache_room()));
    return r;
}

static int take_piece(const struct query *query, json_t *reply, struct error *error)
{
    const param_list *params = &query->params;
    struct file_piece piece = {.build_id = params_get(params, "build-id") ?: "",
                               .file_size = query->body.size,
                               .bytes = reader_of(query->body.data, query->body.size)};
    int r = params_unsigned(params, "upload", 0, UINT64_MAX, &piece.upload, error);

    if (r == 0)
        r = params_unsigned(params, "offset", 0, INT64_MAX, &piece.offset, error);
    if (r == 0)
        r = params_unsigned(params, "size", 1, INT64_MAX, &piece.file_size, error);
    if (r == 0)
        r = brought_files_receive(query->service->brought, &piece, error);
    if (r == 0 && piece.offset == 0 && query->service->recorder)
        recorder_make_room(query->service->recorder);
    json_object_set_new(reply, "received", json_count(piece.offset + piece.bytes.size));
    return r;
}

static int answer(struct query *query, struct error *error)
{
    json_auto_t *reply = json_object();
    bool is_piece = query->body.size > 0 || query->params.count > 0;
    int r = is_piece ? take_piece(query, reply, error) : list_builds(query, reply, error);

    if (r < 0)
        return r;
    return json_write_reply(json_incref(reply), JSON_INDENT(2), &query->output, error);
}

const struct route route_debug_file = {
    .path = "/v1/debug-file",
    .params = (const char *const[]){"build-id", "upload", "offset", "size", NULL},
    .takes_body = true,
    .answer = answer,
};
