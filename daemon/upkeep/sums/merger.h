/* Builds one segment's tables from parts of several others. Equal rows become one.
 *
 *     merger_create; for each input: merger_begin_input, then any lookups; merger_finish
 *
 * A lookup takes an id of the present input, adds the row if it is new, and gives its id in the result. */
#pragma once

#include "segment/dictionary.h"
#include "segment/stack_sums.h"

struct merger;

struct merger *merger_create(void);
void merger_destroy(struct merger *merger);

/* Borrows both until the next call; dictionary may be empty. False if the input is of another host than the
 * first, or has other labels. */
bool merger_begin_input(struct merger *merger, const struct segment *segment,
                        const struct dictionary *dictionary);

uint32_t merger_event(struct merger *merger, uint32_t event);

/* Lists an event as one whose rows mean nothing: see sums_have_event(). */
void merger_omit_event(struct merger *merger, uint32_t event);

/* A merger takes either threads or classes, and not both. */
uint32_t merger_thread(struct merger *merger, uint32_t thread);
uint32_t merger_class(struct merger *merger, uint32_t thread);

uint32_t merger_stack(struct merger *merger, uint32_t node);

/* This is faster than adding most of them one by one. */
void merger_add_all_stacks(struct merger *merger);

/* A location that stands for one function of an input's location, wherever in it the code was. level counts
 * from the innermost. */
uint32_t merger_function(struct merger *merger, uint32_t location, uint32_t level);

/* These two take ids of the result. */
uint32_t merger_node(struct merger *merger, uint32_t parent, uint32_t location);
uint32_t merger_node_count(const struct merger *merger);

/* Frees the sums, which become its samples, perhaps sorted by stack. The segment stays the merger's. */
const struct segment *merger_finish(struct merger *merger, struct stack_sums *sums, bool by_stack);
