/* Puts an interpreter's calls among the native frames of a sample.
 *
 * A run is the calls that one call of the interpreter's loop is running, and it takes the place of that
 * native frame. Where the interpreter gives an address on the native stack, that finds the frame. Elsewhere,
 * runs and frames of the loop are counted off against each other. */
#pragma once

#include "model/trace.h"
#include "runtime/interpreter/loop.h"

struct run {
    size_t first, count;     /* among the calls */
    uint64_t native_address; /* or 0 */
    size_t place;            /* for interleave() to use */
};

/* An interpreter's side of one sample, leaf first. */
struct call_runs {
    frame_vector calls;
    VECTOR(struct run) runs;
    size_t own_runs; /* the rest resumed this fiber, from another native stack */
    bool is_whole;
};

/* The native side. */
struct native_stack {
    frame_vector *frames;
    bool is_whole;
    const struct binary *interpreter;
    const struct loop *loop;
    const struct binary *compiled; /* stands in the frames of code that the interpreter generated */
};

/* Replaces the native frames with all frames, which may be more than TRACE_MAX_DEPTH. spare is room to work
 * in. Returns false if the two sides contradict each other. */
bool interleave(const struct native_stack *native, struct call_runs *calls, frame_vector *spare);
