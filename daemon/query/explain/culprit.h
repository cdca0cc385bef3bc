/* The call path that accounts for a rise.
 *
 * Of all nodes and functions that hold at least half of it, with their callees or without, the one with the
 * highest likelihood ratio holds the rise and least else. From there the name goes outwards: to the caller,
 * if the function is shared or a library's, and on through callers that hold no more. */
#pragma once

#include "query/explain/contrast.h"
#include "query/explain/episode.h"

struct culprit {
    /* The stacks that rose: those of a node, or else of a function wherever it is called. */
    uint32_t node, name;
    bool is_self;
    const struct sides *sides;

    uint32_t named; /* the node to name; 0 for none */
    bool has_other_callers;
};

/* False if nothing rose. */
bool culprit_find(const struct contrast *contrast, struct culprit *ret);

/* For a workload that was idle: the outermost function within main that has most of it. */
struct culprit culprit_of_new_workload(const struct contrast *contrast);

bool culprit_is_everything(const struct contrast *contrast, const struct culprit *culprit);

/* Whether the stacks that rose are most of the workload and several kinds of work, as when it has more to do.
 */
bool culprit_looks_like_load(const struct contrast *contrast, const struct culprit *culprit);

/* Sets an episode's path, and what is below that. */
void culprit_describe(const struct contrast *contrast, const struct culprit *culprit,
                      struct episode *episode);

/* Takes the excess off the hits of some ticks, so that it is not found again. */
void culprit_explain_away(const struct contrast *contrast, const struct culprit *culprit, uint64_t since,
                          uint64_t until);
