/* Expected times come from date(1). */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/time_text.h"

#include <cmocka.h>

#define NOW (INT64_C(1798196400) * SECOND) /* 2026-12-25 12:00:00 in the zone below */

static int use_central_european_time(void **state)
{
    (void)state;
    return setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
}

static int64_t time_of(const char *text, int64_t now)
{
    struct error error;
    int64_t time = 0;

    if (parse_time(text, now, &time, &error) < 0)
        fail_msg("%s", error.message);
    return time;
}

static void durations_add_up_their_parts(void **state)
{
    static const struct {
        const char *text;
        int64_t value;
    } cases[] = {{"90", 90 * SECOND},
                 {"0.25", 250 * MILLISECOND},
                 {"1.5h", 90 * MINUTE},
                 {"1h30m", 90 * MINUTE},
                 {"250ms", 250 * MILLISECOND},
                 {"5min", 5 * MINUTE},
                 {"30d", 30 * DAY},
                 {"2w", 14 * DAY},
                 {"0", 0}};
    int64_t value;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(parse_duration(cases[i].text, &value), 0);
        assert_int_equal(value, cases[i].value);
    }
}

static void malformed_and_overflowing_durations_are_refused(void **state)
{
    static const char *const texts[] = {"",    "m",   "-5s", "1h30",    "5x",
                                        "1e3", "1.s", "5s ", "110000d", "99999999999999999999"};
    int64_t value;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        assert_int_equal(parse_duration(texts[i], &value), -EINVAL);
}

static void every_notation_names_its_moment(void **state)
{
    const int64_t eve = INT64_C(1798078200) * SECOND; /* 2026-12-24 03:10 */

    (void)state;
    assert_int_equal(time_of("now", NOW), NOW);
    assert_int_equal(time_of("10m", NOW), NOW - 10 * MINUTE);
    assert_int_equal(time_of("-10m", NOW), NOW - 10 * MINUTE);
    assert_int_equal(time_of("03:10", NOW), eve + DAY);
    assert_int_equal(time_of("yesterday 03:10", NOW), eve);
    assert_int_equal(time_of("2026-12-24", NOW), eve - 190 * MINUTE);
    assert_int_equal(time_of("2026-12-24 03:10", NOW), eve);
    assert_int_equal(time_of("2026-12-24 03:10:05", NOW), eve + 5 * SECOND);
    assert_int_equal(time_of("2026-12-24T02:10:00.5Z", NOW), eve + SECOND / 2);
    assert_int_equal(time_of("2026-12-23T20:40:00-05:30", NOW), eve);
    assert_int_equal(time_of("@1798078200.000000001", NOW), eve + 1);
}

static void a_time_of_day_is_never_in_the_future(void **state)
{
    (void)state;
    assert_int_equal(time_of("12:00", NOW), NOW);
    assert_int_equal(time_of("12:01", NOW), NOW + MINUTE - DAY);
}

static void yesterday_follows_the_calendar_when_clocks_change(void **state)
{
    int64_t noon = time_of("2026-03-29 12:00", NOW);

    (void)state;
    assert_int_equal(noon - time_of("yesterday 12:00", noon), 23 * HOUR);
}

static void impossible_times_are_refused_by_name(void **state)
{
    static const char *const texts[] = {"",
                                        "-",
                                        "teatime",
                                        "1798078200",
                                        "24:00",
                                        "03:60",
                                        "03:10 pm",
                                        "2026-02-30 00:00",
                                        "2026-13-01",
                                        "9999-01-01",
                                        "@",
                                        "@1e9",
                                        "@99999999999",
                                        "yesterday03:10",
                                        "2026-12-24T03:10:00+25:00",
                                        "2026-12-24T03:10:00Zulu"};
    struct error error;
    int64_t time;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        assert_int_equal(parse_time(texts[i], NOW, &time, &error), -EINVAL);
        assert_non_null(strstr(error.message, texts[i]));
    }
}

static void exact_forms_keep_every_nanosecond(void **state)
{
    static const int64_t times[] = {0, 1, -1, -3 * SECOND / 2, NOW + 999999999};

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
        assert_int_equal(time_of(format_time_exact(times[i]).text, NOW), times[i]);
        assert_int_equal(time_of(format_time_rfc3339(times[i]).text, NOW), times[i]);
    }
}

static void readable_forms_are_local_and_short(void **state)
{
    (void)state;
    assert_true(text_equal(format_time(NOW).text, "2026-12-25 12:00:00"));
    assert_true(text_equal(format_duration(3 * SECOND / 2).text, "1.5 s"));
    assert_true(text_equal(format_duration(12 * MINUTE).text, "12 min"));
    assert_true(text_equal(format_duration(3 * DAY).text, "3.0 d"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_add_up_their_parts),
        cmocka_unit_test(malformed_and_overflowing_durations_are_refused),
        cmocka_unit_test(every_notation_names_its_moment),
        cmocka_unit_test(a_time_of_day_is_never_in_the_future),
        cmocka_unit_test(yesterday_follows_the_calendar_when_clocks_change),
        cmocka_unit_test(impossible_times_are_refused_by_name),
        cmocka_unit_test(exact_forms_keep_every_nanosecond),
        cmocka_unit_test(readable_forms_are_local_and_short),
    };

    return cmocka_run_group_tests(tests, use_central_european_time, NULL);
}
