/* What a daemon that samples adds to its status. docs/api.md describes the keys. */
#pragma once

#include <jansson.h>

#include "collect/collector.h"
#include "config.h"
#include "ingest/recorder.h"
#include "resolve/resolver.h"

void sampling_status_describe(const struct config *config, const struct collector *collector,
                              const struct resolver *resolver, struct recorder *recorder, json_t *status);
