/* Which functions of two selections, or other subjects, are the same one.
 *
 * A named function goes by its name alone, without what compilers append, so files may be renamed, rebuilt
 * or split. One of a script also goes by its source file, which may have moved. A function without a name is
 * known only by its address, which holds only within one build:
 *
 *     its build is on both sides         it is matched on its own, as FILE+0xSTART
 *     its file's name is on both sides   all such functions of the file are one, FILE+[unnamed]
 *     otherwise                          all such functions of all such files are one, [unnamed]
 *
 * A line goes by its function, its file's base name and its number. A process or thread that both sides have
 * is matched on its own, and the others of one name are one. All other subjects go by their names. */
#pragma once

#include "base/hash_map.h"
#include "query/analyze/cost_tree.h"
#include "query/analyze/moved_files.h"

struct match {
    const char *name;
    const char *full_name;
    struct subject subject; /* the first that was seen, in the selection if it is there */
};

struct matching {
    VECTOR(struct match) matches;
    u32_vector match_of_subject[SIDE_COUNT]; /* indexes, for cost_tree_sum() */
    struct string_table names;
    struct key_table keys;
    struct moved_files scripts;
    struct hash_map sides; /* a bit for each that has this build, name, process or thread */
};

/* The trees have one grouping. */
void matching_build(const struct cost_tree trees[static SIDE_COUNT], struct matching *ret);
void matching_free(struct matching *matching);

/* The index of the match of a function of either side. It is added if the trees did not have it. */
uint32_t matching_find(struct matching *matching, const struct function *function);
