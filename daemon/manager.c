#include "manager.h"

#include <event2/thread.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "host/descriptors.h"
#include "host/host.h"
#include "host/watchdog.h"
#include "importing.h"
#include "kubernetes/kubernetes.h"
#include "protocol/private_daemon.h"
#include "sampling.h"
#include "serve/server.h"
#include "shipping.h"
#include "symbols/brought_files.h"

#define HEARTBEAT_SECONDS 10

struct manager {
    const struct config *config;
    struct event_base *base;
    VECTOR(struct event *) events;
    struct sampling *sampling;     /* NULL if it only serves */
    struct kubernetes *kubernetes; /* NULL unless it samples with --kubernetes */
    struct importing *importing;
    struct catalog *catalog;
    struct brought_files *brought;
    struct shipping *shipping; /* NULL without a destination */
    struct server *server;
    struct server *scrape_server; /* NULL without --listen */
    int heap_listener;            /* or negative */
};

static void flush(void *context, bool needs_waits)
{
    const struct manager *manager = context;

    if (manager->sampling)
        sampling_flush(manager->sampling, needs_waits);
}

static void flush_samples(void *context, bool needs_waits)
{
    const struct manager *manager = context;

    if (manager->sampling)
        sampling_flush_samples(manager->sampling, needs_waits);
}

static bool settle(void *context, int64_t until, int64_t patience)
{
    const struct manager *manager = context;

    return !manager->sampling || sampling_settle(manager->sampling, until, patience);
}

static void describe(void *context, json_t *status)
{
    const struct manager *manager = context;

    json_object_set_new(status, "backend", json_null());
    if (manager->sampling)
        sampling_describe(manager->sampling, status);
    if (manager->importing)
        importing_describe(manager->importing, status);
    kubernetes_describe(manager->kubernetes, status);
    shipping_describe(manager->shipping, status);
}

static uint64_t unstored_losses(void *context)
{
    const struct manager *manager = context;

    return manager->sampling ? sampling_unstored_losses(manager->sampling) : 0;
}

static void on_stop(evutil_socket_t fd, short what, void *context)
{
    const struct manager *manager = context;

    (void)fd;
    (void)what;
    event_base_loopbreak(manager->base);
}

static void on_heartbeat(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    (void)context;
    watchdog_beat();
}

static void watch(struct manager *manager, int fd_or_signal, short what, event_callback_fn callback,
                  const struct timeval *interval)
{
    struct event *event =
        event_new(manager->base, fd_or_signal, (short)(what | EV_PERSIST), callback, manager);

    event_add(event, interval);
    vector_push(&manager->events, event);
}

static void watch_for_stop(struct manager *manager)
{
    sigset_t none;

    watch(manager, SIGTERM, EV_SIGNAL, on_stop, NULL);
    watch(manager, SIGINT, EV_SIGNAL, on_stop, NULL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (manager->config->is_private)
        watch(manager, PRIVATE_FD_LIFELINE, EV_READ, on_stop, NULL);
    else
        watch(manager, -1, 0, on_heartbeat, &(struct timeval){.tv_sec = HEARTBEAT_SECONDS});
}

static int start_sampling(struct manager *manager, struct error *error)
{
    const struct config *config = manager->config;
    int r = descriptors_check(error) ?: kubernetes_start(&config->kubernetes, &manager->kubernetes, error);

    if (r < 0)
        return r;

    /* The service goes on without heap profiles if it must; a recording was made for their sake. */
    if (config->heap_socket)
        manager->heap_listener = config->is_private ? server_listen_for_heap(config->heap_socket, error)
                                                    : host_listen(HOST_SOCKET_HEAP);
    if (config->heap_socket && config->is_private && manager->heap_listener < 0)
        return manager->heap_listener;
    return sampling_start(manager->base, config, manager->heap_listener, &manager->sampling, error);
}

static int start_scrape_server(struct manager *manager, const struct service *service, struct error *error)
{
    const struct config *config = manager->config;

    if (!config->listen.address || config->is_private)
        return 0;

    int listener = host_listen(HOST_SOCKET_SCRAPE);
    if (listener < 0)
        return EXIT_FAILURE;
    return scrape_server_create(manager->base, listener, service, &config->listen, &manager->scrape_server,
                                error);
}

static int start(struct manager *manager, struct error *error)
{
    const struct config *config = manager->config;
    int r = 0;

    evthread_use_pthreads();
    manager->base = event_base_new();
    if (!manager->base)
        return error_set(error, -EMFILE, "cannot create the event loop: %m");
    watch_for_stop(manager);

    if (config->import)
        r = importing_run(manager->base, config, &manager->importing, error);
    else if (!config->no_collect)
        r = start_sampling(manager, error);
    if (r == 0)
        r = catalog_open(manager->importing ? importing_store(manager->importing) : config->store,
                         &manager->catalog, error);
    if (r < 0)
        return r;

    const struct endpoint *fleet = config->clickhouse.url ? &config->clickhouse : NULL;
    catalog_set_live(manager->catalog, manager->sampling && !config->is_private);
    if (config->convert)
        catalog_set_name(manager->catalog, config->title);

    manager->brought =
        brought_files_create(manager->sampling ? sampling_debug_cache(manager->sampling) : NULL);

    struct recorder *recorder = manager->sampling ? sampling_recorder(manager->sampling) : NULL;
    struct service service = {manager->catalog, manager, flush,    settle,          describe,
                              unstored_losses,  fleet,   recorder, manager->brought};
    struct service for_shipping = service;

    for_shipping.flush = flush_samples;
    r = shipping_start(manager->base, config, &for_shipping, &manager->shipping, error);
    if (r == 0)
        r = start_scrape_server(manager, &service, error);
    if (r != 0)
        return r;

    /* Only now, so that whoever can connect knows that sampling has begun. */
    int listener = config->is_private ? PRIVATE_FD_LISTENER : host_listen(HOST_SOCKET_QUERIES);
    if (listener < 0)
        return EXIT_FAILURE;
    return server_create(manager->base, listener, &service, &manager->server, error);
}

int manager_run(const struct config *config, struct error *error)
{
    struct manager manager = {.config = config, .heap_listener = -1};
    int r = start(&manager, error);

    if (r == 0)
        event_base_dispatch(manager.base);

    server_destroy(manager.scrape_server);
    server_destroy(manager.server);
    brought_files_destroy(manager.brought);
    shipping_stop(manager.shipping);
    uint64_t lost = sampling_stop(manager.sampling);
    kubernetes_destroy(manager.kubernetes);
    shipping_destroy(manager.shipping);
    catalog_close(manager.catalog);
    importing_destroy(manager.importing);
    if (config->is_private && manager.heap_listener >= 0)
        (void)unlink(config->heap_socket);
    closep(&manager.heap_listener);
    VECTOR_FOREACH(event, &manager.events)
        event_free(*event);
    vector_free(&manager.events);
    if (manager.base)
        event_base_free(manager.base);

    if (r == 0 && lost > 0)
        return error_set(error, -EIO, "%" PRIu64 " samples could not be stored in %s", lost, config->store);
    return r;
}
