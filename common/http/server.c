/* evhttp limits neither the number of connections, nor the sum of their bodies, nor the time for a whole
 * request. So this keeps a list of its connections, and looks them over in steps. */
#include "http/server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http_struct.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <poll.h>
#include <signal.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "protocol/protocol.h"

#define REQUEST_MEMORY (3 * LARGEST_BODY) /* of all connections together */
#define CROWDED_TIMEOUT SECOND            /* for a request, while there is no room for other clients */
#define LINGER_TIMEOUT (2 * SECOND)

static const struct timeval step_interval = {.tv_usec = 100000};

struct connection {
    struct http_server *server;
    enum {
        READING,
        REPLYING,
        LINGERING,
        CLOSED
    } state;
    int64_t since; /* it was accepted, or began lingering */
    struct bufferevent *stream;
    struct evhttp_connection *http; /* NULL before adopt_connection(), and once it is freed */
    size_t received;
    bool over_budget;
    struct reply reply;
};

struct http_server {
    struct http_settings settings;
    struct evhttp *http;
    struct evconnlistener *listener;
    struct event *step; /* runs only while there are connections */
    VECTOR(struct connection *) connections;
    size_t received;
};

void http_server_wake(struct http_server *server)
{
    event_active(server->step, 0, 0);
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *argument)
{
    struct connection *connection = argument;
    struct http_server *server = connection->server;

    (void)input;
    connection->received += change->n_added;
    server->received += change->n_added;
    /* Requests without a body are always let in. */
    if (change->n_added > 0 && server->received > REQUEST_MEMORY && connection->received > LARGEST_HEAD) {
        connection->over_budget = true;
        http_server_wake(server);
    }
}

/* evhttp has queued a refusal. The step comes before the socket is next polled, so nothing is sent yet. */
static void on_early_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *server)
{
    (void)output, (void)change;
    http_server_wake(server);
}

static void on_close(struct evhttp_connection *http, void *argument)
{
    struct connection *connection = argument;

    (void)http;
    connection->http = NULL;
    connection->state = CLOSED;
    http_server_wake(connection->server);
}

/* libevent 2.1 announces a connection only by asking for its stream, before the connection exists. Later it
 * is the argument of the stream's callbacks, which are cleared when it is freed. */
static void adopt_connection(struct connection *connection)
{
    if (connection->http || connection->state != READING)
        return;
    bufferevent_getcb(connection->stream, NULL, NULL, NULL, (void **)&connection->http);
    if (connection->http)
        evhttp_connection_set_closecb(connection->http, on_close, connection);
    else
        connection->state = CLOSED;
}

static struct bufferevent *on_accept(struct event_base *base, void *argument)
{
    struct http_server *server = argument;
    struct bufferevent *stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);

    if (!stream)
        return NULL;
    struct connection *connection = NEW(struct connection);
    *connection = (struct connection){.server = server, .stream = stream, .since = clock_monotonic()};
    bufferevent_incref(stream);
    evbuffer_add_cb(bufferevent_get_input(stream), on_input, connection);
    evbuffer_add_cb(bufferevent_get_output(stream), on_early_output, server);
    vector_push(&server->connections, connection);
    if (server->connections.count >= server->settings.most_connections)
        evconnlistener_disable(server->listener);
    http_server_wake(server);
    return stream;
}

/* Frees evhttp's side of the connection. The socket stays open for reading. */
static void drop_request(struct connection *connection)
{
    adopt_connection(connection);
    if (connection->http)
        evhttp_connection_free(connection->http);
    evbuffer_remove_cb(bufferevent_get_input(connection->stream), on_input, connection);
    evbuffer_remove_cb(bufferevent_get_output(connection->stream), on_early_output, connection->server);
    connection->server->received -= connection->received;
    connection->received = 0;
}

static void destroy_connection(struct connection *connection)
{
    struct reply *reply = &connection->reply;

    if (reply->request)
        reply_flush(reply);
    drop_request(connection);
    if (reply->request) {
        evbuffer_free(reply->pending);
        close(reply->fd);
    }
    bufferevent_free(connection->stream);
    free(connection);
}

static void discard_input(struct bufferevent *stream, void *connection)
{
    (void)connection;
    evbuffer_drain(bufferevent_get_input(stream), SIZE_MAX);
}

/* libevent 2.1 has no hook for the refusals that it words in HTML, and no way to answer a request that it is
 * still reading, so this reply goes past it. The rest of the request is then read for a while, since closing
 * with input unread would reset the connection. */
