/* Routes, and the queries that they answer (query.c). A route is one file that defines a struct route, and
 * one row in route.c. It reads the store and appends to an output; it knows nothing of HTTP. */
#pragma once

#include "export/format.h"
#include "http/reply.h"
#include "query/needs.h"
#include "serve/server.h"

/* One request, as its route sees it. Whatever it points to is released when the reply has ended. */
struct query {
    const struct route *route;
    const struct service *service;
    int64_t arrival;   /* wall */
    int64_t delay;     /* from then until it may be answered */
    bool times_in_utc; /* in its notes, errors and pictures */
    param_list params;
    struct selection selection; /* if the route takes one */
    param_list base_params; /* those named base.NAME, as NAME; empty if there is nothing to compare with */
    struct selection base_selection;
    struct buffer body;
    json_t *snapshot;   /* what prepare() saw */
    struct needs needs; /* of both cursors */
    struct cursor *cursor, *base;
    string_vector notes; /* until there is a cursor */
    struct output output;
    struct reply *reply; /* a route sets content_type, unless it writes JSON */
};

struct route {
    const char *path;
    const char *const *params; /* its own, ending with NULL; NULL if it has none */
    bool takes_selection;
    bool takes_base; /* a second selection, whose parameters are named base.NAME */
    bool takes_body;
    bool quick;             /* reads no samples, so it need not queue behind queries that do */
    bool takes_store_as_is; /* the newest samples are neither flushed nor waited for */

    /* Optional: how long the query must wait, which it does without a thread or a turn. */
    int (*delay)(const struct query *query, int64_t *ret, struct error *error);

    /* Optional: for parameters that depend on others. It replaces the check against params. */
    int (*check)(const struct query *query, struct error *error);

    /* Optional, on the loop thread: takes a snapshot of state that only that thread may read. */
    json_t *(*prepare)(const struct service *service);

    int (*answer)(struct query *query, struct error *error);
};

extern const struct route route_status, route_list, route_export, route_check, route_top, route_calls,
    route_source, route_diff, route_timeline, route_flamegraph;

extern const struct route route_symbolize, route_debug_file, route_explain;

/* Those of the TCP listener, whose table is in scrape.c. */
extern const struct route route_pprof_profile, route_pprof_heap, route_metrics;

/* A prepare() that takes what the service's describe() gives. */
json_t *route_describe_service(const struct service *service);

/* Fails with -ENOENT, and lists the routes. */
int route_find(const char *path, const struct route **ret, struct error *error);

/* Whether the route's table entry allows this parameter. */
bool route_has_param(const struct route *route, const char *name);

/* On the loop thread: reads and checks the parameters, so that a mistake is refused without queueing. */
int query_parse(struct query *query, const char *query_string, struct error *error);

/* On the query's thread: answers, and ends the reply. */
void query_run(struct query *query);
void query_free(struct query *query);

/* For routes: opens query->cursor, under the limits of a query. Its notes go to the client. */
int query_open_cursor(struct query *query, struct needs needs, struct error *error);

/* A cursor on the same store, or on the fleet's, for the route to close. Its notes go nowhere. */
int query_open_another(const struct query *query, const struct selection *selection, struct needs needs,
                       struct cursor **ret, struct error *error);

/* So that it can be opened again, with other needs. */
void query_close_cursor(struct query *query);

/* After opening: opens query->base, and narrows both cursors to one event, the same in each. */
int query_open_base(struct query *query, struct error *error);

struct cursor_limits query_limits(const struct query *query);

/* How long a query waits for the names of the newest samples. */
#define NAMING_PATIENCE (20 * SECOND)

/* For routes that read names without query_open_cursor(): waits for those of the samples before a wall time,
 * or leaves a note. */
void query_await_names(struct query *query, int64_t until, int64_t patience);

/* For routes without a cursor: a sentence for the user, beside the result. */
void query_note(struct query *query, const char *note);
