/* One request from a browser: a file of the page, or a query that is passed on to the daemon.
 *
 * Any local user and any web site can reach a loopback port, so a query needs the token. It travels in a
 * header, which no other site can make a browser send; a cookie would also go to every other port. A request
 * that names another host is refused, which keeps out a site that points its own name at 127.0.0.1. */
#pragma once

#include "client/source.h"

#define UI_TOKEN_LENGTH 32

struct ui_relay {
    const struct source *source;
    char token[UI_TOKEN_LENGTH + 1];
    int stop; /* becomes readable when all requests must end */
};

/* Several threads may call this at once. browser does not block, and is the caller's to close. */
void ui_relay_serve(const struct ui_relay *relay, int browser);
