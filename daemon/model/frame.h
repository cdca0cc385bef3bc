/* One frame of a stack, before it is stored. */
#pragma once

#include "base/vector.h"
#include "model/code_kind.h"
#include "model/problem.h"

/* What the addresses in a binary are. The values are stored. */
enum address_kind {
    ADDRESS_NONE = 0,        /* there are none: markers, or text without addresses */
    ADDRESS_VIRTUAL = 1,     /* ELF virtual addresses, as in the linker's map file */
    ADDRESS_FILE_OFFSET = 2, /* offsets into a file that could not be read */
    ADDRESS_RUN_TIME = 3,    /* addresses in one process: JIT code, or text from perf script */
    ADDRESS_KERNEL = 4,      /* offsets that do not reveal the kernel's layout */
};

struct binary;

/* The name of code that only the resolver can know, as it depends on the time or came with the sample. */
struct code_label {
    const char *name; /* NULL if there is none */
    uint32_t hash;    /* tells the labels of one address apart; never 0 */
    uint32_t line;
    const char *file;                      /* or NULL */
    const struct code_label *inlined_into; /* or NULL; only its name, file and line count */
    uint64_t start, size;
    enum code_kind kind;  /* of all its functions; if not native, file is also where each is declared */
    enum problem problem; /* why there is no name */
    bool provisional;     /* it may be replaced, and no other provisional label has its hash */
};

/* Borrows name. */
struct code_label code_label_of(const char *name, uint64_t start, uint64_t size);

/* See struct location in profile.h for what the address is. */
struct frame {
    struct binary *binary;
    uint64_t address;
    const struct code_label *label; /* NULL if the name is to be looked up */

    /* The stack pointer in this frame, or 0 if it was not unwound from a copy. The frame's variables lie from
     * here up to its caller's stack pointer. It is not stored. */
    uint64_t stack_pointer;
};

typedef VECTOR(struct frame) frame_vector;
