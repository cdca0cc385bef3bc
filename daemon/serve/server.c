/* Connections. evhttp reads one request from each, and is then kept idle while a job writes the reply to
 * the socket. evhttp limits neither the number of connections nor the sum of their bodies, so this does. */
#include "serve/server.h"

#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/http_struct.h>
#include <event2/listener.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "protocol/protocol.h"
#include "serve/policy.h"
#include "serve/scheduler.h"

#define REQUEST_MEMORY (3 * LARGEST_BODY) /* of all connections together */
#define REQUEST_TIMEOUT (30 * SECOND)     /* from connecting until the request is whole */
#define CROWDED_TIMEOUT SECOND            /* likewise, while there is no room for other clients */

static const struct timeval step_interval = {.tv_usec = 100000};

struct connection {
    struct server *server;
    struct bufferevent *stream;
    struct evhttp_connection *http; /* NULL until adopt_connection() */
    int64_t opened;
    size_t received;
    bool has_job, over_budget, closed;
};

struct server {
    struct service service;
    struct server_policy policy;
    struct evhttp *http;
    struct evconnlistener *listener;
    struct event *step; /* runs only while there are connections */
    struct scheduler scheduler;
    VECTOR(struct connection *) connections;
    size_t received;
};

static void step_soon(struct server *server)
{
    event_active(server->step, 0, 0);
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *argument)
{
    struct connection *connection = argument;
    struct server *server = connection->server;

    (void)input;
    connection->received += change->n_added;
    server->received += change->n_added;
    /* Requests without a body are always let in. */
    if (change->n_added > 0 && server->received > REQUEST_MEMORY && connection->received > LARGEST_HEAD) {
        connection->over_budget = true;
        step_soon(server);
    }
}

/* Only evhttp writes here. The step then comes before the socket is next polled, so nothing is sent yet. */
static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *server)
{
    (void)output, (void)change;
    step_soon(server);
}

static void on_close(struct evhttp_connection *http, void *argument)
{
    struct connection *connection = argument;

    (void)http;
    connection->closed = true;
    step_soon(connection->server);
}

/* libevent 2.1 announces a connection only by asking for its stream, before the connection exists. Later it
 * is the argument of the stream's callbacks, which are cleared when it is freed. */
static void adopt_connection(struct connection *connection)
{
    void *http = NULL;

    if (connection->http || connection->closed)
        return;
    bufferevent_getcb(connection->stream, NULL, NULL, NULL, &http);
    connection->http = http;
    connection->closed = !http;
    if (http)
        evhttp_connection_set_closecb(http, on_close, connection);
}

static struct bufferevent *on_accept(struct event_base *base, void *argument)
{
    struct server *server = argument;
    struct bufferevent *stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);

    if (!stream)
        return NULL;
    struct connection *connection = NEW(struct connection);
    *connection = (struct connection){.server = server, .stream = stream, .opened = clock_monotonic()};
    bufferevent_incref(stream);
    evbuffer_add_cb(bufferevent_get_input(stream), on_input, connection);
    evbuffer_add_cb(bufferevent_get_output(stream), on_output, server);
    vector_push(&server->connections, connection);
    if (server->connections.count >= server->policy.most_connections)
        evconnlistener_disable(server->listener);
    step_soon(server);
    return stream;
}

static void close_connection(void *argument)
{
    struct connection *connection = argument;

    adopt_connection(connection);
    if (!connection->closed)
        evhttp_connection_free(connection->http);
    connection->closed = true;
}

static void destroy_connection(struct connection *connection)
{
    close_connection(connection);
    connection->server->received -= connection->received;
    evbuffer_remove_cb(bufferevent_get_input(connection->stream), on_input, connection);
    evbuffer_remove_cb(bufferevent_get_output(connection->stream), on_output, connection->server);
    bufferevent_decref(connection->stream);
    free(connection);
}

/* evhttp words its own refusals in HTML, and has no hook for them. This sends one in JSON instead. */
static bool refuse_unfinished_request(const struct connection *connection)
{
    const char *queued = (const char *)evbuffer_pullup(bufferevent_get_output(connection->stream), 12);
    const char *status = queued ? queued + strlen("HTTP/1.1 ") : "   ";
    int fd = bufferevent_getfd(connection->stream);

    if (connection->over_budget)
        reply_refuse(fd, 503, "perfconvd is receiving too many large requests; try again later");
    else if (memcmp(status, "413", 3) == 0)
        reply_refuse(fd, 413,
                     connection->server->policy.largest_body == 0
                         ? "no request here takes a body"
                         : "the request's body is malformed, or larger than 64 MiB");
    else if (memcmp(status, "400", 3) == 0)
        reply_refuse(fd, 400, "the request is not valid HTTP, or its line and headers pass 32 KiB");
    else
        return false;
    return true;
}

static void check_connection(struct connection *connection, int64_t oldest_allowed)
{
    adopt_connection(connection);
    if (connection->closed || connection->has_job)
        return;
    if (refuse_unfinished_request(connection) || connection->opened < oldest_allowed)
        close_connection(connection);
}

static void on_step(evutil_socket_t fd, short events, void *argument)
{
    struct server *server = argument;
    bool crowded = server->connections.count >= server->policy.most_connections;
    int64_t oldest_allowed = clock_monotonic() - (crowded ? CROWDED_TIMEOUT : REQUEST_TIMEOUT);
    size_t kept = 0;

    (void)fd, (void)events;
    scheduler_step(&server->scheduler);
    for (size_t i = 0; i < server->connections.count; i++) {
        struct connection *connection = server->connections.items[i];

        check_connection(connection, oldest_allowed);
        if (connection->closed)
            destroy_connection(connection);
        else
            server->connections.items[kept++] = connection;
    }
    server->connections.count = kept;
    if (kept < server->policy.most_connections)
        evconnlistener_enable(server->listener);
    if (kept > 0)
        evtimer_add(server->step, &step_interval);
}

