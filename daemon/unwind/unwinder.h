/* Turns registers and a copy of a stack into frames: by the unwind tables where there are some, and by the
 * frame pointer elsewhere, deciding frame by frame. */
#pragma once

#include "binary/binary.h"
#include "cfi/rule.h"
#include "model/record.h"
#include "model/trace.h"
#include "process/address_space.h"

struct unwinder;
struct walk;

/* Knows the frames of some generated code. The first member of whatever implements it. */
struct walk_guide {
    /* Returns whether it has made the walk's registers those of the frame's caller, or has set walk->cut.
     * callee is NULL at the leaf. */
    bool (*step)(const struct walk_guide *guide, struct walk *walk, const struct frame *callee,
                 struct frame *frame);
};

struct unwinder *unwinder_create(void);
void unwinder_destroy(struct unwinder *unwinder);

/* As image_rule_find(), from a cache. Code that cannot be read gets RULE_FRAME_POINTER. */
struct rule unwinder_rule(struct unwinder *unwinder, const struct frame *frame, bool interrupted);

/* Appends at least one frame, leaf first, and stops at TRACE_MAX_DEPTH. unknown stands in for the binary of
 * a leaf that is in no mapping. guide may be NULL. Returns PROBLEM_NONE if it reached the thread's entry. */
enum problem unwinder_walk(struct unwinder *unwinder, const struct address_space *space,
                           const struct stack_copy *copy, const struct walk_guide *guide,
                           struct binary *unknown, frame_vector *frames);
