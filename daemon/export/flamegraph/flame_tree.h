/* What a flame graph shows: a call tree by function name with the cost of one selection, or of two.
 *
 * Each node also knows its hottest place, the source line at which its function spent most of that
 * node's cost. To find it, stacks first go into a finer tree of places, which is then merged. Both trees
 * are pruned when they grow too large, so any selection has a graph, in bounded memory. */
#pragma once

#include "base/intern.h"
#include "export/flamegraph/flame_boxes.h"
#include "query/analyze/matching.h"
#include "query/cursor.h"

/* The values are those of the JSON. */
enum frame_kind {
    FRAME_FUNCTION = 0,
    FRAME_KERNEL = 1,
    FRAME_PROCESS = 2,
    FRAME_THREAD = 3,
    FRAME_OMITTED = 4, /* stands for calls that were too small to keep */
    FRAME_PYTHON = 5,
    FRAME_RUBY = 6,
    FRAME_PHP = 7,
    FRAME_JVM = 8,
    FRAME_JS = 9,
};

/* Text is by its number in flame_tree.strings. */
struct flame_frame {
    uint32_t name;
    enum frame_kind kind;
    uint32_t match;  /* in a comparison: its index there, plus one */
    uint32_t script; /* the path in which a script's function is; else 0 */
};

struct flame_place {
    uint32_t frame, file, line, binary;
    bool inlined;
};

struct flame_tree {
    struct matching *matching; /* gives the names in a comparison; else NULL */

    /* If it is not 0, a stack is only read once so much cost has passed under its process or thread, and it
     * then stands for all of that. Those two keep their exact totals. */
    uint64_t grain;

    struct string_table strings;
    struct key_table frame_keys, place_keys;
    VECTOR(struct flame_frame) frames; /* from 1 */
    VECTOR(struct flame_place) places; /* from 1 */
    struct flame_boxes boxes;
    bool is_pruned;
};

#define FLAME_TREE ((struct flame_tree){.frame_keys = KEY_TABLE(2), .place_keys = KEY_TABLE(3)})

void flame_tree_free(struct flame_tree *tree);

/* Reads cursors that hold one event. Without a base, stacks start at their process, and at their thread if
 * that has another name. With one they do not, so that programs of different names can be compared. */
int flame_tree_read(struct flame_tree *tree, struct cursor *cursor, struct cursor *base, struct error *error);
