/* Finds the episodes of a selection: spikes, lasting steps, and heap that keeps growing. docs/explain.md has
 * the method. In the order of their use:
 *
 *     history, names        the samples by workload and time; which functions are the same
 *     gather, workloads     how those are read, and put in order
 *     watch, curve          the cost of some functions against time
 *     spikes, steps         the rises of one such curve
 *     contrast, culprit     the call path that accounts for a rise
 *     renames, edges        whether it has only moved; when just it began
 *     search, leaks         all of that for one workload; the growth of its heap
 *     changes, probe        what coincides with an episode; on which hosts and days it is */
#pragma once

#include "query/explain/probe.h"

/* It points into its cursor. */
struct explanation {
    struct history history;
    struct names names[CREW_MOST]; /* of each thread that searched */
    struct findings findings;      /* the worst episodes first, and those that recur last */
    size_t episode_count;          /* with those beyond the limit */
};

struct explain_request {
    struct history_source source;
    const struct selection *selection;
    size_t limit; /* episodes to keep */
};

/* Reads a cursor that is narrowed to one event. Free ret either way. */
int explain(struct cursor *cursor, const struct explain_request *request, struct explanation *ret,
            struct error *error);
void explanation_free(struct explanation *explanation);
