/* Turns the cost of a stack into costs of its functions, from which top and diff can be answered exactly.
 *
 * Self costs add up in any way. Totals do not: a stack that holds two functions counts once for a row that
 * takes both, as diff does with `parse` and `parse.cold`. So a total is kept under a chain: the function,
 * below those of its kin that stood further out in the stack. Kin are all the functions that a query could
 * take for one. A row then leaves out the chains that have another of its functions further up. Most
 * functions have no kin, and so one chain.
 *
 * Functions without names can also be taken together by their binaries. For that a stack has one more chain,
 * of the outermost such function of each binary. */
#pragma once

#include "base/hash_map.h"
#include "upkeep/sums/merger.h"

/* Set merger and sums, and zero the rest. */
struct function_sums {
    struct merger *merger;
    struct stack_sums *sums;

    struct hash_map kin_by_key;
    VECTOR(struct summed_function) functions; /* by location of the merger */
    VECTOR(struct chain_end) kin;
    u64_vector binaries; /* by id in the input: the last stack that had it in its chain */
    uint64_t stacks;     /* so far */

    const struct segment *segment;
    const struct dictionary *dictionary;
    u32_vector runs;            /* for each location of the input, its functions from the outermost */
    u32_vector run_of_location; /* where that starts, plus one */
    u32_vector path;
    struct buffer name;
};

void function_sums_begin_input(struct function_sums *summing, const struct segment *segment,
                               const struct dictionary *dictionary);

/* The event and the thread of sum have ids of the merger, and its stack one of the input. */
void function_sums_add(struct function_sums *summing, const struct stack_sum *sum);
void function_sums_free(struct function_sums *summing);
