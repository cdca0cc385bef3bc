/* The lines of /tmp/perf-PID.map: `START SIZE NAME`, with the numbers in hex, with or without 0x. */
#pragma once

#include "base/reader.h"

struct perf_map_line {
    uint64_t start, size;
    const char *name; /* in the input, and not terminated */
    size_t name_size;
};

/* Steps over one line. Returns 1; 0 for a line that names no code; -EBADMSG; or, without moving, -EAGAIN if
 * the line has no end yet. */
int perf_map_parse_line(struct reader *reader, struct perf_map_line *ret);
