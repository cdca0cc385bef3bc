/* Finds the episodes of a selection: spikes, lasting steps, and heap that keeps growing. docs/explain.md has
 * the method. In the order of their use:
 *
 *     history, names        the samples by workload and time; which functions are the same
 *     gather, workloads     how those are read, and put in order
 *     watch, curve          the cost of some functions against time
 *     spikes, steps         the rises of one such curve
 *     contrast, culprit     the call path that accounts for a rise
 *     renames, edges        whether a cost has only moved; exactly when a rise began
 *     search, leaks         drives all of those for one workload; the growth of its heap
 *     changes, probe        what coincides with an episode; on which hosts and days it is
 *
 * These files share some words:
 *
 *     workload   the processes of one name in one service
 *     bin, tick  one of the equal stretches that time is cut into; 1/TICKS_PER_BIN of that
 *     hit        a sample as it is kept in memory
 *     grain      the weight of one stored sample, which sets the noise of a sum
 *     part       the stacks of a workload that hold some function, or end in it: see watch.h
 *     rise       a stretch in which one curve is higher than in an earlier one, its base
 *     excess     the weight that a rise has beyond what its base would lead one to expect
 *     episode    a rise that has been traced to its cause, and is reported */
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
