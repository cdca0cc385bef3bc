/* Reads every byte of a segment, to find what is wrong with it. */
#pragma once

#include "base/vector.h"

/* Adds a sentence to problems for each fault. Returns 0 if there is none, else the first one's code, as in
 * segment_file.h. A segment that is not there has no faults, and gives -ENOENT. */
int segment_verify(const char *stem, string_vector *problems);