static void refuse_unread(struct connection *connection, int status, const char *message)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    AUTO_FREE char *body = xasprintf("{\"error\": \"%s\"}\n", message);

    buffer_printf(&text, "HTTP/1.1 %d Refused\r\n", status);
    for (const struct http_field *field = connection->server->settings.fields; field->name; field++)
        buffer_printf(&text, "%s: %s\r\n", field->name, field->value);
    buffer_printf(&text, "Connection: close\r\nContent-Type: %s\r\nContent-Length: %zu\r\n\r\n%s",
                  JSON_CONTENT_TYPE, strlen(body), body);
    (void)send(bufferevent_getfd(connection->stream), text.data, text.size, 0);

    drop_request(connection);
    connection->state = LINGERING;
    connection->since = clock_monotonic();
    discard_input(connection->stream, connection);
    bufferevent_setcb(connection->stream, discard_input, NULL, NULL, connection);
    bufferevent_disable(connection->stream, EV_WRITE);
    bufferevent_enable(connection->stream, EV_READ);
}

static void refuse_if_bad(struct connection *connection)
{
    const struct http_settings *settings = &connection->server->settings;
    const char *queued = (const char *)evbuffer_pullup(bufferevent_get_output(connection->stream), 12);
    const char *status = queued ? queued + strlen("HTTP/1.1 ") : "   ";

    if (connection->over_budget)
        refuse_unread(connection, 503, "too many large requests are arriving; try again later");
    else if (memcmp(status, "413", 3) == 0)
        refuse_unread(connection, 413,
                      settings->largest_body == 0 ? "no request here takes a body"
                                                  : "the request's body is malformed, or larger than 64 MiB");
    else if (*status == '4')
        refuse_unread(connection, connection->received > LARGEST_HEAD ? settings->long_head_status : 400,
                      "the request is not valid HTTP, or its line and headers pass 32 KiB");
}

static void check_connection(struct connection *connection)
{
    struct reply *reply = &connection->reply;
    struct pollfd hang_up = {reply->fd, reply->ends_at_half_close ? POLLRDHUP : 0, 0};

    adopt_connection(connection);
    if (connection->state == READING)
        refuse_if_bad(connection);
    else if (connection->state == REPLYING && poll(&hang_up, 1, 0) > 0)
        reply->cancelled = true;
}

static bool is_over(struct connection *connection, bool crowded)
{
    int64_t timeout = crowded ? CROWDED_TIMEOUT : connection->server->settings.request_timeout;
    int64_t age = clock_monotonic() - connection->since;
    struct reply *reply = &connection->reply;

    switch (connection->state) {
    case READING:
        return age > timeout;
    case REPLYING:
        return reply->released && (reply_flush(reply) || reply->cancelled || age > timeout);
    case LINGERING: /* the stream stops reading at the end of its input */
        return age > LINGER_TIMEOUT || crowded || !(bufferevent_get_enabled(connection->stream) & EV_READ);
    default:
        return true;
    }
}

static void on_step(evutil_socket_t fd, short events, void *argument)
{
    struct http_server *server = argument;
    bool crowded = server->connections.count >= server->settings.most_connections;
    size_t kept = 0;

    (void)fd, (void)events;
    VECTOR_FOREACH(connection, &server->connections)
        check_connection(*connection);
    server->settings.step(server->settings.context);
    VECTOR_FOREACH(connection, &server->connections) {
        if (is_over(*connection, crowded))
            destroy_connection(*connection);
        else
            server->connections.items[kept++] = *connection;
    }
    server->connections.count = kept;
    if (kept < server->settings.most_connections)
        evconnlistener_enable(server->listener);
    if (kept > 0)
        evtimer_add(server->step, &step_interval);
}

/* Returns the HTTP status of a refusal, or 0. */
static int hand_over(const struct http_settings *settings, struct reply *reply, struct error *error)
{
    struct evhttp_request *request = reply->request;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    struct incoming_request incoming = {
        .method = evhttp_request_get_command(request),
        .path = evhttp_uri_get_path(uri) ?: "",
        .query = evhttp_uri_get_query(uri) ?: "",
        .host = evhttp_find_header(headers, "Host"),
        .authorization = evhttp_find_header(headers, "Authorization"),
        .times = evhttp_find_header(headers, TIMES_FIELD),
        .body = evhttp_request_get_input_buffer(request),
        .reply = reply,
    };

    if (request->major != 1 || request->minor < 1)
        return error_set(error, 505, "use HTTP/1.1: in HTTP/1.0 a failed reply would look complete");
    for (const struct evkeyval *header = headers->tqh_first; header; header = header->next.tqe_next)
        if (strcasecmp(header->key, "Host") == 0 && header->value != incoming.host)
            return error_set(error, 400, "the request has more than one Host");
    return settings->handle(settings->context, &incoming, error);
}

