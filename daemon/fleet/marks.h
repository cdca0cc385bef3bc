/* How far each segment has been shipped to one destination. The file has a line for every step,
 *
 *     SEGMENT UNTIL WINDOW
 *
 * of which the last for a segment counts, and is written anew when it has grown long. A line that is lost
 * or torn only has something sent again. */
#pragma once

#include "segment/catalog.h"

struct mark {
    uint64_t segment; /* see marks_segment_id() */
    int64_t until;    /* wall: all before this has been shipped */
    int64_t window;   /* the length of its windows, which must not change once one may have been sent */
};

struct marks;

/* The same wherever the segment is copied, and different for any other. */
uint64_t marks_segment_id(const struct segment_entry *segment);

/* The file need not exist, and is not written until a mark is set. */
int marks_open(const char *path, struct marks **ret, struct error *error);
void marks_close(struct marks *marks);

/* Valid until a mark is set; NULL if the segment has none. */
const struct mark *marks_find(const struct marks *marks, uint64_t segment);

/* Holds in memory even if it cannot be written. Marks of other segments than those present may be dropped. */
int marks_set(struct marks *marks, const struct mark *mark, const segment_list *present, struct error *error);
