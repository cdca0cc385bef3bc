#include "base/time_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define LAST_SECOND (INT64_MAX / SECOND - 1) /* in the year 2262 */

/* The take_ functions step *text over what they recognise, and leave it alone otherwise. */

static bool take_word(const char **text, const char *word)
{
    const char *rest = text_after(*text, word);

    if (rest)
        *text = rest;
    return rest != NULL;
}

static bool take_number(const char **text, size_t fewest_digits, size_t most_digits, int64_t *ret)
{
    size_t digits = strspn(*text, "0123456789");

    if (digits < fewest_digits || digits > most_digits)
        return false;
    for (*ret = 0; digits > 0; digits--)
        *ret = *ret * 10 + (*(*text)++ - '0');
    return true;
}

/* An optional ".DIGITS", in billionths. A double would round the nanoseconds of a date away. */
static int64_t take_fraction(const char **text)
{
    int64_t fraction = 0;

    if (**text != '.' || !isdigit((unsigned char)(*text)[1]))
        return 0;
    ++*text;
    for (int64_t place = SECOND / 10; isdigit((unsigned char)**text); place /= 10)
        fraction += place * (*(*text)++ - '0');
    return fraction;
}

/* 0 if there is none. */
static int64_t take_unit(const char **text)
{
    static const struct {
        const char *name;
        int64_t length;
    } units[] = {{"ms", MILLISECOND}, {"min", MINUTE}, {"s", SECOND}, {"m", MINUTE},
                 {"h", HOUR},         {"d", DAY},      {"w", 7 * DAY}};

    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (take_word(text, units[i].name))
            return units[i].length;
    return 0;
}

int parse_duration(const char *text, int64_t *ret)
{
    __int128_t total = 0;
    bool first = true;

    do {
        int64_t whole;

        if (!take_number(&text, 1, 18, &whole))
            return -EINVAL;
        int64_t fraction = take_fraction(&text);
        int64_t unit = first && !*text ? SECOND : take_unit(&text);

        total += (__int128_t)whole * unit + (__int128_t)fraction * unit / SECOND;
        if (unit == 0 || total > INT64_MAX)
            return -EINVAL;
        first = false;
    } while (*text);
    *ret = (int64_t)total;
    return 0;
}

struct calendar_time {
    struct tm fields;
    int64_t fraction;
};

static bool take_date(const char **text, struct tm *fields)
{
    const char *rest = *text;
    int64_t year, month, day;

    if (!take_number(&rest, 4, 4, &year) || !take_word(&rest, "-") || !take_number(&rest, 2, 2, &month) ||
        !take_word(&rest, "-") || !take_number(&rest, 2, 2, &day))
        return false;

    struct tm date = {.tm_year = (int)year - 1900, .tm_mon = (int)month - 1, .tm_mday = (int)day};
    timegm(&date); /* turns February 30 into a day of March */
    if (date.tm_mon != month - 1 || date.tm_mday != day)
        return false;
    *fields = date;
    *text = rest;
    return true;
}

static bool take_clock(const char **text, struct calendar_time *time)
{
    const char *rest = *text;
    int64_t hour, minute, second = 0, fraction = 0;

    if (!take_number(&rest, 1, 2, &hour) || !take_word(&rest, ":") || !take_number(&rest, 2, 2, &minute))
        return false;
    if (take_word(&rest, ":")) {
        if (!take_number(&rest, 2, 2, &second))
            return false;
        fraction = take_fraction(&rest);
    }
    if (hour > 23 || minute > 59 || second > 60)
        return false;
    time->fields.tm_hour = (int)hour;
    time->fields.tm_min = (int)minute;
    time->fields.tm_sec = (int)second;
    time->fraction = fraction;
    *text = rest;
    return true;
}

/* Z or +HH:MM and nothing more, as seconds east of Greenwich. */
static bool parse_zone(const char *text, int64_t *ret)
{
    int64_t sign = *text == '-' ? -1 : 1, hours = 0, minutes = 0;

    if (!take_word(&text, "Z") && !take_word(&text, "z") &&
        !((take_word(&text, "+") || take_word(&text, "-")) && take_number(&text, 2, 2, &hours) &&
          take_word(&text, ":") && take_number(&text, 2, 2, &minutes)))
        return false;
    *ret = sign * (hours * 3600 + minutes * 60);
    return !*text && hours < 24 && minutes < 60;
}

static bool join_seconds(int64_t seconds, int64_t fraction, int64_t *ret)
{
    if (seconds < -LAST_SECOND || seconds > LAST_SECOND)
        return false;
    *ret = seconds * SECOND + fraction;
    return true;
}

/* Days are counted on the calendar, since they do not all have 24 hours. */
static bool resolve_local(struct calendar_time time, int days_back, int64_t *ret)
{
    time.fields.tm_mday -= days_back;
    time.fields.tm_isdst = -1;
    return join_seconds(mktime(&time.fields), time.fraction, ret);
}

