/* Reads cursors into a history: the part of history_read() that touches every sample. */
#pragma once

#include "query/explain/history.h"

/* Fills in the workloads, threads, calls and functions of a history that has its bins, and the cost of each
 * bin. Adds the times without any sample to silences. */
int gather_samples(struct history *history, const struct history_source *source, span_vector *silences,
                   struct error *error);
