/* Tells a cost that has only moved from one that is new. */
#pragma once

#include "query/explain/culprit.h"

/* Whether the culprit's function is new. */
bool renames_may_explain(const struct contrast *contrast, const struct culprit *culprit);

/* Pairs the functions that have gone with new ones of like cost or in their place, and renames them. Returns
 * whether there were any. */
bool renames_apply(const struct contrast *contrast, int64_t time, struct findings *findings);

/* Whether the base was brief, and much of its work has ended: a program was starting. */
bool renames_end_start_up(const struct contrast *contrast);

/* Whether a renamed function has only gained what others lost, as when it was paired with the wrong one. */
bool renames_are_crossed(const struct contrast *contrast, const struct culprit *culprit);

/* Whether the caller of a new function costs no more than it did, as when code is split or no longer inlined.
 */
bool renames_is_rearranged(const struct contrast *contrast, const struct culprit *culprit);
