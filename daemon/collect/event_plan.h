/* Which perf events to open for what was asked, within what the kernel permits. A zeroed plan is empty. */
#pragma once

#include <linux/perf_event.h>

#include "collect/collector.h"

struct event_plan {
    VECTOR(struct event_type) types;           /* off-cpu, if it is there, is the last */
    VECTOR(struct perf_event_attr) attributes; /* of each, before a backend adds its own */
    string_vector names;                       /* that the types point to */
    unsigned samples_per_second;               /* expected of one busy CPU, all events together */
    bool sees_kernel;
};

/* Fills an empty plan. Free it in any case. */
int event_plan_make(struct event_plan *plan, const struct collector_options *options, struct error *error);
void event_plan_free(struct event_plan *plan);
