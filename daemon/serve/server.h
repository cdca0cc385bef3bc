/* The HTTP server on the Unix socket. It runs on the caller's event loop, and answers queries on threads
 * of its own. */
#pragma once

#include <event2/event.h>
#include <jansson.h>

#include "fleet/endpoint.h"
#include "segment/catalog.h"

struct brought_files;
struct recorder;
struct server;

/* What the server needs from the rest of the daemon. */
struct service {
    struct catalog *catalog;
    void *context;

    /* On the loop thread, before a query: sends every sample taken so far towards the store. Unless all
     * waits are needed, a great many that are going on may be left up to a few seconds behind. */
    void (*flush)(void *context, bool needs_waits);

    /* On the query's thread: waits until they are there, and those from before a wall time have their names.
     * Returns false if it gave up waiting for names. */
    bool (*settle)(void *context, int64_t until, int64_t patience);

    /* On the loop thread: adds the state of collection and of shipping to a status object. docs/api.md
     * lists the keys. */
    void (*describe)(void *context, json_t *status);

    /* On any thread: samples lost since the last successful commit, which the store cannot know. */
    uint64_t (*unstored_losses)(void *context);

    const struct endpoint *fleet; /* the fleet store, or NULL */
    struct recorder *recorder; /* NULL unless it is sampling; only for the calls that any thread may make */
    struct brought_files *brought;
};

/* Binds and listens at path, with mode 0660 and the group perfconv where that exists, replacing a stale
 * socket but never a live one, nor a file of another kind. Returns the descriptor. */
int server_listen(const char *path, struct error *error);

/* Likewise for the socket that heap profiles come in by, which is open to every user. */
int server_listen_for_heap(const char *path, struct error *error);

/* Fails as that would, as far as can be told without making the socket. */
int server_check_address(const char *path, struct error *error);

/* Takes over the listening descriptor, and copies service. Call evthread_use_pthreads() before making base.
 */
int server_create(struct event_base *base, int listener, const struct service *service, struct server **ret,
                  struct error *error);

/* Cancels running queries and waits for their threads. */
void server_destroy(struct server *server);
