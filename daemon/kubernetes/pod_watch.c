#include "kubernetes/pod_watch.h"

#include <inttypes.h>
#include <jansson.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/json_field.h"
#include "base/text.h"
#include "process/pods.h"
#include "protocol/protocol.h"

/* The server ends a watch after this long. One that goes on much longer has lost its connection. */
#define WATCH_DURATION (5 * MINUTE)
#define WATCH_TIMEOUT (WATCH_DURATION + 30 * SECOND)

#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (30 * SECOND)
#define LIST_TIMEOUT MINUTE
#define MAX_LIST_SIZE (32 * MIB)
#define MAX_EVENT_SIZE (4 * MIB)
#define MAX_VALUE_SIZE 63
#define STATUS_GONE 410

/* The kubelet knows a static pod by another UID than its mirror in the API has. */
static void take_pod(const struct pod_watch *watch, const json_t *metadata, bool is_deleted)
{
    const char *mirrored =
        json_text_of(json_object_get(metadata, "annotations"), "kubernetes.io/config.mirror");
    const char *uid = *mirrored ? mirrored : json_text_of(metadata, "uid");
    struct pod_names names = {json_text_of(metadata, "namespace"), json_text_of(metadata, "name")};
    CLEANUP(params_free) param_list labels = {0};

    VECTOR_FOREACH(key, &watch->settings->pod_labels) {
        const char *value = json_text_of(json_object_get(metadata, "labels"), *key);

        if (*value && strlen(value) <= MAX_VALUE_SIZE)
            params_set(&labels, *key, value);
    }
    pods_set_labels(names, uid, &labels);
    if (is_deleted)
        pods_end_labels(names, uid);
}

static int not_an_api_server(const struct pod_watch *watch, struct error *error)
{
    return error_set(error, -EPROTO, "%s does not answer as an API server does; check the URL",
                     watch->endpoint.url);
}

static void take_error(struct pod_watch *watch, const json_t *status)
{
    AUTO_FREE char *message = xstrdup(json_text_of(status, "message"));

    watch->has_expired = json_integer_value(json_object_get(status, "code")) == STATUS_GONE;
    endpoint_redact(&watch->endpoint, message);
    error_format(&watch->refusal, "%s ended the watch: %.300s", watch->endpoint.url, message);
    text_make_printable(watch->refusal.message);
}

static bool take_event(struct pod_watch *watch, const uint8_t *line, size_t size)
{
    json_auto_t *event = json_loadb((const char *)line, size, JSON_ALLOW_NUL, NULL);
    const json_t *object = json_object_get(event, "object"), *metadata = json_object_get(object, "metadata");
    const char *type = json_text_of(event, "type"), *version = json_text_of(metadata, "resourceVersion");

    if (text_equal(type, "ERROR")) {
        take_error(watch, object);
        return false;
    }
    if (!*type || !*version) {
        not_an_api_server(watch, &watch->refusal);
        return false;
    }
    replace_string(&watch->version, version);
    if (!text_equal(type, "BOOKMARK"))
        take_pod(watch, metadata, text_equal(type, "DELETED"));
    return true;
}

/* An event is a line. */
static bool take_lines(void *context, struct buffer *body)
{
    struct pod_watch *watch = context;
    size_t start = 0;

    for (const uint8_t *end;
         start < body->size && (end = memchr(body->data + start, '\n', body->size - start));
         start = (size_t)(end + 1 - body->data))
        if (!take_event(watch, body->data + start, (size_t)(end - body->data) - start))
            return false;
    if (start > 0)
        buffer_consume(body, start);
    return true;
}

/* The call's path has its own parameters. */
static int ask(struct pod_watch *watch, const char *kind, struct http_call call, struct http_reply *reply,
               struct error *error)
{
    AUTO_FREE char *accept = xasprintf("Accept: application/json;as=%s;g=meta.k8s.io;v=v1", kind);
    CLEANUP(buffer_free) struct buffer path = {0};

