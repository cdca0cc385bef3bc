/* Telling a process that is read from /proc again from another with its pid. */
#include <setjmp.h>
#include <stdarg.h>

#include "base/clock.h"
#include "process/process_table.h"

#include <cmocka.h>

#define PID 7

static bool is_taken_for_the_forked_one(int64_t later_by, int64_t time_asleep)
{
    CLEANUP(process_table_free) struct process_table table = {0};

    process_table_apply(&table, &(struct record){RECORD_FORK, MINUTE, PID, PID, .fork = {1, 1}});
    uint64_t serial = process_table_process(&table, PID)->facts.serial;
    process_table_apply(
        &table, &(struct record){RECORD_FOUND, DAY, PID, PID, .found = {1, MINUTE + later_by, time_asleep}});
    return process_table_process(&table, PID)->facts.serial == serial;
}

static void test_a_process_stays_itself_on_a_machine_that_has_slept(void **state)
{
    (void)state;
    assert_true(is_taken_for_the_forked_one(0, 0));
    assert_true(is_taken_for_the_forked_one(0, HOUR));
    assert_true(is_taken_for_the_forked_one(HOUR, HOUR));
    assert_false(is_taken_for_the_forked_one(SECOND, 0));
    assert_false(is_taken_for_the_forked_one(HOUR + SECOND, HOUR));
    assert_false(is_taken_for_the_forked_one(-SECOND, HOUR));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_process_stays_itself_on_a_machine_that_has_slept),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
