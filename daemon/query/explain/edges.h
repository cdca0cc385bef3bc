/* When a rise began and ended, more finely than bins tell: where the cumulative sum of the samples'
 * log-likelihood ratios turns. */
#pragma once

#include "query/explain/contrast.h"

struct edges {
    uint64_t since, until; /* ticks */
    struct span start;     /* all the times at which it could have begun */
};

struct edges edges_find(const struct contrast *contrast, const struct rise *rise, bool is_share,
                        bool is_spike);
