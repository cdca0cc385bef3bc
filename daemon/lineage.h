/* Which processes descend from those of --pid. The kernel follows forks only while the events stay open, and
 * /proc forgets a parent that has ended, so the daemon's next child needs this list to sample them too.
 *
 * The list is in memory that the parent maps and never reads. Without a parent the calls do nothing. */
#pragma once

#include "config.h"
#include "model/record.h"

/* In the parent, before the first fork. */
void lineage_share(void);

/* In a new child: follows the pids of config, or goes on following them. In a later child, one that has ended
 * gives way to its descendants. A scope that has nothing left samples nothing, rather than the whole host. */
void lineage_resume(struct config *config);

/* Appends the living descendants that are not among pids yet. */
void lineage_add_descendants(u32_vector *pids);

/* For `record`, which needs no list: appends all that descend from pids now, except its client and itself. */
void lineage_add_existing(u32_vector *pids);

/* Takes note of forks. */
void lineage_apply(const struct record *record);

/* Forgets those that have ended, now and then. Call it after a drain, which has shown whom they forked. */
void lineage_tick(void);
