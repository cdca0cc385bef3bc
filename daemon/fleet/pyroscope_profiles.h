/* Turns one window into profiles that a Pyroscope with the default limits accepts: one for each event and
 * set of labels, or several if that would be too large. The same batch always gives the same profiles. */
#pragma once

#include "base/buffer.h"
#include "fleet/outbox.h"

/* No profile is more than one location larger than this. */
#define PYROSCOPE_PROFILE_SIZE MIB

struct pyroscope_profile {
    const param_list *labels;
    const struct buffer *pprof; /* not compressed */
};

typedef int (*pyroscope_visitor)(void *context, const struct pyroscope_profile *profile, struct error *error);

/* Ends at the first failure of visit. */
int pyroscope_profiles_visit(const struct outbox_batch *batch, pyroscope_visitor visit, void *context,
                             struct error *error);
