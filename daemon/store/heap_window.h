/* Makes the heap rows of any number of segments one history of a span of time, in which each block appears
 * once and is freed at most once. It is shown the rows twice, as a cursor reads them: for the survey, segment
 * by segment; and then in time order. A segment's rows from before the span are among them. */
#pragma once

#include "base/hash_map.h"
#include "store/catalog.h"
#include "store/profile.h"
#include "store/selection.h"

/* Set since, and zero the rest. */
struct heap_window {
    int64_t since;
    bool is_flat;               /* see cursor_flatten_heap() */
    struct hash_map early;      /* the blocks that were live at the start */
    struct hash_map unfinished; /* of the survey: for each live block, the last segment to have it */
    struct hash_map given;      /* of the reading: the blocks that were handed out and are live */
    uint64_t *memo, freed_memo; /* see cursor_block_memo() */
    bool has_lost_frees;
};

void heap_window_free(struct heap_window *window);

/* Whether a row counts as being in the span. segment is its place in the cursor's list. */
bool heap_window_survey(struct heap_window *window, const struct sample *sample, size_t segment);

/* Whether to hand the row out, perhaps changed. */
bool heap_window_admit(struct heap_window *window, struct sample *sample);
void heap_window_rewind(struct heap_window *window);

/* How many blocks a segment left live that the next one does not have, because the daemon was away. */
size_t heap_window_count_strays(const struct heap_window *window, const segment_list *segments,
                                const struct selection *selection);
