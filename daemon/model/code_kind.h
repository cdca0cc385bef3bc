/* Whose code a function is. The values are stored. */
#pragma once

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
