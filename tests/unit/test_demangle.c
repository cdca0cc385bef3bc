#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "symbols/demangle.h"
#include "symbols/name_cache.h"

static char output[SYMBOL_MAX_NAME];

static void test_each_language_is_demangled(void **state)
{
    (void)state;
    assert_string_equal(demangle("_ZNK3Box4sizeIiEET_PKc", output), "int Box::size<int>(char const*) const");
    assert_string_equal(demangle("_ZN4core3fmt5write17h0123456789abcdefE", output), "core::fmt::write");
    assert_string_equal(demangle("_RNvNtCs1234_4demo5inner3run", output), "demo::inner::run");
    assert_string_equal(demangle("_D4demo3runFiZv", output), "demo.run(int)");
}

static void test_other_names_are_left_alone(void **state)
{
    static const char *const names[] = {"",        "_",  "i",        "main",        "_Z",
                                        "_ZN3cut", "_R", "_DYNAMIC", "JS:*f a.js:1"};

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_ptr_equal(demangle(names[i], output), names[i]);
}

static void test_versions_and_clone_suffixes_are_dropped(void **state)
{
    CLEANUP(name_cache_free) struct name_cache cache = {0};

    (void)state;
    assert_string_equal(name_cache_get(&cache, "open@@GLIBC_2.2.5"), "open");
    assert_string_equal(name_cache_get(&cache, "parse.isra.0.part.1.cold"), "parse");
    assert_string_equal(name_cache_get(&cache, "_Z3runi.llvm.1234"), "run(int)");
    assert_string_equal(name_cache_get(&cache, "main._omp_fn.0"), "main._omp_fn");
}

/* Each function type takes the one before it twice. */
static void add_doubling_types(struct buffer *name)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

    buffer_add_text(name, "1AFvS_S_E");
    for (size_t i = 0; digits[i] != '\0'; i++)
        buffer_printf(name, "FvS%c_S%c_E", digits[i], digits[i]);
}

static void test_a_name_that_expands_without_end_is_cut(void **state)
{
    CLEANUP(buffer_free) struct buffer name = {0};

    (void)state;
    buffer_add_text(&name, "_Z1f");
    add_doubling_types(&name);
    assert_int_equal(strlen(demangle(buffer_text(&name), output)), SYMBOL_MAX_NAME - 1);
}

static void test_a_name_that_takes_forever_stays_mangled(void **state)
{
    CLEANUP(buffer_free) struct buffer name = {0};

    (void)state;
    buffer_add_text(&name, "_Z1fDpFv"); /* the search for a pack prints nothing */
    add_doubling_types(&name);
    buffer_add_text(&name, "E");
    for (int i = 0; i < 2; i++)
        assert_string_equal(demangle(buffer_text(&name), output), buffer_text(&name));
}

static void test_a_d_name_that_expands_without_end_stays_mangled(void **state)
{
    CLEANUP(buffer_free) struct buffer name = {0};

    (void)state;
    buffer_add_text(&name, "_D1fFHAiAi");
    for (int i = 0; i < 60; i++)
        buffer_add_text(&name, "HQgQi");
    buffer_add_text(&name, "Zv");
    assert_string_equal(demangle(buffer_text(&name), output), buffer_text(&name));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_language_is_demangled),
        cmocka_unit_test(test_other_names_are_left_alone),
        cmocka_unit_test(test_versions_and_clone_suffixes_are_dropped),
        cmocka_unit_test(test_a_name_that_expands_without_end_is_cut),
        cmocka_unit_test(test_a_name_that_takes_forever_stays_mangled),
        cmocka_unit_test(test_a_d_name_that_expands_without_end_stays_mangled),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
