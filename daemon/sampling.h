/* The live way from the kernel to the store: collector, resolver and recorder, driven by an event loop. */
#pragma once

#include <event2/event.h>
#include <jansson.h>

#include "config.h"

struct sampling;

/* Samples are being taken when this returns. Keeps config, and heap_listener unless it is negative. */
int sampling_start(struct event_base *base, const struct config *config, int heap_listener,
                   struct sampling **ret, struct error *error);

/* Stores what is left. Returns how many samples could not be stored. */
uint64_t sampling_stop(struct sampling *sampling);

struct recorder *sampling_recorder(const struct sampling *sampling);

/* The folder in the store for debug files. */
const char *sampling_debug_cache(const struct sampling *sampling);

/* As sampling_flush(), but writes nothing while the host is idle. */
void sampling_flush_samples(struct sampling *sampling, bool needs_waits);

/* These are the calls of struct service. */
void sampling_flush(struct sampling *sampling, bool needs_waits);
bool sampling_settle(struct sampling *sampling, int64_t until, int64_t patience);
void sampling_describe(const struct sampling *sampling, json_t *status);
uint64_t sampling_unstored_losses(const struct sampling *sampling);
