/* perfconvctl explain. */
#include <stdio.h>

#include "base/log.h"
#include "base/time_text.h"
#include "client/cost_text.h"
#include "client/display.h"
#include "client/episode_command.h"
#include "client/episode_text.h"
#include "client/follow.h"
#include "client/request_options.h"
#include "client/source.h"

#define FOLLOWED_SPAN HOUR

/* With --follow, the pause between two queries is this fraction of their span, within these limits. */
#define QUERIES_PER_SPAN 200
#define SHORTEST_PAUSE SECOND
#define LONGEST_PAUSE MINUTE

/* The pause is also at least this many times as long as the query took. */
#define PAUSE_PER_QUERY_TIME 20

static const struct option_spec options[] = {
    {"limit", "N", "episodes to show, or 0 for all (default: 20)", .kind = OPTION_SENT},
    {"follow", .help = "keep looking, and print each new episode once"},
    {"json", .help = "print JSON; with --follow, one line for each episode"},
    {0},
};

/* Times are read anew with each request, so that a window such as --since 1h slides. */
static int fetch(struct source *source, const struct arguments *arguments, bool report, json_t **ret,
                 struct error *error)
{
    CLEANUP(request_free) struct request request = {.path = "/v1/explain"};
    const param_list *given = &arguments->options;
    int r = request_add_options(&request, arguments, error);

    if (params_flag(given, "follow") && !params_get(given, "limit"))
        params_add(&request.params, "limit", "0");
    if (params_flag(given, "follow") && !follow_has_span(given))
        params_add(&request.params, "since", format_time_exact(clock_wall() - FOLLOWED_SPAN).text);
    if (r >= 0)
        r = source_get_json(source, &request, report, ret, error);
    for (size_t i = 0; r >= 0 && i < json_array_size(json_object_get(*ret, "episodes")); i++)
        episode_add_command(*ret, json_array_get(json_object_get(*ret, "episodes"), i), arguments);
    return r;
}

static bool is_on_path(const json_t *episode, const json_t *other)
{
    const json_t *path = json_object_get(other, "path");

    for (size_t i = 0; i < json_array_size(path); i++)
        if (json_equal(json_array_get(path, i), json_object_get(episode, "function")))
            return true;
    return false;
}

static bool agree(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

/* With more samples, an episode's start, kind and function may all be told a little differently. */
static bool is_same_episode(const json_t *known, const json_t *episode, int64_t tolerance)
{
    int64_t since = json_time_of(episode, "since", 0), known_since = json_time_of(known, "since", 0);
    bool is_related = agree(known, episode, "function") || is_on_path(known, episode) ||
                      is_on_path(episode, known) || !agree(known, episode, "cause");

    /* A leak began before any span that it is seen in. */
    bool is_leak = text_equal(json_text_of(episode, "kind"), "leak") && agree(known, episode, "kind");

    return agree(known, episode, "process") && agree(known, episode, "unit") && is_related &&
           (is_leak || llabs(since - known_since) <= tolerance) &&
           since <= json_time_of(known, "until", INT64_MAX) &&
           known_since <= json_time_of(episode, "until", INT64_MAX);
}

/* Writes the episodes that are not yet in known to the frame, and brings known up to date. */
static void show_new_episodes(const json_t *reply, json_t *known, bool as_json, struct buffer *frame)
{
    const json_t *episodes = json_object_get(reply, "episodes");
    int64_t since = json_time_of(reply, "since", 0), span = json_time_of(reply, "until", 0) - since;
    struct screen screen = screen_measure();

    for (size_t i = json_array_size(known); i-- > 0;)
        if (json_time_of(json_array_get(known, i), "last_seen", 0) < since)
            json_array_remove(known, i);

    size_t earlier = json_array_size(known);
    for (size_t i = 0; i < json_array_size(episodes); i++) {
        json_t *episode = json_array_get(episodes, i);
        size_t same = 0;

        while (same < earlier &&
               !is_same_episode(json_array_get(known, same), episode, MAX(span / 10, 3 * SECOND)))
            same++;
        if (same == earlier && as_json) {
            AUTO_FREE char *line = json_dumps(episode, DISPLAY_PRECISION);

            buffer_printf(frame, "%s\n", line ?: "{}");
        } else if (same == earlier) {
            episode_render(reply, episode, &screen, frame);
        }
        json_object_set(episode, "last_seen", json_object_get(reply, "until"));
        if (same == earlier)
            json_array_append(known, episode);
        else
            json_array_set(known, same, episode);
    }
}

static int follow(struct source *source, const struct arguments *arguments, struct error *error)
{
    json_auto_t *known = json_array();
    bool is_failing = false;

    for (bool is_first = true;; is_first = false) {
        CLEANUP(buffer_free) struct buffer frame = {0};
        json_auto_t *reply = NULL;
        int64_t start = clock_monotonic();
        int r = fetch(source, arguments, is_first, &reply, error);

        /* Alerts may depend on this output, so it outlasts a restart of the daemon. */
        if (r < 0 && r != -ENODATA && (is_first || !source->socket_path))
            return r;
        if (r < 0 && !is_failing)
            log_info("%s; trying again", error->message);
        is_failing = r < 0;
        if (is_first)
            follow_begin(false);
        if (reply)
            show_new_episodes(reply, known, params_flag(&arguments->options, "json"), &frame);
        follow_show(&frame);

        int64_t pause =
            (json_time_of(reply, "until", 0) - json_time_of(reply, "since", 0)) / QUERIES_PER_SPAN;
        int64_t busy = MIN(clock_monotonic() - start, MINUTE);
        if (!follow_wait(MAX(MIN(MAX(pause, SHORTEST_PAUSE), LONGEST_PAUSE), PAUSE_PER_QUERY_TIME * busy)))
            return 0;
    }
}

static int run(const struct arguments *arguments, struct error *error)
{
    CLEANUP(source_close) struct source source = SOURCE_EMPTY;
    CLEANUP(buffer_free) struct buffer text = {0};
    json_auto_t *reply = NULL;
    struct screen screen = screen_measure();
    int r = source_open(&source, arguments, error);

    if (r < 0)
        return r;
    if (params_flag(&arguments->options, "follow"))
        return follow(&source, arguments, error);
    r = fetch(&source, arguments, true, &reply, error);
    if (r < 0)
        return r;
    if (params_flag(&arguments->options, "json")) {
        display_json(reply);
        return 0;
    }

    const json_t *episodes = json_object_get(reply, "episodes");
    for (size_t i = 0; i < json_array_size(episodes); i++)
        episode_render(reply, json_array_get(episodes, i), &screen, &text);
    episodes_render_remarks(reply, &screen, &text);
    fputs(buffer_text(&text), stdout);
    return 0;
}

const struct command command_explain = {
    .name = "explain",
    .synopsis = "[--limit N] [--follow] [--json] [SELECTION]",
    .summary = "Find spikes, lasting steps and leaks, and say what accounts for them",
    .details = "Give it time to compare with, as in --since 7d. --event heap looks for leaks.\n"
               "--follow looks at the last hour, unless the selection names a time or a run.\n"
               "The exit status is 0 whether or not it finds anything.\n",
    .options = options,
    .takes_selection = true,
    .run = run,
};
