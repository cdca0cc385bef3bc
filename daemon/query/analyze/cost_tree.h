/* What the samples of one event cost, by function, by process, or by any other grouping.
 *
 *     cost_tree_read; cost_tree_sum; cost_tree_free
 *
 * A subject's self cost is that of the samples whose innermost frame is its own. Its total cost is that of
 * the samples that have it anywhere in their stack, however often. A tree points into its cursor. */
#pragma once

#include "base/intern.h"
#include "query/analyze/grouping.h"
#include "query/call_tree.h"
#include "query/needs.h"
#include "query/wait_kind.h"

/* As struct amount, but all in floating point. */
struct cost {
    double weight;
    double variance;
    double samples;
};

static inline bool cost_is_any(const struct cost *cost)
{
    return cost->weight > 0 || cost->samples > 0;
}

/* Functions of one name are the same only if this is equal too. */
uint64_t function_scope(const struct function *function);

struct subject {
    const char *name;
    const struct function *function;      /* by function or line */
    const struct stored_binary *binary;   /* by those or binary */
    const struct stored_process *process; /* by process or thread */
    const char *namespace;                /* by pod, whose name is unique only there */
    const char *file;                     /* by function or line */
    uint32_t line;
    const struct stored_thread *thread; /* by thread: under its newest name */
    double kernel_weight;               /* with splits_kernel: of the samples that were taken in the kernel */
};

struct cost_row {
    struct cost self, total;

    /* As self, but native code that a runtime's function calls counts as that function. An interpreter does
     * most of its work in native functions that all scripts share, whose costs say little about any one. */
    struct cost own;
};

typedef VECTOR(struct cost_row) cost_rows;

/* Of a node that stands for one function, and not for a stack: see upkeep/sums/function_sums.h. */
struct function_costs {
    struct cost by_role[SUM_UNNAMED_TOTAL + 1];
};

struct cost_tree {
    struct grouping grouping;
    bool splits_kernel;         /* not by frames; the cursor must have stacks all the same */
    bool keeps_namesakes_apart; /* by function or line: each struct function has subjects of its own */
    bool only_ranks; /* each subject will have its own row, so stacks can be dropped to save memory */
    struct cost whole;
    VECTOR(struct subject) subjects; /* by number - 1 */
    struct key_table subject_keys;
    struct call_tree calls;   /* labelled with subjects */
    VECTOR(struct cost) self; /* by node */
    u32_vector known;         /* subjects by function, binary or thread id */
    struct wait_kinds wait_kinds;
    struct key_table function_nodes;              /* only with SUMS_FOR_FUNCTIONS */
    VECTOR(struct function_costs) function_costs; /* by the ids of those */
    cost_rows dropped;                            /* by subject: the costs of dropped stacks */
};

#define COST_TREE(by) \
    ((struct cost_tree){.grouping = (by), .subject_keys = KEY_TABLE(3), .function_nodes = KEY_TABLE(1)})

/* Reads a cursor that is narrowed to one event to its end. */
int cost_tree_read(struct cost_tree *tree, struct cursor *cursor, struct error *error);

/* row_of_subject, indexed like subjects, lets several share a row; with NULL each has that of its index. */
void cost_tree_sum(const struct cost_tree *tree, const uint32_t *row_of_subject, cost_rows *ret);

/* The same with a row for each node of the tree's calls. */
void cost_tree_sum_nodes(const struct cost_tree *tree, const uint32_t *row_of_node, cost_rows *ret);

/* After cost_tree_sum(): fills in own. */
void cost_tree_sum_own(const struct cost_tree *tree, const uint32_t *row_of_subject, cost_rows *rows);

void cost_tree_free(struct cost_tree *tree);
void cost_rows_free(cost_rows *rows);
