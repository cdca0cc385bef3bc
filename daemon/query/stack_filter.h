/* Which of a segment's stacks fall under a selection: --binary, --through and --without. */
#pragma once

#include "query/selection.h"
#include "segment/dictionary.h"

typedef VECTOR(bool) stack_flags; /* by the node that a stack ends in */

/* Whether the selection takes only some stacks. If so, one pass over a segment's nodes says which. */
bool filter_looks_at_stacks(const struct selection *selection);
void filter_stacks(const struct selection *selection, const struct segment *segment,
                   const struct dictionary *dictionary, stack_flags *ret);
