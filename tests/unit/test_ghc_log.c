/* The parser of a program's eventlog, on a small log and on every way of cutting or spoiling it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/memory.h"
#include "export/eventlog/ghc_log.h"

static void make_log(struct buffer *buffer)
{
    struct error error;

    buffer_add_text(buffer, "hdrbhetb");
    assert_int_equal(ghc_declare_events(&(struct ghc_log){0}, buffer, &error), 0);
    buffer_add_text(buffer, "hetehdredatb");
    GHC_ADD(buffer, GHC_WALL_CLOCK, 300, {1, 4}, {1000, 8}, {500, 4});
    GHC_ADD(buffer, GHC_TASK_CREATE, 900, {1, 8}, {3, 2}, {4242, 8});

    size_t payload = ghc_begin(buffer, GHC_USER_MESSAGE, 700);
    ghc_add_text(buffer, "hello");
    ghc_end(buffer, payload);
    buffer_add_big_endian(buffer, GHC_END, 2);
}

static void a_log_gives_its_zero_its_tasks_and_where_to_splice(void **state)
{
    CLEANUP(buffer_free) struct buffer bytes = {0};
    CLEANUP(ghc_log_free) struct ghc_log log = {0};
    struct error error;

    (void)state;
    make_log(&bytes);
    assert_int_equal(ghc_log_parse(bytes.data, bytes.size, &log, &error), 0);
    assert_true(log.has_wall_clock);
    assert_int_equal(log.wall_zero, 1000 * SECOND + 500 - 300);
    assert_int_equal(log.last_time, 900);
    assert_int_equal(hash_map_put(&log.tasks, 4242)->number, 3);
    assert_memory_equal(bytes.data + log.types_end, "hete", 4);
    assert_int_equal(log.events_end, bytes.size - 2);
}

static void every_cut_is_refused_with_an_offset(void **state)
{
    CLEANUP(buffer_free) struct buffer bytes = {0};

    (void)state;
    make_log(&bytes);
    for (size_t size = 1; size < bytes.size; size++) {
        AUTO_FREE void *exact = xmemdup(bytes.data, size); /* so that a sanitizer sees a read past the end */
        CLEANUP(ghc_log_free) struct ghc_log log = {0};
        struct error error;

        assert_int_equal(ghc_log_parse(exact, size, &log, &error), -EBADMSG);
        assert_non_null(strstr(error.message, "offset"));
    }
}

static void a_spoiled_byte_is_refused_or_leaves_the_splice_points_right(void **state)
{
    CLEANUP(buffer_free) struct buffer bytes = {0};

    (void)state;
    make_log(&bytes);
    for (size_t bit = 0; bit < 8 * bytes.size; bit++) {
        AUTO_FREE uint8_t *spoiled = xmemdup(bytes.data, bytes.size);
        CLEANUP(ghc_log_free) struct ghc_log log = {0};
        struct error error;

        spoiled[bit / 8] ^= 1 << bit % 8;
        if (ghc_log_parse(spoiled, bytes.size, &log, &error) < 0) {
            assert_non_null(strstr(error.message, "offset"));
        } else {
            assert_memory_equal(spoiled + log.types_end, "hete", 4);
            assert_int_equal(log.events_end, bytes.size - 2);
        }
    }
}

static void a_long_name_is_cut_between_characters(void **state)
{
    CLEANUP(buffer_free) struct buffer name = {0}, written = {0};

    (void)state;
    for (int i = 0; i < 30000; i++)
        buffer_add_text(&name, "\xe2\x82\xac");
    ghc_add_text(&written, buffer_text(&name));
    assert_in_range(written.size, 1000, UINT16_MAX / 3);
    assert_int_equal(written.size % 3, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_log_gives_its_zero_its_tasks_and_where_to_splice),
        cmocka_unit_test(every_cut_is_refused_with_an_offset),
        cmocka_unit_test(a_spoiled_byte_is_refused_or_leaves_the_splice_points_right),
        cmocka_unit_test(a_long_name_is_cut_between_characters),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
