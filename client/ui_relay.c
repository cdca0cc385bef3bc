#include "client/ui_relay.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/worker.h"
#include "client/code_text.h"
#include "client/display.h"
#include "client/ui_files.h"
#include "protocol/protocol.h"

/* Before a route's path: the page's form of its reply, with times in UTC and the notes after the body. */
#define PAGE_PREFIX "/page"

static const struct http_field guard_fields[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cache-Control", "no-store"},
    {0},
};

/* Each query has a thread of its own, which asks the daemon as any other command does. */
struct relayed_query {
    struct http_server *http;
    const struct code_folders *folders;
    struct incoming_request incoming;
    struct request request;
    struct response response;
    bool is_for_page;
    pthread_t thread;
    atomic_bool finished;
};

static void query_destroy(struct relayed_query *query)
{
    request_free(&query->request);
    response_free(&query->response);
    free(query);
}

DEFINE_CLEANUP(struct relayed_query *, query_destroy)

static int pass_on_body(struct relayed_query *query, struct error *error)
{
    const void *data;
    size_t size;
    int r = 0;

    reply_stream(query->incoming.reply);
    while (r == 0 && (r = response_read(&query->response, &data, &size, error)) > 0)
        r = reply_deliver(query->incoming.reply, data, size);
    return r;
}

/* The daemon reads no source files, so their text is added here. */
static int pass_on_source(struct relayed_query *query, struct error *error)
{
    CLEANUP(buffer_free) struct buffer body = {0};
    int r = response_read_all(&query->response, &body, error);

    if (r < 0)
        return r;

    json_auto_t *reply = json_loads(buffer_text(&body), 0, NULL);
    code_text_add(reply, query->folders);

    AUTO_FREE char *text = json_dumps(reply, DISPLAY_PRECISION);
    return text ? reply_deliver(query->incoming.reply, text, strlen(text))
                : error_set(error, -EBADMSG, "the daemon's reply is not JSON");
}

/* A browser hides trailers from a page, and joins headers of one name. So the notes follow the body as a JSON
 * array, and its size in 10 digits follows that. */
static int append_notes(struct reply *reply, const string_vector *notes)
{
    json_auto_t *array = json_array();

    VECTOR_FOREACH(note, notes)
        json_array_append_new(array, json_string(*note));

    AUTO_FREE char *json = json_dumps(array, 0), *tail = xasprintf("%s%010zu", json, strlen(json));
    return reply_deliver(reply, tail, strlen(tail));
}

/* A reply that the daemon broke off reaches the browser broken. */
static void *pass_on(void *argument)
{
    struct relayed_query *query = argument;
    struct response *response = &query->response;
    struct reply *reply = query->incoming.reply;
    struct error error = {"perfconvctl ui is stopping"};

    reply->content_type = response->content_type;
    reply->notes = &response->notes;
    incoming_request_take_body(&query->incoming, &query->request.body);

    int r = http_exchange(&query->request, response, &error);
    if (r < 0) {
        reply_fail(reply,
                   response->status >= 400 ? response->status
                   : r == -EINVAL          ? 400
                                           : 502,
                   error.message);
    } else {
        r = text_equal(query->request.path, "/v1/source") ? pass_on_source(query, &error)
                                                          : pass_on_body(query, &error);
        if (r == 0 && query->is_for_page)
            r = append_notes(reply, &response->notes);
        reply_end(reply, r, &error);
    }
    query->finished = true;
    http_server_wake(query->http);
    return NULL;
}

static int start_query(struct ui_relay *relay, const struct incoming_request *request, struct error *error)
{
    CLEANUP(query_destroyp) struct relayed_query *query = NEW(struct relayed_query);
    const char *route =
        text_after(request->path, PAGE_PREFIX "/") ? request->path + strlen(PAGE_PREFIX) : NULL;

    *query =
        (struct relayed_query){.http = relay->http,
                               .folders = &relay->folders,
                               .incoming = *request,
                               .request = {.path = route ?: request->path, .times_in_utc = route != NULL},
                               .response = RESPONSE_EMPTY,
                               .is_for_page = route != NULL};
    if (query_string_parse(request->query, &query->request.params, error) < 0)
        return 400;
    query->response.fd = source_connect(relay->source, error);
    if (query->response.fd < 0)
        return 502;
    if (thread_start(&query->thread, "query", pass_on, query) < 0)
        return error_set(error, 503, "perfconvctl cannot start another thread; try again later");
    request->reply->ends_at_half_close = true;
    vector_push(&relay->queries, TAKE(query));
    return 0;
}

/* Closing the daemon's connection wakes the thread, and cancels the query in the daemon. */
static void end_query(struct relayed_query *query)
{
    shutdown(query->response.fd, SHUT_RDWR);
    pthread_join(query->thread, NULL);
    query->incoming.reply->released = true;
    query_destroy(query);
}

static void collect_queries(void *context)
{
    struct ui_relay *relay = context;
    size_t kept = 0;

    VECTOR_FOREACH(query, &relay->queries) {
        if ((*query)->finished || (*query)->incoming.reply->cancelled)
            end_query(*query);
        else
            relay->queries.items[kept++] = *query;
    }
    relay->queries.count = kept;
}

/* With any port, since a tunnel may start at another. */
static bool is_loopback(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    uint64_t number;

    for (size_t i = 0; host && i < ARRAY_SIZE(names); i++) {
        const char *port = text_after(host, names[i]);

        if (port && (!*port || (*port == ':' && parse_unsigned(port + 1, UINT16_MAX, &number) == 0)))
            return true;
    }
    return false;
}

static int handle(void *context, const struct incoming_request *request, struct error *error)
{
    struct ui_relay *relay = context;
    const struct ui_file *file = ui_file_find(request->path);

    if (!is_loopback(request->host))
        return error_set(error, 403, "the Host must be 127.0.0.1, localhost or [::1]");
    if (request->method != EVHTTP_REQ_GET && (file || request->method != EVHTTP_REQ_POST))
        return error_set(error, 405, "this method is not allowed");
    if (file) {
        reply_with_text(request->reply, 200, file->content_type, file->text);
        request->reply->released = true;
        return 0;
    }
    if (!incoming_request_bears(request, relay->token))
        return error_set(error, 401,
                         "the token is missing or wrong; open the address that `perfconvctl ui` printed");
    return start_query(relay, request, error);
}

int ui_relay_start(struct ui_relay *relay, struct event_base *base, int listener, struct error *error)
{
    struct http_settings settings = {.most_connections = 256,
                                     .largest_body = LARGEST_BODY,
                                     .request_timeout = 10 * SECOND,
                                     .long_head_status = 431,
                                     .fields = guard_fields,
                                     .handle = handle,
                                     .step = collect_queries,
                                     .context = relay};

    return http_server_create(base, listener, &settings, &relay->http, error);
}

void ui_relay_stop(struct ui_relay *relay)
{
    VECTOR_FOREACH(query, &relay->queries)
        (*query)->incoming.reply->cancelled = true;
    collect_queries(relay);
    vector_free(&relay->queries);
    http_server_destroy(TAKE(relay->http));
}
