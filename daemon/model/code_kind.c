#include "model/code_kind.h"

const char *code_kind_name(enum code_kind kind)
{
    static const char *const names[CODE_KIND_COUNT] = {
        [CODE_NATIVE] = "native", [CODE_KERNEL] = "kernel", [CODE_PYTHON] = "python", [CODE_RUBY] = "ruby",
        [CODE_PHP] = "php",       [CODE_JVM] = "jvm",       [CODE_JS] = "js"};

    return names[kind];
}
