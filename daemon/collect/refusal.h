/* The kernel refuses a perf event with a bare errno value. This finds the reason, and what to do. */
#pragma once

#include "base/error.h"
#include "host/host.h"

/* Returns the code to pass on, which is never -EINVAL: the request was understood. */
int refusal_explain(int code, const char *event, const struct perf_event_attr *attributes,
                    const struct event_target *target, struct error *error);

/* A number in /proc/sys/kernel, or fallback. */
long kernel_setting(const char *name, long fallback);
