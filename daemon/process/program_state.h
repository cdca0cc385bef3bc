/* What runtimes keep about the program that a process runs. It is inherited by fork, and ends at exec. */
#pragma once

#include "base/vector.h"

/* The first member of whatever implements it. */
struct program_state {
    struct program_state *(*fork)(struct program_state *state, uint32_t pid, int64_t time);

    /* The program is gone, by time. Frees the state. */
    void (*end)(struct program_state *state, int64_t time);
};

/* By a runtime's place in the table of runtimes; NULL for those that the program does not use. */
typedef VECTOR(struct program_state *) program_states;

static inline void program_states_fork(program_states *child, const program_states *parent, uint32_t pid,
                                       int64_t time)
{
    VECTOR_FOREACH(state, parent)
        vector_push(child, *state ? (*state)->fork(*state, pid, time) : NULL);
}

static inline void program_states_end(program_states *states, int64_t time)
{
    VECTOR_FOREACH(state, states)
        if (*state)
            (*state)->end(*state, time);
    vector_free(states);
}
