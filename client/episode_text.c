#include "client/episode_text.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/time_text.h"
#include "client/cost_text.h"

#define INDENT "    "
#define PATH_NAMES 5
#define LONGEST_NAME 100
#define MOST_LISTED 5
#define MOST_HOSTS 8

static bool is(const json_t *object, const char *key, const char *value)
{
    return text_equal(json_text_of(object, key), value);
}

static struct short_text moment_text(const json_t *reply, int64_t time, bool with_day)
{
    int64_t age = clock_wall() - time;
    time_t seconds = (time_t)(time / SECOND);
    struct short_text day = {""}, result;
    struct tm local;

    if (!json_is_true(json_object_get(reply, "has_wall_clock")) || !localtime_r(&seconds, &local)) {
        snprintf(result.text, sizeof(result.text), "%.1f s", (double)time / SECOND);
        return result;
    }
    if (with_day && age >= 0 && age < 6 * DAY)
        strftime(day.text, sizeof(day.text), "%a ", &local);
    else if (with_day)
        strftime(day.text, sizeof(day.text), "%a %F ", &local);
    snprintf(result.text, sizeof(result.text), "%.20s%02d:%02d", day.text, local.tm_hour, local.tm_min);
    if (json_number_of(reply, "bin_seconds") < 30)
        snprintf(result.text + strlen(result.text), 16, ":%02d", local.tm_sec);
    return result;
}

static void add_who(struct buffer *line, const json_t *who)
{
    const char *unit = json_text_of(who, "unit"), *process = json_text_of(who, "process");
    const char *rest = text_after(unit, process);

    if (!text_ends_with(unit, ".service"))
        buffer_add_text(line, process);
    else if (rest && text_equal(rest, ".service"))
        buffer_add_text(line, unit);
    else
        buffer_printf(line, "%s in %s", process, unit);
}

static void add_rate(struct buffer *line, const json_t *reply, double rate)
{
    if (json_is_true(json_object_get(reply, "is_level")))
        buffer_add_text(line, cost_text(reply, rate).text);
    else if (is(reply, "unit", "count") && rate < 100)
        buffer_printf(line, "%.3g a second", rate);
    else if (!is(reply, "unit", "seconds"))
        buffer_printf(line, "%s a second", cost_text(reply, rate).text);
    else
        buffer_printf(line, "%.*f %s",
                      rate >= 0.995 ? 1
                      : rate > 1e-9 ? (int)(1 - floor(log10(rate)))
                                    : 0,
                      rate,
                      is(reply, "kind", "cpu")    ? "cores"
                      : is(reply, "kind", "wall") ? "threads"
                                                  : "threads waiting");
}

static void add_line(const struct screen *screen, const char *indent, struct buffer *line, enum style style,
                     struct buffer *out)
{
    struct screen unbroken = {SIZE_MAX, SIZE_MAX, screen->colours};

    if (line->size == 0)
        return;
    text_make_printable(buffer_text(line));
    buffer_add_text(out, indent);
    screen_add_text(&unbroken, style, buffer_text(line), out);
    line->size = 0;
}

static void add_heading(const json_t *reply, const json_t *episode, struct buffer *line)
{
    int64_t since = json_time_of(episode, "since", 0), until = json_time_of(episode, "until", INT64_MAX);
    double days = json_number_of(episode, "earlier_days"), percent = json_number_of(episode, "percent");

    buffer_add_text(line, moment_text(reply, since, true).text);
    if (until == INT64_MAX)
        buffer_add_text(line, ", still going");
    else
        buffer_printf(line, " to %s", moment_text(reply, until, until - since > 12 * HOUR).text);
    buffer_printf(line, "%*s%-8s", (int)(line->size < 22 ? 25 - line->size : 3), "",
                  json_text_of(episode, "kind"));
    add_who(line, episode);
    buffer_add_text(line, "   +");
    add_rate(line, reply, json_number_of(episode, is(episode, "kind", "leak") ? "excess" : "rate"));
    if (is(episode, "kind", "leak"))
        buffer_printf(line, " (%s an hour)", cost_text(reply, 3600 * json_number_of(episode, "rate")).text);
    else if (percent > 0 && !is(episode, "cause", "new"))
        buffer_printf(line, " (+%.0f%%)", percent);
    if (days > 1)
        buffer_printf(line, ", daily, as on each of the last %.0f days", days);
    else if (days > 0)
        buffer_add_text(line, ", daily, as on the day before");
}

static void add_names(struct buffer *line, const json_t *names, size_t most)
{
    size_t count = json_array_size(names), first = count - MIN(count, most);

    for (size_t i = first; i < count; i++) {
        const char *name = json_string_value(json_array_get(names, i)) ?: "";
        bool is_cut = i + 1 < count && strlen(name) > LONGEST_NAME;

        buffer_printf(line, "%s%.*s%s",
                      i > first   ? " > "
                      : first > 0 ? "... > "
                                  : "",
                      is_cut ? LONGEST_NAME : INT32_MAX, name, is_cut ? "..." : "");
    }
}

