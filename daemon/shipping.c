#include "shipping.h"

#include "base/clock.h"
#include "base/hash.h"
#include "fleet/clickhouse_writer.h"
#include "fleet/otlp_writer.h"
#include "fleet/outbox.h"
#include "fleet/pyroscope.h"
#include "serve/json.h"

/* No source takes longer than this to deliver a sample. */
#define GRACE (2 * SECOND)
#define LAST_WINDOWS_PATIENCE (2 * SECOND)

/* Each returns 1 and a destination, 0 if it is not configured, or a negative errno value. */
typedef int (*destination_maker)(const struct config *config, struct outbox_destination *ret,
                                 struct error *error);

struct shipping {
    const struct config *config;
    struct service service;
    struct event *timer;
    VECTOR(struct outbox *) outboxes;
};

static int make_clickhouse(const struct config *config, struct outbox_destination *ret, struct error *error)
{
    return config->clickhouse.url ? clickhouse_writer_create(&config->clickhouse, ret, error) ?: 1 : 0;
}

static int make_pyroscope(const struct config *config, struct outbox_destination *ret, struct error *error)
{
    return config->pyroscope.url
               ? pyroscope_create(&config->pyroscope, config->pyroscope_tenant, ret, error) ?: 1
               : 0;
}

static int make_otlp(const struct config *config, struct outbox_destination *ret, struct error *error)
{
    return config->otlp.url ? otlp_writer_create(&config->otlp, ret, error) ?: 1 : 0;
}

static const destination_maker destination_makers[] = {
    make_clickhouse,
    make_pyroscope,
    make_otlp,
};

/* Each host has its own moment in the window, so that a fleet's requests are spread evenly. */
static void set_timer(struct shipping *shipping)
{
    const struct config *config = shipping->config;
    int64_t window = config->ship_window, now = clock_wall();
    int64_t phase = GRACE + (int64_t)(hash_text(config->host, 0) % (uint64_t)window);
    int64_t delay = outbox_window_start(now - phase, window) + window + phase - now + 10 * MILLISECOND;

    event_add(shipping->timer, &(struct timeval){delay / SECOND, delay % SECOND / MICROSECOND});
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct shipping *shipping = context;

    /* Of an open segment that another daemon writes, nothing is known to be complete. */
    int64_t horizon = shipping->config->no_collect ? INT64_MIN : clock_monotonic() - GRACE;

    (void)fd;
    (void)what;
    shipping->service.flush(shipping->service.context, true);
    VECTOR_FOREACH(outbox, &shipping->outboxes)
        outbox_advance(*outbox, horizon);
    set_timer(shipping);
}

static int add_outbox(struct shipping *shipping, destination_maker make, struct error *error)
{
    const struct service *service = &shipping->service;
    struct outbox_source source = {service->catalog, shipping->config->ship_window, service->context,
                                   service->settle};
    struct outbox_destination destination;
    struct outbox *outbox = NULL;
    int r = make(shipping->config, &destination, error);

    if (r > 0)
        r = outbox_create(&source, &destination, &outbox, error);
    if (outbox)
        vector_push(&shipping->outboxes, outbox);
    return r;
}

int shipping_start(struct event_base *base, const struct config *config, const struct service *service,
                   struct shipping **ret, struct error *error)
{
    struct shipping *shipping = NEW(struct shipping);
    int r = 0;

    *ret = NULL;
    shipping->config = config;
    shipping->service = *service;
    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(destination_makers); i++)
        r = add_outbox(shipping, destination_makers[i], error);
    if (r < 0 || shipping->outboxes.count == 0) {
        shipping_stop(shipping);
        shipping_destroy(shipping);
        return r;
    }
    shipping->timer = evtimer_new(base, on_timer, shipping);
    set_timer(shipping);
    *ret = shipping;
    return 0;
}

void shipping_stop(struct shipping *shipping)
{
    if (!shipping)
        return;
    if (shipping->timer)
        event_free(TAKE(shipping->timer));
    VECTOR_FOREACH(outbox, &shipping->outboxes)
        outbox_stop(*outbox);
}

void shipping_destroy(struct shipping *shipping)
{
    if (!shipping)
        return;
    VECTOR_FOREACH(outbox, &shipping->outboxes) {
        outbox_finish(*outbox, LAST_WINDOWS_PATIENCE);
        outbox_destroy(*outbox);
    }
    vector_free(&shipping->outboxes);
    free(shipping);
}

static json_t *describe_state(const struct outbox_state *state)
{
    json_t *object = json_object();

    json_object_set_new(object, "destination", json_text(state->name));
    json_object_set_new(object, "url", json_text(state->url));
    json_object_set_new(object, "lag_seconds", json_count((uint64_t)((state->lag + SECOND - 1) / SECOND)));
    json_object_set_new(object, "samples", json_count(state->samples));
    json_object_set_new(object, "batches", json_count(state->batches));
    json_object_set_new(object, "dropped_batches", json_count(state->dropped));
    json_object_set_new(object, "expired_samples", json_count(state->expired));
    json_object_set_new(object, "failures", json_count(state->failures));
    json_object_set_new(object, "failing", json_boolean(state->failing));
    json_object_set_new(object, "last_success", json_time(state->last_success));
    json_object_set_new(object, "last_error",
                        state->failures ? json_text(state->last_error.message) : json_null());
    json_object_set_new(object, "coverage_error",
                        *state->coverage_error.message ? json_text(state->coverage_error.message)
                                                       : json_null());
    return object;
}

void shipping_describe(const struct shipping *shipping, json_t *status)
{
    json_t *destinations = json_array();

    for (size_t i = 0; shipping && i < shipping->outboxes.count; i++) {
        struct outbox_state state = outbox_state(shipping->outboxes.items[i]);

        json_array_append_new(destinations, describe_state(&state));
    }
    json_object_set_new(status, "shipping", destinations);
}
