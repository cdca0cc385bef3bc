/* The part of unwinding that depends on an architecture's instructions and calling convention. Each has a
 * folder or a file here, and a row in stepper.c. */
#pragma once

#include "binary/image.h"
#include "unwind/walk.h"

/* Programs and dynamic loaders begin with a few instructions of assembly, often without tables. */
#define ENTRY_CODE_SIZE 96

struct stepper {
    const struct arch *arch;

    /* These find rules as image_rule_find() does. The first may be NULL, and returns false if the address
     * is not in Go code. */
    bool (*find_go_rule)(const struct image *image, uint64_t address, bool interrupted, struct rule *ret);
    struct rule (*find_rule_without_tables)(const struct image *image, uint64_t address, bool interrupted);

    /* Whether the position follows a call, and whether it is where the first function of a fiber returns to.
     * If these are NULL, only tables show where a stack begins. */
    bool (*follows_call)(struct reader code);
    bool (*is_fiber_entry)(struct reader code);

    /* Takes the step for the kinds of rule that cfi/rule.h leaves to the architecture. */
    enum problem (*step)(struct walk *walk, struct rule rule, struct frame *frame);

    /* Returns true, with a rule, if the address is in code whose tables cannot be believed. May be NULL. */
    bool (*find_overriding_rule)(const struct image *image, uint64_t address, bool interrupted,
                                 struct rule *ret);
};

extern const struct stepper stepper_x86_64, stepper_i386, stepper_arm64;

const struct stepper *stepper_of(const struct arch *arch);
