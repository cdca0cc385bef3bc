/* A window goes as one or more requests (schema/pyroscope.proto). */
#include "fleet/pyroscope.h"

#include <libdeflate.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "export/pprof/gzip_output.h"
#include "export/protobuf.h"
#include "fleet/http_client.h"
#include "fleet/push_progress.h"
#include "fleet/pyroscope_profiles.h"
#include "schema/pyroscope.pb-c.h"

/* The server takes data from an hour ago until ten minutes ahead. These allow for its clock and a slow
 * request. */
#define OLDEST (55 * MINUTE)
#define FURTHEST_AHEAD (9 * MINUTE)

/* Half of the server's default burst and rate, which count bytes before compression. */
#define REQUEST_SIZE PYROSCOPE_PROFILE_SIZE
#define BYTES_A_SECOND 2000000

#define REQUEST_TIMEOUT (30 * SECOND)
#define CANCEL_CHECK_INTERVAL (50 * MILLISECOND)

struct pyroscope {
    struct http_client *http;
    struct libdeflate_compressor *compressor;
    char *tenant_header;  /* or NULL */
    int64_t next_request; /* monotonic */
    struct push_progress progress;
};

struct push {
    struct pyroscope *pyroscope;
    const struct outbox_batch *batch;
    struct buffer request;
    size_t plain_size; /* of the request's profiles and labels */
};

static void push_free(struct push *push)
{
    buffer_free(&push->request);
}

static void keep_to_rate(struct push *push)
{
    struct pyroscope *pyroscope = push->pyroscope;

    for (int64_t wait; !*push->batch->cancelled && (wait = pyroscope->next_request - clock_monotonic()) > 0;)
        usleep((useconds_t)(MIN(wait, CANCEL_CHECK_INTERVAL) / MICROSECOND));
    pyroscope->next_request = clock_monotonic() + (int64_t)push->plain_size * SECOND / BYTES_A_SECOND;
}

/* The limit on series answers 429 as the one on the rate does, but lasts for as long as the series. The
 * server has then taken the request's other series. */
static bool is_refused_for_good(struct http_reply *reply)
{
    return status_refuses_data(reply->status) ||
           (reply->status == 429 && strstr(buffer_text(&reply->body), "series limit exceeded"));
}

static int post_request(struct push *push, struct error *error)
{
    struct pyroscope *pyroscope = push->pyroscope;
    const char *headers[] = {"Content-Type: application/proto", pyroscope->tenant_header, NULL};
    struct http_call post = {.path = "/push.v1.PusherService/Push",
                             .headers = headers,
                             .body = &push->request,
                             .timeout = REQUEST_TIMEOUT,
                             .reply_limit = 64 * KIB,
                             .cancelled = push->batch->cancelled};
    CLEANUP(http_reply_free) struct http_reply reply = {0};

    keep_to_rate(push);
    int r = http_client_send(pyroscope->http, &post, &reply, error);
    return push_progress_note(&pyroscope->progress, r, is_refused_for_good(&reply), error);
}

static int end_request(struct push *push, struct error *error)
{
    if (push->request.size == 0)
        return 0;

    int r = push_progress_is_due(&push->pyroscope->progress) ? post_request(push, error) : 0;
    push->request.size = push->plain_size = 0;
    return r;
}

/* A UUID of version 8, made from the contents, so that a profile which is sent again keeps it. */
static struct short_text make_id(const struct pyroscope_profile *profile, uint64_t seed)
{
    struct short_text id;
    uint64_t halves[2];
    char hex[2 * sizeof(halves) + 1];

    VECTOR_FOREACH(label, profile->labels)
        seed = hash_text(label->value, seed);
    halves[0] = hash_bytes(profile->pprof->data, profile->pprof->size, seed);
    halves[1] = hash_bytes(profile->pprof->data, profile->pprof->size, ~seed);
    format_hex(hex, halves, sizeof(halves));
    snprintf(id.text, sizeof(id.text), "%.8s-%.4s-8%.3s-8%.3s-%.12s", hex, hex + 8, hex + 12, hex + 16,
             hex + 20);
    return id;
}

static void write_series(struct push *push, const struct pyroscope_profile *profile)
{
    size_t count = profile->labels->count;
    CLEANUP(buffer_free) struct buffer gzipped = {0};
    AUTO_FREE Pyroscope__Label *labels = xcalloc(count, sizeof(*labels));
    AUTO_FREE Pyroscope__Label **pointers = xcalloc(count, sizeof(*pointers));
    struct short_text id = make_id(profile, push->batch->origin);
    Pyroscope__Profile sample = PYROSCOPE__PROFILE__INIT;
    Pyroscope__Series series = PYROSCOPE__SERIES__INIT;
    Pyroscope__PushRequest part = PYROSCOPE__PUSH_REQUEST__INIT;

    for (size_t i = 0; i < count; i++) {
        pyroscope__label__init(&labels[i]);
        labels[i].name = profile->labels->items[i].name;
        labels[i].value = profile->labels->items[i].value;
        pointers[i] = &labels[i];
    }
    sample.id = id.text;
    gzip_append(push->pyroscope->compressor, profile->pprof, &gzipped);
    sample.raw_profile = (ProtobufCBinaryData){gzipped.size, gzipped.data};
    series.n_labels = count;
    series.labels = pointers;
    PROTOBUF_SET_ONE(series, samples, &sample);
    PROTOBUF_SET_ONE(part, series, &series);
    protobuf_add(&push->request, &part.base);
}

static int add_profile(void *context, const struct pyroscope_profile *profile, struct error *error)
{
    struct push *push = context;
    size_t size = profile->pprof->size;

    VECTOR_FOREACH(label, profile->labels)
        size += strlen(label->name) + strlen(label->value);

    int r = push->plain_size + size > REQUEST_SIZE ? end_request(push, error) : 0;
    if (r < 0)
        return r;
    write_series(push, profile);
    push->plain_size += size;
    return 0;
}

static int ship(void *context, const struct outbox_batch *batch, struct error *error)
{
    struct pyroscope *pyroscope = context;
    CLEANUP(push_free) struct push push = {.pyroscope = pyroscope, .batch = batch};

    if (batch->since > clock_wall() + FURTHEST_AHEAD)
        return error_set(error, -EBADMSG, "samples lie in the future, as when the clock was set back");
    push_progress_begin(&pyroscope->progress, batch);
    return pyroscope_profiles_visit(batch, add_profile, &push, error)
               ?: end_request(&push, error) ?: push_progress_end(&pyroscope->progress, error);
}

static void destroy(void *context)
{
    struct pyroscope *pyroscope = context;

    http_client_destroy(pyroscope->http);
    libdeflate_free_compressor(pyroscope->compressor);
    free(pyroscope->tenant_header);
    free(pyroscope);
}

int pyroscope_create(const struct endpoint *endpoint, const char *tenant, struct outbox_destination *ret,
                     struct error *error)
{
    struct pyroscope *pyroscope = NEW(struct pyroscope);
    int r = http_client_create(endpoint, &pyroscope->http, error)
                ?: gzip_create_compressor(&pyroscope->compressor, error);

    if (r < 0) {
        destroy(pyroscope);
        return r;
    }
    if (tenant)
        pyroscope->tenant_header = xasprintf("X-Scope-OrgID: %s", tenant);
    *ret = (struct outbox_destination){.name = "pyroscope",
                                       .url = endpoint->url,
                                       .max_age = OLDEST,
                                       .single_windows = true,
                                       .context = pyroscope,
                                       .ship = ship,
                                       .destroy = destroy};
    return 0;
}
