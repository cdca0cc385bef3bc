/* The message for a selection that matches no samples. */
#pragma once

#include "query/selection.h"
#include "segment/catalog.h"

/* Says that nothing matched, and what the store does hold. Returns -ENODATA, or -EBADMSG if there are
 * unreadable segments and no samples in any other. store is its name. */
int no_match_explain(const char *store, const segment_list *segments, const struct selection *selection,
                     struct error *error);
