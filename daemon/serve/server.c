/* Turns requests into jobs for the scheduler. */
#include "serve/server.h"

#include "base/clock.h"
#include "base/text.h"
#include "protocol/protocol.h"
#include "serve/policy.h"
#include "serve/scheduler.h"

static const struct http_field fields[] = {{"Server", "perfconvd/" PERFCONV_VERSION}, {0}};

struct server {
    struct service service;
    struct server_policy policy;
    struct scheduler scheduler;
};

static int handle(void *context, const struct incoming_request *request, struct error *error)
{
    struct server *server = context;
    const struct route *route;
    int refusal = server->policy.admit(server->policy.context, request, &route, error);

    if (refusal != 0)
        return refusal;
    if (request->method != EVHTTP_REQ_GET && !(request->method == EVHTTP_REQ_POST && route->takes_body))
        return error_set(error, 405, "%s takes only GET%s", route->path,
                         route->takes_body ? " and POST" : "");
    if (!route->quick && scheduler_count_slow(&server->scheduler) >= server->policy.most_slow)
        return error_set(error, 503, "%zu queries are under way; try again later", server->policy.most_slow);

    CLEANUP(job_destroyp) struct job *job = job_create(route, &server->service, request);
    job->query.times_in_utc = request->times && text_equal(request->times, "utc");
    if (query_parse(&job->query, request->query, error) < 0)
        return 400;
    /* A client that has closed its sending side may still be reading, but no delayed query is kept for it. */
    request->reply->ends_at_half_close = job->query.delay > 0;
    scheduler_add(&server->scheduler, TAKE(job));
    return 0;
}

static void step(void *context)
{
    struct server *server = context;

    scheduler_step(&server->scheduler);
}

int server_create_with_policy(struct event_base *base, int listener, const struct service *service,
                              const struct server_policy *policy, struct server **ret, struct error *error)
{
    AUTO_FREE struct server *server = NEW(struct server);
    struct http_settings settings = {.most_connections = policy->most_connections,
                                     .largest_body = policy->largest_body,
                                     .request_timeout = 30 * SECOND,
                                     .long_head_status = 400,
                                     .fields = fields,
                                     .handle = handle,
                                     .step = step,
                                     .context = server};

    json_object_seed(0); /* before there are threads that use jansson */
    *server = (struct server){*service, *policy, {.most_working = policy->most_working}};

    int r = http_server_create(base, listener, &settings, &server->scheduler.http, error);
    if (r == 0)
        *ret = TAKE(server);
    return r;
}

/* The socket's mode has already decided who may ask. */
static int admit_anyone(const void *context, const struct incoming_request *request, const struct route **ret,
                        struct error *error)
{
    (void)context;
    return route_find(request->path, ret, error) < 0 ? 404 : 0;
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
    http_server_destroy(server->scheduler.http);
    free(server);
}
