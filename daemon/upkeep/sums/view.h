/* Makes one view of a group of segments (see segment/sums.h), from the views of the groups within it where
 * those exist, and else from the samples. */
#pragma once

#include <stdatomic.h>

#include "segment/sums.h"

/* group is one of groups. Leaves bytes empty if there is to be no such view: it would take too much memory to
 * make, save too little, or the segments do not fit together. Fails only if it is worth another try. */
int view_make(const sums_groups *groups, const struct sums_group *group, enum sums_view view,
              const atomic_bool *cancelled, struct buffer *bytes, struct error *error);
