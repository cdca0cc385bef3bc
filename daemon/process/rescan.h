/* Reads a process's mappings from /proc when its records do not tell them: after records were missed, and
 * when it comes into the scope unannounced.
 *
 * /proc shows the present, while the samples at hand are from a moment ago. So a scan holds only from the
 * process's last change on, and from the end of the last gap in the records. Before that, only code that
 * cannot be unloaded is known. Reading /proc takes time too, so the records from the scan's beginning on are
 * applied over its result. */
#pragma once

#include "collect/collector.h"
#include "process/process_table.h"

struct rescanner {
    struct collector *collector;
    struct process_table *table;
    const struct record_sink *sink; /* for what is found */
    int64_t gap_end;                /* records may be missing until then; at least 1 */
};

/* Takes each record ahead of the table. Returns true if nothing is left to do with it. */
bool rescan_apply(const struct rescanner *rescanner, const struct record *record);

/* Scans the process of a sample if that is needed, and sets its trust. */
void rescan_for_sample(const struct rescanner *rescanner, const struct record *record);

/* Whether a frame of that sample is sure to be in this binary. */
bool rescan_trusts(const struct process *process, const struct binary *binary);