/* The socket is taken from the stream, so evhttp only frames the reply, on whichever thread. Left to send it
 * too, it would take a half-closed connection for a lost one, and free the request under that thread. */
static void begin_reply(struct connection *connection, struct evhttp_request *request)
{
    const struct http_settings *settings = &connection->server->settings;
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    struct error error;

    adopt_connection(connection);
    connection->state = REPLYING;
    connection->reply = (struct reply){.fd = bufferevent_getfd(connection->stream),
                                       .request = request,
                                       .pending = evbuffer_new(),
                                       .framed = bufferevent_get_output(connection->stream)};
    bufferevent_setfd(connection->stream, -1);
    evbuffer_remove_cb(connection->reply.framed, on_early_output, connection->server);
    evbuffer_unfreeze(connection->reply.framed, true);
    evhttp_add_header(headers, "Connection", "close");
    for (const struct http_field *field = settings->fields; field->name; field++)
        evhttp_add_header(headers, field->name, field->value);

    int status = hand_over(settings, &connection->reply, &error);
    if (status != 0) {
        reply_fail(&connection->reply, status, error.message);
        connection->reply.released = true;
    }
}

static void on_request(struct evhttp_request *request, void *argument)
{
    struct bufferevent *stream = evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    struct http_server *server = argument;

    VECTOR_FOREACH(connection, &server->connections)
        if ((*connection)->stream == stream && !(*connection)->over_budget)
            begin_reply(*connection, request);
    http_server_wake(server);
}

static void resume_listening(evutil_socket_t fd, short events, void *listener)
{
    (void)fd, (void)events;
    evconnlistener_enable(listener);
}

/* Out of descriptors, the listener would stay ready and spin the loop. evhttp owns the listener's argument,
 * so the server's timer is out of reach; a one-shot is safe as the loop ends before http_server_destroy(). */
static void on_accept_error(struct evconnlistener *listener, void *http)
{
    static int64_t next_warning;

    (void)http;
    if (clock_monotonic() >= next_warning) {
        log_warning("cannot accept a client: %s", strerror(errno));
        next_warning = clock_monotonic() + MINUTE;
    }
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_listening, listener,
                    &step_interval);
}

int http_server_create(struct event_base *base, int listener, const struct http_settings *settings,
                       struct http_server **ret, struct error *error)
{
    struct http_server *server = NEW(struct http_server);
    struct evhttp_bound_socket *socket = NULL;

    signal(SIGPIPE, SIG_IGN); /* libevent sends with plain writev() */
    server->settings = *settings;
    server->step = evtimer_new(base, on_step, server);
    server->http = evhttp_new(base);
    if (server->step && server->http && evutil_make_socket_nonblocking(listener) == 0)
        socket = evhttp_accept_socket_with_handle(server->http, listener);
    if (!socket) {
        int r = negative_errno();

        close(listener);
        http_server_destroy(server);
        return error_set(error, r, "cannot serve on the socket: %s", strerror(-r));
    }
    server->listener = evhttp_bound_socket_get_listener(socket);
    evconnlistener_set_error_cb(server->listener, on_accept_error);
    evhttp_set_max_headers_size(server->http, LARGEST_HEAD);
    evhttp_set_max_body_size(server->http, (ev_ssize_t)settings->largest_body);
    evhttp_set_allowed_methods(server->http, UINT16_MAX); /* so that the refusal is ours, in JSON */
    evhttp_set_bevcb(server->http, on_accept, server);
    evhttp_set_gencb(server->http, on_request, server);
    *ret = server;
    return 0;
}

void http_server_destroy(struct http_server *server)
{
    if (!server)
        return;
    VECTOR_FOREACH(connection, &server->connections)
        destroy_connection(*connection);
    vector_free(&server->connections);
    if (server->http)
        evhttp_free(server->http);
    if (server->step)
        event_free(server->step);
    free(server);
}
