/* Whether two sampled costs differ by more than chance. Samples are taken to arrive independently, and the
 * measure is the signed root of a likelihood ratio: standard deviations, sound even for a few samples. */
#pragma once

#include "query/analyze/cost_tree.h"

/* A part of the base and of the selection, and the wholes that they are parts of. */
struct cost_pair {
    struct cost base, current;
    struct cost base_whole, current_whole;
};

/* How far current lies above ratio times base. */
double significance_of_ratio(const struct cost_pair *pair, double ratio);

/* How far the part's share of its whole has grown. */
double significance_of_share(const struct cost_pair *pair);

/* How many samples of equal weight would say as much as those of the pair. */
double significance_evidence(const struct cost_pair *pair);

/* The deviation that chance passes, in any of so many tests, in only one comparison in a hundred. */
double significance_threshold(size_t tests);
