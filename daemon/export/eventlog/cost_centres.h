/* Call stacks in a GHC eventlog, as the time profile that a program built with -prof would write. Each
 * function is a cost centre. */
#pragma once

#include "export/format.h"

struct cost_centres {
    const struct stored_event *event; /* the one whose samples have stacks */
    u32_vector id_of_function;
    VECTOR(const struct function *) functions; /* by id - 1 */
    uint64_t ticks;
};

void cost_centres_free(struct cost_centres *centres);

/* Reads the cursor through and rewinds it, then starts the profile and defines every cost centre. */
int cost_centres_define(struct cost_centres *centres, const struct stored_event *event, struct cursor *cursor,
                        struct output *output, struct error *error);

/* Writes the stack of the sample last read as one tick. */
void cost_centres_write_stack(struct cost_centres *centres, struct cursor *cursor, int64_t time,
                              uint32_t capability, struct buffer *buffer);
