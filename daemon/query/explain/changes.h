/* What else changed when an episode began, as far as the store knows: restarts, builds, labels, new processes
 * and gaps. These coincide with the episode; whether they caused it is for the reader to judge. */
#pragma once

#include "query/explain/episode.h"

/* The time at which a process of the episode's workload was replaced, around its start; 0 if none was. */
int64_t changes_find_restart(const struct history *history, const struct episode *episode);

/* Appends a sentence for each. The history may be another than the episode's, of the time around its start.
 */
void changes_list(struct history *history, size_t workload, struct span start, string_vector *sentences);
