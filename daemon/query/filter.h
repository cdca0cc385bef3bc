/* Whether the rows of a segment fall under a selection. */
#pragma once

#include "query/selection.h"
#include "segment/segment.h"

/* Any text matches a NULL glob. Names such as [kernel] look like patterns, so the very text matches too. A
 * text also matches as it is shown, without its control characters. */
bool filter_matches(const char *glob, const char *text);

/* The event as which the selection takes one of a segment's, or NULL. That is the same one, or wall. */
const struct event_row *filter_event(const struct selection *selection, const struct segment *segment,
                                     const struct event_row *event);
bool filter_accepts_thread(const struct selection *selection, const struct segment *segment,
                           const struct thread_row *thread);

/* The value of a label that the segment's daemon had, host included; or NULL. */
const char *filter_daemon_label(const struct segment *segment, const char *name);

/* Whether a thread has all of the selection's labels; and whether any of the segment's has. */
bool filter_has_labels(const struct selection *selection, const struct segment *segment,
                       const struct thread_row *thread);
bool filter_accepts_labels(const struct selection *selection, const struct segment *segment);
bool filter_accepts_leaf(const struct selection *selection, const struct binary_row *binary);
