/* The labels that a program is given with PERFCONV_LABELS. They are read as soon after exec as can be,
 * because a short program is gone by its first sample, and some servers write their title over their
 * environment. A fork has those of its parent. */
#pragma once

#include "collect/collector.h"
#include "process/process_table.h"

struct own_labels_reader {
    struct collector *collector; /* or NULL */
    struct trace_sink traces;    /* for problems */
    int64_t second;              /* in which so many programs were asked before their first sample */
    unsigned early_reads;
};

/* Each does nothing for a process whose labels are known. The first returns whether this call has made them
 * known. */
bool own_labels_at_mapping(struct own_labels_reader *reader, struct process_table *table,
                           struct process *process, int64_t now);
void own_labels_at_sample(struct own_labels_reader *reader, struct process_table *table,
                          struct process *process);
