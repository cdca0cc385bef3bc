/* /v1/symbolize: names stored frames again. The body lists the build IDs to do that for, or is "all". */
#include "base/text.h"
#include "fleet/fleet_names.h"
#include "ingest/late_names.h"
#include "ingest/recorder.h"
#include "serve/json.h"
#include "serve/route.h"
#include "symbols/brought_files.h"

#define MOST_BUILD_IDS 10000

static int read_build_ids(struct buffer *body, string_vector *ret, struct error *error)
{
    bool is_for_all = false;

    for (char *rest = buffer_text(body), *word; (word = strsep(&rest, " \r\n"));) {
        if (text_equal(word, "all"))
            is_for_all = true;
        else if (is_build_id(word) && ret->count < MOST_BUILD_IDS)
            vector_push(ret, xstrdup(word));
        else if (*word)
            return error_set(error, -EINVAL, "'%.80s' is not one of up to %d build IDs in lower-case hex",
                             word, MOST_BUILD_IDS);
    }
    if (is_for_all == (ret->count > 0))
        return error_set(error, -EINVAL, "this changes the store, so POST either build IDs or the word all");
    return 0;
}

static int compare_gains(const void *left, const void *right)
{
    const struct binary_gains *a = left, *b = right;

    return COMPARE(b->named, a->named) ?: COMPARE(b->lined, a->lined) ?: COMPARE(b->nameless, a->nameless) ?: strcmp(a->path, b->path);
}

static json_t *describe_gains(struct name_gains *gains)
{
    json_t *list = json_array();

    vector_sort(&gains->binaries, compare_gains);
    VECTOR_FOREACH(binary, &gains->binaries)
        json_array_append_new(
            list, json_pack("{s:o, s:o, s:o, s:o, s:o}", "path", json_text(binary->path), "build_id",
                            json_text(binary->build_id), "named", json_count(binary->named), "given_lines",
                            json_count(binary->lined), "unnamed", json_count(binary->nameless)));
    return list;
}

static int answer(struct query *query, struct error *error)
{
    const struct service *service = query->service;
    CLEANUP(string_vector_free) string_vector build_ids = {0};
    CLEANUP(name_gains_free) struct name_gains gains = {0};
    CLEANUP(late_names_destroyp) struct late_names *names = NULL;
    struct late_names_options options = {
        .build_ids = &build_ids,
        .cache = brought_files_folder(service->brought),
        .source = service->recorder ? recorder_debug_source(service->recorder) : (struct debug_source){0},
        .cancelled = &query->reply->cancelled,
        .gains = &gains,
        .notes = &query->notes,
    };
    uint64_t in_fleet = 0;
    int r = read_build_ids(&query->body, &build_ids, error);

    if (r == 0)
        r = late_names_create(&options, &names, error);
    if (r < 0)
        return r;
    if (service->recorder)
        recorder_name_again(service->recorder, &gains);

    int changed = late_names_name_store(names, service->catalog, error);
    if (service->recorder)
        recorder_make_room(service->recorder);
    if (changed < 0)
        return changed;
    if (service->fleet && fleet_names_add(service->fleet, options.cancelled, names, &in_fleet, error) < 0) {
        error_prefix(error, "this host's store has its names, but the fleet store lacks some");
        return -EIO;
    }
    return json_write_reply(json_pack("{s:i, s:o, s:o}", "changed_segments", changed, "fleet_addresses",
                                      service->fleet ? json_count(in_fleet) : json_null(), "binaries",
                                      describe_gains(&gains)),
                            JSON_INDENT(2), &query->output, error);
}

const struct route route_symbolize = {
    .path = "/v1/symbolize",
    .takes_body = true,
    .answer = answer,
};