static void add_path(const json_t *episode, struct buffer *line)
{
    if (is(episode, "cause", "load"))
        buffer_add_text(line, "more load: its functions grew alike");
    else if (!json_is_string(json_object_get(episode, "function")))
        buffer_add_text(line, "no one function has most of it");
    add_names(line, json_object_get(episode, "app_path"), PATH_NAMES);
    if (*json_text_of(episode, "file") && json_number_of(episode, "line") > 0)
        buffer_printf(line, " (%s:%.0f)", text_base_name(json_text_of(episode, "file")),
                      json_number_of(episode, "line"));
    else if (*json_text_of(episode, "file"))
        buffer_printf(line, " (%s)", text_base_name(json_text_of(episode, "file")));
    if (json_is_true(json_object_get(episode, "other_callers")))
        buffer_add_text(line, ", under other callers too");
}

static void add_hosts(const json_t *episode, struct buffer *line)
{
    const json_t *hosts = json_object_get(episode, "hosts");
    size_t count = json_array_size(hosts);

    if (json_number_of(episode, "host_count") == 0)
        return;
    if (count == 0)
        buffer_printf(line, "spread over %.0f hosts, none of which shows it alone",
                      json_number_of(episode, "host_count"));
    else
        buffer_printf(line, "on %zu of %.0f hosts: ", count, json_number_of(episode, "host_count"));
    for (size_t i = 0; i < MIN(count, MOST_HOSTS); i++)
        buffer_printf(line, "%s%s", i > 0 ? ", " : "", json_string_value(json_array_get(hosts, i)) ?: "");
    if (count > MOST_HOSTS)
        buffer_printf(line, " and %zu more", count - MOST_HOSTS);
}

void episode_render(const json_t *reply, const json_t *episode, const struct screen *screen,
                    struct buffer *out)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    const json_t *changes = json_object_get(episode, "changes"), *below = json_object_get(episode, "below");

    add_heading(reply, episode, &line);
    add_line(screen, "", &line, STYLE_STRONG, out);
    add_path(episode, &line);
    add_line(screen, INDENT, &line, STYLE_PLAIN, out);
    add_names(&line, below, 2);
    add_line(screen, INDENT "most of it in ", &line, STYLE_PLAIN, out);
    if (json_number_of(episode, "host_count") > 1 || json_is_true(json_object_get(reply, "fleet")))
        add_hosts(episode, &line);
    add_line(screen, INDENT, &line, STYLE_PLAIN, out);
    for (size_t i = 0; i < json_array_size(changes); i++) {
        buffer_add_text(&line, json_string_value(json_array_get(changes, i)) ?: "");
        add_line(screen, INDENT "coincides: ", &line, STYLE_PLAIN, out);
    }
    buffer_add_text(&line, json_text_of(episode, "command"));
    add_line(screen, INDENT, &line, STYLE_FAINT, out);
}

static void add_move(const json_t *reply, const json_t *move, struct buffer *line)
{
    if (*json_text_of(move, "from"))
        buffer_printf(line, "from %s ", json_text_of(move, "from"));
    buffer_printf(line, "to %s in ", json_text_of(move, "to"));
    add_who(line, move);
    buffer_printf(line, " (%s)", moment_text(reply, json_time_of(move, "time", 0), true).text);
}

static void add_bursty(const json_t *reply, const json_t *who, struct buffer *line)
{
    (void)reply;
    add_who(line, who);
}

static void add_visible(const json_t *reply, const json_t *visible, struct buffer *line)
{
    add_rate(line, reply, json_number_of(visible, "rate"));
    if (!json_is_true(json_object_get(reply, "is_level")))
        buffer_printf(line, " (%.0f%%)", ceil(json_number_of(visible, "percent") - 1e-6));
    buffer_add_text(line, " in ");
    add_who(line, visible);
}

static void add_list(const json_t *reply, const char *key, const char *opening,
                     void (*add)(const json_t *reply, const json_t *item, struct buffer *line),
                     const struct screen *screen, struct buffer *out)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    const json_t *items = json_object_get(reply, key);
    size_t count = json_array_size(items);

    if (count == 0)
        return;
    for (size_t i = 0; i < MIN(count, MOST_LISTED); i++) {
        buffer_add_text(&line, i > 0 ? ", " : opening);
        add(reply, json_array_get(items, i), &line);
    }
    buffer_add_text(&line, count > MOST_LISTED ? ", ..." : ".");
    text_make_printable(buffer_text(&line));
    screen_add_text(screen, STYLE_PLAIN, buffer_text(&line), out);
}

void episodes_render_remarks(const json_t *reply, const struct screen *screen, struct buffer *out)
{
    double shown = (double)json_array_size(json_object_get(reply, "episodes")),
           count = json_number_of(reply, "episode_count");
    double seconds = json_number_of(reply, "covered") ?: json_number_of(reply, "duration");

    if (count > shown)
        buffer_printf(out, "%.0f more; --limit 0 shows all.\n", count - shown);
    if (count == 0) {
        buffer_printf(out, "Nothing to report: no episodes in %s.\n", seconds_text(seconds).text);
        add_list(reply, "smallest_visible",
                 json_is_true(json_object_get(reply, "is_level"))
                     ? "It could have seen a leak as small as "
                     : "It could have seen a lasting rise as small as ",
                 add_visible, screen, out);
        if (json_array_size(json_object_get(reply, "smallest_visible")) == 0)
            buffer_add_text(out,
                            "It could have seen no change at all in so few samples; select more time.\n");
    }
    add_list(reply, "moved", "Cost that only moved: ", add_move, screen, out);
    add_list(reply, "bursty", "Bursts that are too frequent to be episodes: ", add_bursty, screen, out);
}
