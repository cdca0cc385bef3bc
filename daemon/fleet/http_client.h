/* HTTP and HTTPS requests to one endpoint, over a connection that is kept. Redirects are not followed, and
 * the environment's proxies are not used. libcurl and the thirty libraries behind it are loaded with the
 * first client, so a daemon without a fleet does not pay for them. A client belongs to one thread. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "fleet/endpoint.h"

struct http_client;

/* Keeps endpoint. Connects to nothing yet. */
int http_client_create(const struct endpoint *endpoint, struct http_client **ret, struct error *error);
void http_client_destroy(struct http_client *client);

struct http_call {
    const char *path;             /* follows the endpoint's URL: "/push?x=1" */
    const char *const *headers;   /* "Name: value", ending with NULL; may be NULL */
    const struct buffer *body;    /* to POST; NULL for a GET */
    int64_t timeout;              /* for the whole exchange */
    size_t reply_limit;           /* bytes */
    const atomic_bool *cancelled; /* looked at ten times a second; may be NULL */

    /* For a stream, or NULL. Gets the body of a 2xx reply as it grows, and removes what it has read; the
     * limit is on the rest. False ends the exchange. Cancelling a stream takes up to a second. */
    bool (*take)(void *context, struct buffer *body);
    void *context;
};

struct http_reply {
    int status; /* 0 if there was none */
    struct buffer body;
};

void http_reply_free(struct http_reply *reply);

/* Succeeds on a whole reply with a status of 2xx. Fails with -EREMOTEIO on any other status, quoting the
 * server without the endpoint's secrets; else with -ECANCELED, -ETIMEDOUT, -E2BIG or -ECOMM. Free the reply
 * in any case. */
int http_client_send(struct http_client *client, const struct http_call *call, struct http_reply *ret,
                     struct error *error);
