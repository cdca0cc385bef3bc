/* The spikes and steps of one workload.
 *
 * One cause shows in many curves: those of its callers, of its callees, and of the whole. So the strongest
 * rise is examined first and then taken out of the data, and only what remains after that is another episode.
 */
#pragma once

#include "query/explain/episode.h"

/* Adds to findings, which are this workload's alone, and changes the workload's hits. */
void search_workload(struct history *history, struct names *names, size_t workload,
                     struct findings *findings);
