/* Makes the heap rows of any number of segments one history of a span of time, in which each block appears
 * once and is freed at most once. It is shown the rows twice, as a cursor reads them: for the survey, segment
 * by segment; and then in time order, or in any order for sums. A segment's rows from before the span are
 * among them. */
#pragma once

#include "base/number_set.h"
#include "model/profile.h"
#include "query/selection.h"
#include "segment/catalog.h"

/* Set since, and zero the rest. */
struct heap_window {
    int64_t since;
    bool is_flat;                 /* see cursor_flatten_heap() */
    bool frees_abandoned;         /* see cursor_free_abandoned_blocks() */
    struct number_set early;      /* the blocks that were live at the start */
    struct number_set unfinished; /* after the survey: the blocks that a segment left live and its successor
                                   * does not have, because the daemon was away */
    struct number_set ended;      /* after the survey: the blocks that are not live at the end */
    struct number_set summed;     /* of the reading of sums: the blocks that are in one */
    struct hash_map given;        /* of the reading: the blocks that were handed out and are live */
    uint64_t *memo, freed_memo;   /* see cursor_block_memo() */
    bool has_lost_frees;
    bool has_successor; /* the segment being surveyed */
};

void heap_window_free(struct heap_window *window);

/* Call it before the survey of each segment's rows. */
void heap_window_enter(struct heap_window *window, const segment_list *segments,
                       const struct segment_entry *entry, const struct selection *selection);

/* Whether a row counts as being in the span. */
bool heap_window_survey(struct heap_window *window, const struct sample *sample);

/* Whether to hand the row out, perhaps changed. */
bool heap_window_admit(struct heap_window *window, struct sample *sample);

/* What a row adds to the sums, apart from its thread. Returns whether that is anything. A block counts with
 * its first row, and frees add nothing, since the survey has seen which blocks they end. */
bool heap_window_sum(struct heap_window *window, const struct sample *sample, struct sum *ret);
void heap_window_rewind(struct heap_window *window);
