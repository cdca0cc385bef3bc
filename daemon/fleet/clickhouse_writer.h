/* The outbox's destination for ClickHouse. It creates the tables of a single server if they are missing. */
#pragma once

#include "fleet/endpoint.h"
#include "fleet/outbox.h"

/* Keeps endpoint. */
int clickhouse_writer_create(const struct endpoint *endpoint, struct outbox_destination *ret,
                             struct error *error);
