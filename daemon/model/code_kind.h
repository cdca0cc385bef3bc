/* Whose code a function is. The values are stored. */
#pragma once

#include <stdbool.h>

enum code_kind {
    CODE_NATIVE = 0,
    CODE_KERNEL = 1,
    CODE_PYTHON = 2,
    CODE_RUBY = 3,
    CODE_PHP = 4,
    CODE_JVM = 5,
    CODE_JS = 6,
    CODE_KIND_COUNT
};

/* As users see it: "native", "python" and so on. */
const char *code_kind_name(enum code_kind kind);

/* Whether a runtime named the function, rather than a compiler. */
static inline bool code_kind_is_of_runtime(enum code_kind kind)
{
    return kind != CODE_NATIVE && kind != CODE_KERNEL;
}

/* Whether a function's name is unique only within its source file. */
static inline bool code_kind_is_script(enum code_kind kind)
{
    return code_kind_is_of_runtime(kind) && kind != CODE_JVM;
}
