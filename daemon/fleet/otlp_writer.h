/* The destination that sends each window to an OpenTelemetry receiver, as OTLP over HTTP. */
#pragma once

#include "fleet/endpoint.h"
#include "fleet/outbox.h"

/* Keeps endpoint. */
int otlp_writer_create(const struct endpoint *endpoint, struct outbox_destination *ret, struct error *error);
