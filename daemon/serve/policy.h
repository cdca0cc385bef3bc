/* What sets the TCP listener's server apart from the Unix socket's. Each has connections and query threads of
 * its own, so the clients of one cannot crowd out those of the other. */
#pragma once

#include "http/request.h"
#include "serve/route.h"

struct server_policy {
    size_t most_connections;
    size_t most_slow;    /* queries that are not quick, waiting or working */
    size_t most_working; /* queries at a time, and as many quick ones on top */
    size_t largest_body;

    /* Finds the route and returns 0, or returns the HTTP status of a refusal. */
    int (*admit)(const void *context, const struct incoming_request *request, const struct route **ret,
                 struct error *error);
    const void *context;
};

/* As server_create(). Copies policy. */
int server_create_with_policy(struct event_base *base, int listener, const struct service *service,
                              const struct server_policy *policy, struct server **ret, struct error *error);
