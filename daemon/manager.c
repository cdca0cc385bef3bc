#include "manager.h"

#include <event2/thread.h>
#include <inttypes.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

#include "base/file.h"
#include "base/log.h"
#include "base/private_daemon.h"
#include "sampling.h"
#include "serve/server.h"
#include "shipping.h"

struct manager {
    const struct config *config;
    struct event_base *base;
    VECTOR(struct event *) events;
    struct sampling *sampling; /* NULL if it only serves */
    struct catalog *catalog;
    struct shipping *shipping; /* NULL without a destination */
    struct server *server;
};

static void flush(void *context)
{
    const struct manager *manager = context;

    if (manager->sampling)
        sampling_flush(manager->sampling);
}

static bool settle(void *context)
{
    const struct manager *manager = context;

    return !manager->sampling || sampling_settle(manager->sampling);
}

static void describe(void *context, json_t *status)
{
    const struct manager *manager = context;

    json_object_set_new(status, "backend", json_null());
    if (manager->sampling)
        sampling_describe(manager->sampling, status);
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

static void watch(struct manager *manager, int fd_or_signal, short what, event_callback_fn callback)
{
    struct event *event =
        event_new(manager->base, fd_or_signal, (short)(what | EV_PERSIST), callback, manager);

    event_add(event, NULL);
    vector_push(&manager->events, event);
}

static int start(struct manager *manager, int listener, struct error *error)
{
    const struct config *config = manager->config;
    AUTO_CLOSE int owned = listener;
    int r = 0;

    evthread_use_pthreads();
    manager->base = event_base_new();
    if (!manager->base)
        return error_set(error, -EMFILE, "cannot create the event loop: %m");
    watch(manager, SIGTERM, EV_SIGNAL, on_stop);
    watch(manager, SIGINT, EV_SIGNAL, on_stop);
    if (config->is_private)
        watch(manager, PRIVATE_FD_LIFELINE, EV_READ, on_stop);

    if (!config->no_collect)
        r = sampling_start(manager->base, config, &manager->sampling, error);
    else if (!config->is_private)
        (void)file_make_folder(config->store, 0700); /* it may be a segment, and the catalog will tell */
    if (r == 0)
        r = catalog_open(config->store, &manager->catalog, error);
    if (r < 0)
        return r;

    struct service service = {manager->catalog, manager, flush, settle, describe, unstored_losses};
    r = shipping_start(manager->base, config, &service, &manager->shipping, error);
    if (r < 0)
        return r;
    return server_create(manager->base, take_fd(&owned), &service, &manager->server, error);
}

int manager_run(const struct config *config, int listener, struct error *error)
{
    struct manager manager = {.config = config};
    int r = start(&manager, listener, error);

    if (r == 0) {
        if (!config->is_private)
            sd_notify(0, "READY=1");
        event_base_dispatch(manager.base);
        if (!config->is_private)
            sd_notify(0, "STOPPING=1");
    }

    server_destroy(manager.server);
    shipping_stop(manager.shipping);
    uint64_t lost = sampling_stop(manager.sampling);
    shipping_destroy(manager.shipping);
    catalog_close(manager.catalog);
    VECTOR_FOREACH(event, &manager.events)
        event_free(*event);
    vector_free(&manager.events);
    if (manager.base)
        event_base_free(manager.base);

    if (r == 0 && lost > 0)
        return error_set(error, -EIO, "%" PRIu64 " samples could not be stored in %s", lost, config->store);
    return r;
}
