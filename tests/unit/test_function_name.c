#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "query/function_name.h"

static void assert_shortened(const char *name, const char *expected)
{
    CLEANUP(buffer_free) struct buffer result = {0};

    function_name_shorten(&result, name);
    assert_string_equal(buffer_text(&result), expected);
}

static void test_types_and_parameters_are_dropped(void **state)
{
    (void)state;
    assert_shortened("int Box<long>::size<int>(char const*) const", "Box::size");
    assert_shortened("std::pair<int, int> const& max<std::pair<int, int> >(void (*)(int))", "max");
    assert_shortened("decltype ({parm#1}<(2)) small<int>(int)", "small");
    assert_shortened("(anonymous namespace)::pass::execute(function*)", "pass::execute");
    assert_shortened("title[abi:cxx11](int) [clone .cold]", "title");
    assert_shortened("run(int) const::{lambda(int)#1}::operator()(int) const", "run::{lambda#1}::operator()");
    assert_shortened("cooperator<int>(int)", "cooperator");
}

static void test_operators_keep_their_brackets(void **state)
{
    (void)state;
    assert_shortened("bool operator< <int>(A<int>, A<int>)", "operator<");
    assert_shortened("std::ostream::operator<<(int)", "std::ostream::operator<<");
    assert_shortened("Pointer<int>::operator->() const", "Pointer::operator->");
    assert_shortened("operator new[](unsigned long)", "operator new[]");
    assert_shortened("bool Less::operator()<int>(int, int)", "Less::operator()");
}

static void test_other_names_are_left_alone(void **state)
{
    static const char *const names[] = {"", "main", "[truncated]", "net/http.(*conn).serve",
                                        "<T as core::fmt::Debug>::fmt"};

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_shortened(names[i], names[i]);
    assert_shortened("cut<std::vector<(", "cut");
    assert_shortened("odd>)(", "odd>)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_types_and_parameters_are_dropped),
        cmocka_unit_test(test_operators_keep_their_brackets),
        cmocka_unit_test(test_other_names_are_left_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
