/* The lines of `perf script`. With -F any of the fields may be missing, but their order is fixed:
 *
 *     comm  pid/tid  [cpu]  misc  tod  time:  period  event:  trace, addr...  ip  sym+offset  (dso)  others
 *
 * With call chains the fields from ip on are instead on a line for each frame, after a tab, and a blank line
 * ends the sample. A frame may be followed by a line with its source file. Nothing is quoted, so a line is
 * read outwards from the fields that have a shape of their own, and column widths decide the rest. */
#pragma once

#include <string.h>

#include "model/record.h"

/* Part of a line; start is NULL if it is absent. */
struct span {
    const char *start;
    size_t size;
};

/* The fields that tell a sample's first line from any other, from the surest down. */
enum anchor {
    ANCHOR_TIME,
    ANCHOR_CPU,
    ANCHOR_PID_AND_TID,
    ANCHOR_EVENT,
    ANCHOR_NONE,
};

/* What all first lines of an input have in common. */
struct script_layout {
    enum anchor anchor;
    size_t numbers; /* how many bare numbers follow comm, which may itself end in one */
};

struct script_frame {
    uint64_t address, offset;
    bool has_address, has_offset;
    struct span name, path;
};

struct script_header {
    struct span comm, event;
    uint32_t pid, tid, cpu;
    int64_t time;
    uint64_t period;
    size_t numbers;
    bool has_extras; /* misc or tod, in a line without a surer anchor than the event */
    struct script_frame frame;
};

/* A line has no line break, and no blanks at its end. These return false if it is not of their kind. */
bool script_parse_header(struct span line, struct script_layout layout, struct script_header *ret);
bool script_parse_frame(struct span line, struct script_frame *ret);

/* FILE:LINE, or one of perf's ways of saying that it does not know, for which the file is absent. */
bool script_parse_source(struct span line, struct span *ret_file, uint32_t *ret_line, bool *ret_inlined);

/* Comments, other records than samples, and the fields that follow a call chain. */
bool script_is_aside(struct span line);

/* SECONDS.FRACTION */
bool script_parse_time(struct span text, int64_t *ret);

struct span span_trim(struct span span);

static inline bool span_is(struct span span, const char *text)
{
    return span.start && span.size == strlen(text) && memcmp(span.start, text, span.size) == 0;
}
