/* Which function of a cost tree a user means by a name.
 *
 * Functions of one name are one, whatever binaries they are in, as in a flame graph; but a script's goes by
 * its file too. The closest of these that matches any function decides:
 *
 *     the whole name, or the symbol's       std::vector<int>::clear()    run (jobs.py)    _Z3runi
 *     that without types and parameters     std::vector::clear
 *     the last parts of that                vector::clear                total, for Cart.total
 *     a glob                                *clear*
 *
 * Any of them can be followed by where the function is, in parentheses: the end of its file's path, or its
 * binary's name, path or build ID. Instances of one template are taken together. */
#pragma once

#include "query/analyze/cost_tree.h"

/* Rows are numbered from 0, one for each function. It points into the tree. */
struct function_choice {
    u32_vector row_of_subject;                 /* for cost_tree_sum() */
    VECTOR(const struct function *) functions; /* by row */
    uint32_t chosen;                           /* a row */
    struct cost_row cost;                      /* of that */
    size_t instances;                          /* how many names the chosen one has */
};

/* The tree is by function or by line, and keeps namesakes apart. Fails with -ENODATA and suggests near names,
 * or with -EINVAL and lists the candidates. */
int function_choose(const struct cost_tree *tree, const char *wanted, struct function_choice *ret,
                    struct error *error);
void function_choice_free(struct function_choice *choice);

/* Appends the text that chooses this function and no other. */
void function_choice_spell(struct buffer *text, const struct function *function);
