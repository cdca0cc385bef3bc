/* Answers browsers: with a file of the page, or by passing a query on to the daemon.
 *
 * Any local user and any web site can reach a loopback port, so a query needs the token. It travels in a
 * header, which no other site can make a browser send; a cookie would also go to every other port. A request
 * that names another host is refused, which keeps out a site that points its own name at 127.0.0.1. */
#pragma once

#include "client/code_file.h"
#include "client/source.h"
#include "http/server.h"

#define UI_TOKEN_LENGTH 32

struct ui_relay {
    const struct source *source;
    struct code_folders folders; /* whose source files the page may see */
    char token[UI_TOKEN_LENGTH + 1];
    struct http_server *http;
    VECTOR(struct relayed_query *) queries;
};

/* As http_server_create(). Set source, folders and token first. */
int ui_relay_start(struct ui_relay *relay, struct event_base *base, int listener, struct error *error);

/* Cancels the queries under way, and waits for their threads. */
void ui_relay_stop(struct ui_relay *relay);
