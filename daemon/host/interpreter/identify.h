/* Whether a file holds an interpreter, and which. The child asks this to know what to ask for, and the
 * opener asks again, since it takes nothing on the child's word. */
#pragma once

#include "base/macros.h"
#include "host/interpreter/layouts.h"
#include "model/code_kind.h"

struct interpreter_file {
    enum code_kind kind;                     /* CODE_NATIVE if it holds none */
    char version[32];                        /* with a note on the build, if that is why it has no layout */
    const struct interpreter_layout *layout; /* NULL if the version or the build is unknown */
    uint64_t loop;       /* the address of the function that runs bytecode, or 0 if it is not exported */
    uint64_t globals;    /* the address of PHP's */
    uint64_t code_shift; /* see struct exports */
};

/* Borrows fd. identity is from watchdog_file_identity(). Any thread may call. */
struct interpreter_file interpreter_identify(int fd, uint64_t identity);
