/* What costs can be added up by: the values of the parameter by. */
#pragma once

#include "model/profile.h"
#include "query/needs.h"
#include "query/selection.h"

enum grouping_kind {
    BY_FUNCTION,
    BY_LINE,
    BY_BINARY,
    BY_PROCESS,
    BY_THREAD,
    BY_COMM,
    BY_UNIT,
    BY_CGROUP,
    BY_CONTAINER,
    BY_HOST,
    BY_POD,
    BY_NAMESPACE,
    BY_WAIT,
    BY_LABEL,
};

/* A zeroed one is by function. */
struct grouping {
    enum grouping_kind kind;
    const char *label; /* its key; borrowed from the parameters */
};

/* Fails with -EINVAL, and lists the groupings. */
int grouping_parse(const param_list *params, struct grouping *ret, struct error *error);

/* By wait, gives a selection all frames, and off-cpu unless it names an event. Fails with -EINVAL if that
 * event has no waits. Other groupings take any selection as it is. */
int grouping_fit_selection(struct grouping grouping, struct selection *selection, struct error *error);

/* What a cost tree needs of a cursor for it. */
struct needs grouping_needs(struct grouping grouping);

/* Whether a sample counts for each of its frames, rather than for one row. */
static inline bool grouping_is_by_frames(struct grouping grouping)
{
    return grouping.kind <= BY_BINARY;
}

/* The name of a thread's row, or "". Not for groupings by frames or by wait. */
const char *grouping_name_thread(struct grouping grouping, const struct stored_thread *thread);
