/* The outboxes of the destinations that are configured, and the timer that tells them of each window. */
#pragma once

#include "config.h"
#include "serve/server.h"

struct shipping;

/* Keeps config, and copies service. The result is NULL if there is no destination, which the functions
 * below accept. */
int shipping_start(struct event_base *base, const struct config *config, const struct service *service,
                   struct shipping **ret, struct error *error);

/* Before sampling stops: the service is not called again. */
void shipping_stop(struct shipping *shipping);

/* After it has: spends a moment on the last windows, since the host may never come back. */
void shipping_destroy(struct shipping *shipping);

/* Adds "shipping" to a status object. */
void shipping_describe(const struct shipping *shipping, json_t *status);
