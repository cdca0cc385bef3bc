/* Whether the rows of a segment fall under a selection. */
#pragma once

#include "query/selection.h"
#include "segment/dictionary.h"

bool filter_accepts_event(const struct selection *selection, const struct event_row *event);
bool filter_accepts_thread(const struct selection *selection, const struct segment *segment,
                           const struct thread_row *thread);

/* The value of a label that the segment's daemon had, host included; or NULL. */
const char *filter_daemon_label(const struct segment *segment, const char *name);

/* Whether any of its threads has all of the selection's labels. */
bool filter_accepts_labels(const struct selection *selection, const struct segment *segment);
bool filter_accepts_leaf(const struct selection *selection, const struct binary_row *binary);

typedef VECTOR(bool) stack_flags; /* by the node that a stack ends in */

/* Whether the selection takes only some stacks. If so, one pass over a segment's nodes says which. */
bool filter_looks_at_stacks(const struct selection *selection);
void filter_stacks(const struct selection *selection, const struct segment *segment,
                   const struct dictionary *dictionary, stack_flags *ret);
