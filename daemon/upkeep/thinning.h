/* Makes a segment smaller by keeping about one sample row in eight, each standing for those left out.
 *
 * Each event's total count and weight stay exact. Any other total stays unbiased, and those of a program and
 * of its leaf functions are off by at most about one row, because rows are drawn at even steps in that order.
 * A row's chance grows with its count and weight, so a heavy one is kept as it is.
 *
 * A heap block is only ever left out or scaled whole, and only if it was both allocated and freed within the
 * segment. What is live at either end of the segment is therefore exact. */
#pragma once

#include "segment/segment.h"

/* A segment is thinned at most this many times. */
#define THINNING_LEVELS 4

/* Whether a segment with a file of this size is worth thinning again. */
bool thinning_helps(const struct segment_info *info, uint64_t file_size);

/* Thins a whole segment by one level, and drops all that it no longer needs. False if it is damaged. */
bool segment_thin(struct segment *segment);
