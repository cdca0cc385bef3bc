/* From a query string to a selection. */
#include <setjmp.h>
#include <stdarg.h>

#include "base/clock.h"
#include "protocol/protocol.h"
#include "query/selection.h"

#include <cmocka.h>

#define NOW (1000 * HOUR)

static int parse(const char *query, param_list *params, struct selection *selection, struct error *error)
{
    int r = query_string_parse(query, params, error);

    return r < 0 ? r : selection_parse(params, NOW, selection, error);
}

static void other_parameters_leave_the_default(void **state)
{
    CLEANUP(params_free) param_list params = {0};
    CLEANUP(selection_free) struct selection selection = {0};
    struct error error;

    (void)state;
    assert_int_equal(parse("format=folded&all=false", &params, &selection, &error), 0);
    assert_true(selection.since == INT64_MIN && selection.until == INT64_MAX);
    assert_true(!selection.all && selection.run == 0 && !selection.comm && selection.pids.count == 0);
}

static void every_parameter_reaches_its_field(void **state)
{
    CLEANUP(params_free) param_list params = {0};
    CLEANUP(selection_free) struct selection selection = {0};
    struct error error;

    (void)state;
    assert_int_equal(parse("since=1h&until=10m&run=3&all&pid=7&pid=8&tid=9&comm=a+b%2A&binary=libc*&unit=db"
                           "&cgroup=/x/*&event=cycles:u&label=a=b=c&label=empty=",
                           &params, &selection, &error),
                     0);
    assert_true(selection.since == NOW - HOUR && selection.until == NOW - 10 * MINUTE);
    assert_true(selection.run == 3 && selection.all);
    assert_true(selection.pids.count == 2 && selection.pids.items[0] == 7 && selection.pids.items[1] == 8);
    assert_true(selection.tids.count == 1 && selection.tids.items[0] == 9);
    assert_string_equal(selection.comm, "a b*");
    assert_string_equal(selection.binary, "libc*");
    assert_string_equal(selection.unit, "db");
    assert_string_equal(selection.cgroup, "/x/*");
    assert_string_equal(selection.event, "cycles:u");
    assert_string_equal(params_get(&selection.labels, "a"), "b=c");
    assert_string_equal(params_get(&selection.labels, "empty"), "");
}

static void mistakes_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"pid=1&pid=x", "--pid"},   {"tid=4294967296", "--tid"},    {"run=0", "--run"},
        {"label=key", "KEY=VALUE"}, {"label==value", "KEY=VALUE"},  {"since=soon", "soon"},
        {"comm=", "needs a value"}, {"comm=a&comm=b", "only once"}, {"since=1m&until=1h", "not before"},
        {"all=maybe", "--all"},     {"comm=%0", "escape"},          {"comm=a%00b", "escape"},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(params_free) param_list params = {0};
        struct selection selection;
        struct error error;

        assert_int_equal(parse(cases[i][0], &params, &selection, &error), -EINVAL);
        assert_non_null(strstr(error.message, cases[i][1]));
    }
}

static void any_bytes_survive_a_query_string(void **state)
{
    CLEANUP(params_free) param_list sent = {0};
    CLEANUP(params_free) param_list received = {0};
    CLEANUP(buffer_free) struct buffer query = {0};
    struct error error;
    char bytes[256];

    (void)state;
    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = (char)(i + 1);
    params_add(&sent, "comm", bytes);
    params_add(&sent, "all", "");
    query_string_format(&query, &sent);
    assert_int_equal(query_string_parse(buffer_text(&query), &received, &error), 0);
    assert_int_equal(received.count, 2);
    assert_string_equal(params_get(&received, "comm"), bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_parameters_leave_the_default),
        cmocka_unit_test(every_parameter_reaches_its_field),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(any_bytes_survive_a_query_string),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
