/* Two recorders can sample one process into one store: two daemons, or a daemon and `record`. So that it
 * counts once, the samples of one of them are left out for as long as the other was sampling it.
 *
 * A recorder of the whole host comes first, then a daemon before a run, then the earlier segment. The first
 * is known to have sampled all that the second did if its scope is the whole host, or the same cgroups.
 * Otherwise it is known to only for the processes that it has samples of, in the cgroups in which it has
 * them. A program sends its heap to one recorder only, so that is never left out. */
#pragma once

#include "model/wait.h"
#include "query/span.h"

/* What other segments have of one segment's time. */
struct overlap;

/* NULL if no segment that the selection takes comes before this one, at any time. */
struct overlap *overlap_find(const segment_list *segments, const struct segment_entry *entry,
                             const struct selection *selection);
void overlap_destroy(struct overlap *overlap);

/* Whether a sample of the segment is to be left out. Of a wait that is only so in part, the rest stays in
 * stretch, which has wall times. */
bool overlap_hides(const struct overlap *overlap, const struct segment *segment,
                   const struct event_row *event, const struct thread_row *thread, struct wait *stretch);
