/* Brief rises of a curve.
 *
 * A scan statistic compares windows of every length, in powers of two, with the time on either side. A window
 * must stand out from sampling, by diff's likelihood ratio, and from the curve's other windows of that
 * length, by a robust z-score. Then the spikes are compared with each other, since many programs work in
 * bursts. */
#pragma once

#include "query/explain/rise.h"

/* Adds them, with their patterns. Those that are not PATTERN_ONCE come with all others of their pattern. */
void spikes_find(const struct curve *curve, const struct floors *floors, rise_vector *rises);