static bool parse_dated(const char *text, int64_t *ret)
{
    struct calendar_time time = {0};
    int64_t zone;

    if (!take_date(&text, &time.fields))
        return false;
    if (*text && !((take_word(&text, " ") || take_word(&text, "T") || take_word(&text, "t")) &&
                   take_clock(&text, &time)))
        return false;
    if (!*text)
        return resolve_local(time, 0, ret);
    return parse_zone(text, &zone) && join_seconds(timegm(&time.fields) - zone, time.fraction, ret);
}

static bool parse_recent(const char *text, int64_t now, int64_t *ret)
{
    struct calendar_time time = {0};
    bool yesterday = take_word(&text, "yesterday");
    bool day_named = yesterday || take_word(&text, "today");

    localtime_r(&(time_t){now / SECOND}, &time.fields);
    time.fields.tm_hour = time.fields.tm_min = time.fields.tm_sec = 0;
    if (day_named && !*text)
        return resolve_local(time, yesterday, ret);
    if ((day_named && !take_word(&text, " ")) || !take_clock(&text, &time) || *text)
        return false;
    return resolve_local(time, yesterday, ret) && (day_named || *ret <= now || resolve_local(time, 1, ret));
}

static bool parse_unix(const char *text, int64_t *ret)
{
    int64_t seconds;

    if (!take_word(&text, "@"))
        return false;
    bool negative = take_word(&text, "-");
    if (!take_number(&text, 1, 18, &seconds))
        return false;
    int64_t fraction = take_fraction(&text);
    return !*text && join_seconds(negative ? -seconds : seconds, negative ? -fraction : fraction, ret);
}

/* The unit is required: a bare number is more likely a Unix time without its @, or an hour. */
static bool parse_ago(const char *text, int64_t now, int64_t *ret)
{
    int64_t duration = 0;

    if (!text_equal(text, "now")) {
        take_word(&text, "-");
        if (parse_duration(text, &duration) < 0 || !isalpha((unsigned char)text[strlen(text) - 1]))
            return false;
    }
    return !__builtin_sub_overflow(now, duration, ret);
}

int parse_time(const char *text, int64_t now, int64_t *ret, struct error *error)
{
    tzset();
    if (parse_ago(text, now, ret) || parse_unix(text, ret) || parse_dated(text, ret) ||
        parse_recent(text, now, ret))
        return 0;
    return error_set(error, -EINVAL,
                     "cannot read the time '%.100s'; write it like 10m (ago), 03:10, 'yesterday 03:10', "
                     "'2026-12-24 03:10:05', 2026-12-24T03:10:05Z or @1798081805",
                     text);
}

struct short_text format_duration(int64_t duration)
{
    static const struct {
        int64_t from, length;
        const char *name;
    } units[] = {{2 * DAY, DAY, "d"},
                 {2 * HOUR, HOUR, "h"},
                 {2 * MINUTE, MINUTE, "min"},
                 {SECOND, SECOND, "s"},
                 {INT64_MIN, MILLISECOND, "ms"}};
    struct short_text result;
    size_t unit = 0;

    while (duration < units[unit].from)
        unit++;
    double value = (double)duration / (double)units[unit].length;
    snprintf(result.text, sizeof(result.text), "%.*f %s", value < 9.95, value, units[unit].name);
    return result;
}

/* Rounded down, also before 1970. */
static time_t whole_seconds(int64_t time)
{
    return time / SECOND - (time % SECOND < 0);
}

static _Thread_local bool in_utc;

void format_times_in_utc(bool wanted)
{
    in_utc = wanted;
}

struct short_text format_time(int64_t time)
{
    struct short_text result;
    struct tm fields;

    (in_utc ? gmtime_r : localtime_r)(&(time_t){whole_seconds(time)}, &fields);
    strftime(result.text, sizeof(result.text), in_utc ? "%Y-%m-%d %H:%M:%S UTC" : "%Y-%m-%d %H:%M:%S",
             &fields);
    return result;
}

struct short_text format_time_rfc3339(int64_t time)
{
    struct short_text result;
    struct tm fields;

    gmtime_r(&(time_t){whole_seconds(time)}, &fields);
    size_t length = strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%S", &fields);
    snprintf(result.text + length, sizeof(result.text) - length, ".%09" PRId64 "Z",
             (time % SECOND + SECOND) % SECOND);
    return result;
}

struct short_text format_time_exact(int64_t time)
{
    uint64_t magnitude = time < 0 ? -(uint64_t)time : (uint64_t)time;
    struct short_text result;

    snprintf(result.text, sizeof(result.text), "@%s%" PRIu64 ".%09" PRIu64, time < 0 ? "-" : "",
             magnitude / SECOND, magnitude % SECOND);
    return result;
}
