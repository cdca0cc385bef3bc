/* Pyroscope as the destination of an outbox. */
#pragma once

#include "fleet/endpoint.h"
#include "fleet/outbox.h"

/* Keeps endpoint. tenant may be NULL. */
int pyroscope_create(const struct endpoint *endpoint, const char *tenant, struct outbox_destination *ret,
                     struct error *error);
