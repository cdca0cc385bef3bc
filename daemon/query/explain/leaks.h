/* Heap that keeps growing.
 *
 * Each process is looked at over its own life, so a restart neither hides a leak nor makes one. A call path
 * leaks if the floor of its bytes in use rises through every stretch from some start to the end, by more than
 * sampling explains, and the blocks that make the rise are still there at the end. So a cache that fills up
 * is no leak, and nor is a heap that follows the load. The start comes from a broken-stick regression. */
#pragma once

#include "query/explain/episode.h"

/* Adds to findings, which are empty, and takes the leaked blocks out of the workload. */
void leaks_search(struct history *history, struct names *names, size_t workload, struct findings *findings);
