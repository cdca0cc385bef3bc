/* Events by the names that perf gives them. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/text.h"
#include "model/event.h"

/* cpu-clock, cycles:u, L1-dcache-load-misses, r01c2, sched:sched_switch. Sets the type, config and
 * exclusions of attributes, and clears the rest. Fails with -EINVAL if there is no such event. */
int event_name_parse(const char *name, struct perf_event_attr *attributes, struct error *error);

/* The other way, for a recording that has no names. A tracepoint gets its number. */
struct short_text event_name_format(const struct perf_event_attr *attributes);

/* Borrows name. */
struct event_type event_type_of(const char *name, const struct perf_event_attr *attributes);
