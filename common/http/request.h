/* A whole request, as a server's handler gets it. What it points to lasts until its reply is released. */
#pragma once

#include "base/buffer.h"
#include "http/reply.h"

struct incoming_request {
    enum evhttp_cmd_type method;
    const char *path, *query;
    const char *host, *authorization, *times; /* those headers, or NULL */
    struct evbuffer *body;
    struct reply *reply;
};

/* Moves the body to the end of a buffer. The thread that writes the reply may call it. */
void incoming_request_take_body(const struct incoming_request *request, struct buffer *body);

/* Whether it has Authorization: Bearer TOKEN. token must not be empty. The time that this takes depends only
 * on the length of what the client sent. */
bool incoming_request_bears(const struct incoming_request *request, const char *token);