    buffer_printf(&path, "/api/v1/pods?%s&fieldSelector=spec.nodeName%%3D", call.path);
    percent_encode(&path, watch->settings->node);
    call.path = buffer_text(&path);
    call.headers = (const char *const[]){accept, NULL};
    call.cancelled = &watch->thread.stopping;

    /* The kubelet replaces a pod's token every hour. A file that only root can read has been read already. */
    (void)endpoint_reload_credentials(&watch->endpoint, error);
    return http_client_send(watch->http, &call, reply, error);
}

/* Version 0 lets the server answer from its cache. */
static int list_pods(struct pod_watch *watch, struct error *error)
{
    CLEANUP(http_reply_free) struct http_reply reply = {0};
    struct http_call call = {
        .path = "resourceVersion=0", .timeout = LIST_TIMEOUT, .reply_limit = MAX_LIST_SIZE};
    int r = ask(watch, "PartialObjectMetadataList", call, &reply, error);

    if (r < 0)
        return r;

    json_auto_t *list = json_loadb(buffer_text(&reply.body), reply.body.size, JSON_ALLOW_NUL, NULL);
    const json_t *items = json_object_get(list, "items");
    const char *version = json_text_of(json_object_get(list, "metadata"), "resourceVersion");

    if (!*version)
        return not_an_api_server(watch, error);
    replace_string(&watch->version, version);
    pods_begin_listing(PODS_FROM_API);
    for (size_t i = 0; i < json_array_size(items); i++)
        take_pod(watch, json_object_get(json_array_get(items, i), "metadata"), false);
    reader_thread_report(&watch->thread, NULL);
    return 0;
}

static int watch_pods(struct pod_watch *watch, struct error *error)
{
    CLEANUP(buffer_free) struct buffer parameters = {0};
    CLEANUP(http_reply_free) struct http_reply reply = {0};

    buffer_printf(&parameters, "watch=1&allowWatchBookmarks=true&timeoutSeconds=%" PRId64 "&resourceVersion=",
                  WATCH_DURATION / SECOND);
    percent_encode(&parameters, watch->version);
    pods_sweep(PODS_FROM_API);
    watch->refusal = (struct error){""};

    struct http_call call = {.path = buffer_text(&parameters),
                             .timeout = WATCH_TIMEOUT,
                             .reply_limit = MAX_EVENT_SIZE,
                             .take = take_lines,
                             .context = watch};
    int r = ask(watch, "PartialObjectMetadata", call, &reply, error);
    if (!*watch->refusal.message)
        return r;
    *error = watch->refusal;
    return -EPROTO;
}

/* Pauses are of random length, so that a cluster's nodes do not come back in step. */
static void follow(void *argument)
{
    struct pod_watch *watch = argument;
    struct error error;
    int64_t pause = FIRST_PAUSE;

    do {
        int64_t start = clock_monotonic();

        watch->has_expired = false;

        int r = (watch->version ? 0 : list_pods(watch, &error)) ?: watch_pods(watch, &error);
        if (r < 0)
            replace_string(&watch->version, NULL);
        if (r < 0 && !watch->thread.stopping && !watch->has_expired)
            reader_thread_report(&watch->thread, &error);
        pause = clock_monotonic() - start > LONGEST_PAUSE ? FIRST_PAUSE : MIN(2 * pause, LONGEST_PAUSE);
    } while (reader_thread_pause(&watch->thread, -1,
                                 (int64_t)(hash_u64((uint64_t)clock_monotonic()) % (uint64_t)pause)));
}

int pod_watch_start(struct pod_watch *watch, const struct kubernetes_settings *settings, struct error *error)
{
    *watch = (struct pod_watch){.settings = settings, .endpoint = endpoint_copy(&settings->api)};

    int r = http_client_create(&watch->endpoint, &watch->http, error)
                ?: reader_thread_start(&watch->thread, "perfconv-pods", "the labels of pods", error);
    if (r == 0)
        worker_submit(watch->thread.worker, follow, watch);
    return r;
}

void pod_watch_stop(struct pod_watch *watch)
{
    reader_thread_stop(&watch->thread);
    http_client_destroy(watch->http);
    endpoint_free(&watch->endpoint);
    free(watch->version);
}
