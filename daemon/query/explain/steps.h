/* Lasting changes of a curve's level.
 *
 * Binary segmentation proposes change points, from the extremes of the cumulative sum. Backward elimination
 * keeps those that pass two tests: diff's likelihood ratio, for sampling, and a t-test on batch means, for
 * the curve's own wandering. */
#pragma once

#include "query/explain/rise.h"

/* Adds the rises, the latest first. Neither a return to an earlier level nor a slow drift is one. */
void steps_find(const struct curve *curve, const struct floors *floors, rise_vector *rises);

/* 1 if the curve steps up near a bin, -1 if down, else 0. This asks for less evidence than a search does. */
int steps_direction_at(const struct curve *curve, size_t bin, size_t doubt);

/* The smallest step in the middle of the curve that would be found, as a part of the workload. */
double steps_least_visible(const struct curve *curve, const struct floors *floors);
