/* A copy of what each sealed segment says of itself, in the file .index of a store. It spares a daemon that
 * has just started, as a private one always has, from opening every segment to find the few that a query
 * needs.
 *
 * It is only ever a hint. An entry counts while its segment's file is the very one it was read from, and a
 * damaged or missing index is an empty one. Its layout is that of this build's struct segment_info. */
#pragma once

#include "segment/segment.h"

struct indexed_head {
    const char *name; /* the last part of the stem */
    uint64_t version; /* as in struct segment_files */
    struct segment_info info;
};

/* A zeroed index is empty. */
struct head_index {
    VECTOR(struct indexed_head) heads;
    struct buffer bytes; /* of a loaded one; the text of heads points into it */
};

void head_index_load(const char *folder, struct head_index *ret);

/* Replaces the file whole; or removes it, if there are so few segments that it would not be worth having. */
void head_index_save(const char *folder, const struct head_index *index);
void head_index_free(struct head_index *index);