/* Returns the HTTP status of a refusal, or 0. */
static int accept_request(struct connection *connection, struct evhttp_request *request, struct error *error)
{
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const char *path = evhttp_uri_get_path(uri), *query = evhttp_uri_get_query(uri);
    enum evhttp_cmd_type method = evhttp_request_get_command(request);
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    struct request_head head = {path ? path : "", evhttp_find_header(headers, "Host"),
                                evhttp_find_header(headers, "Authorization")};
    struct server *server = connection->server;
    const struct route *route;

    if (request->major != 1 || request->minor < 1)
        return error_set(error, 505, "use HTTP/1.1: in HTTP/1.0 a failed reply would look complete");

    int refusal = server->policy.admit(server->policy.context, &head, &route, error);
    if (refusal != 0)
        return refusal;
    if (method != EVHTTP_REQ_GET && !(method == EVHTTP_REQ_POST && route->takes_body))
        return error_set(error, 405, "%s takes only GET%s", route->path,
                         route->takes_body ? " and POST" : "");
    if (!route->quick && scheduler_count_slow(&server->scheduler) >= server->policy.most_slow)
        return error_set(error, 503, "%zu queries are under way; try again later", server->policy.most_slow);

    CLEANUP(job_destroyp)
    struct job *job = job_create(route, &server->service, bufferevent_getfd(connection->stream), connection);
    if (query_parse(&job->query, query ? query : "", error) < 0)
        return 400;
    evbuffer_add_buffer(job->body, evhttp_request_get_input_buffer(request));
    scheduler_add(&server->scheduler, TAKE(job));
    connection->has_job = true;
    return 0;
}

static void on_request(struct evhttp_request *request, void *argument)
{
    struct bufferevent *stream = evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    struct server *server = argument;
    struct error error;

    /* With no events evhttp does nothing more, and the socket stays open until close_connection(). */
    bufferevent_disable(stream, EV_READ | EV_WRITE);
    VECTOR_FOREACH(connection, &server->connections) {
        if ((*connection)->stream != stream || (*connection)->over_budget)
            continue;
        int status = accept_request(*connection, request, &error);
        if (status != 0) {
            reply_refuse(bufferevent_getfd(stream), status, error.message);
            (*connection)->opened = INT64_MIN; /* evhttp still uses it, so the next step closes it */
        }
    }
    step_soon(server);
}

static void resume_listening(evutil_socket_t fd, short events, void *listener)
{
    (void)fd, (void)events;
    evconnlistener_enable(listener);
}

/* Out of descriptors, the listener would stay ready and spin the loop. evhttp owns the listener's argument,
 * so the server's timer is out of reach; a one-shot is safe as the loop ends before server_destroy(). */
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

int server_create_with_policy(struct event_base *base, int listener, const struct service *service,
                              const struct server_policy *policy, struct server **ret, struct error *error)
{
    struct server *server = NEW(struct server);
    struct evhttp_bound_socket *socket = NULL;

    signal(SIGPIPE, SIG_IGN); /* evhttp writes its own refusals with plain write() */
    json_object_seed(0);      /* before there are threads that use jansson */
    server->service = *service;
    server->policy = *policy;
    server->step = evtimer_new(base, on_step, server);
    server->scheduler = (struct scheduler){
        .most_working = policy->most_working, .wakeup = server->step, .release = close_connection};
    server->http = evhttp_new(base);
    if (server->step && server->http && evutil_make_socket_nonblocking(listener) == 0)
        socket = evhttp_accept_socket_with_handle(server->http, listener);
    if (!socket) {
        int r = negative_errno();

        close(listener);
        server_destroy(server);
        return error_set(error, r, "cannot serve on the socket: %s", strerror(-r));
    }
    server->listener = evhttp_bound_socket_get_listener(socket);
    evconnlistener_set_error_cb(server->listener, on_accept_error);
    evhttp_set_max_headers_size(server->http, LARGEST_HEAD);
    evhttp_set_max_body_size(server->http, (ev_ssize_t)policy->largest_body);
    evhttp_set_allowed_methods(server->http, UINT16_MAX); /* so that the refusal is ours, in JSON */
    evhttp_set_bevcb(server->http, on_accept, server);
    evhttp_set_gencb(server->http, on_request, server);
    *ret = server;
    return 0;
}

/* The socket's mode has already decided who may ask. */
static int admit_anyone(const void *context, const struct request_head *head, const struct route **ret,
                        struct error *error)
{
    (void)context;
    return route_find(head->path, ret, error) < 0 ? 404 : 0;
}

int server_create(struct event_base *base, int listener, const struct service *service, struct server **ret,
                  struct error *error)
{
    static const struct server_policy policy = {.most_connections = 256,
                                                .most_slow = SIZE_MAX,
                                                .most_working = 4,
                                                .largest_body = LARGEST_BODY,
                                                .admit = admit_anyone};

    return server_create_with_policy(base, listener, service, &policy, ret, error);
}

void server_destroy(struct server *server)
{
    if (!server)
        return;
    scheduler_stop(&server->scheduler);
    VECTOR_FOREACH(connection, &server->connections)
        destroy_connection(*connection);
    vector_free(&server->connections);
    if (server->http)
        evhttp_free(server->http);
    if (server->step)
        event_free(server->step);
    free(server);
}
