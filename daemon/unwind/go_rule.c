#include "unwind/go_rule.h"

#include "base/text.h"

enum rule_kind go_rule_kind(const struct go_function *function)
{
    const char *name = text_after(function->name, "runtime.") ?: "";

    if (text_equal(name, "sigtramp"))
        return RULE_SIMPLE; /* the runtime stops here, but the kernel's signal frame leads on */
    /* After mcall the scheduler runs, on behalf of no goroutine. */
    if (function->flags & GO_FUNCTION_TOP_FRAME || text_equal(name, "mcall"))
        return RULE_ENTRY;
    if (text_equal(name, "asyncPreempt") || text_equal(name, "sigpanic0"))
        return RULE_INJECTED_CALL;
    if (text_equal(name, "nanotime1") || text_equal(name, "walltime") || text_equal(name, "vgetrandom1") ||
        text_equal(function->name, "time.now"))
        return function->sp_delta > 0 ? RULE_GO_VDSO_CALL : RULE_SIMPLE;
    if (text_equal(name, "systemstack") || text_equal(name, "asmcgocall"))
        return RULE_GO_STACK_SWITCH;
    return text_equal(name, "morestack") ? RULE_GO_MORE_STACK : RULE_SIMPLE;
}
