/* The HTTP server of perfconvd and of `perfconvctl ui`. It runs on the caller's event loop, reads one request
 * from each connection, and holds clients to limits of number, size and time. Every refusal is JSON. */
#pragma once

#include <event2/event.h>

#include "http/request.h"

struct http_server;

struct http_field {
    const char *name, *value;
};

struct http_settings {
    size_t most_connections;
    size_t largest_body;
    int64_t request_timeout;         /* from connecting until the request is whole */
    int long_head_status;            /* for a head beyond LARGEST_HEAD */
    const struct http_field *fields; /* of every reply; they end with an empty one */

    /* Returns the HTTP status of a refusal, or else 0, and must then release the reply, now or in a step. */
    int (*handle)(void *context, const struct incoming_request *request, struct error *error);

    /* Called after each request, after http_server_wake(), and ten times a second while there are clients. */
    void (*step)(void *context);
    void *context;
};

/* Takes over the listening descriptor, and copies settings. Call evthread_use_pthreads() before making base.
 */
int http_server_create(struct event_base *base, int listener, const struct http_settings *settings,
                       struct http_server **ret, struct error *error);

/* Any thread may call it. */
void http_server_wake(struct http_server *server);

/* Call it once the loop has ended, and no other thread uses a reply. */
void http_server_destroy(struct http_server *server);
