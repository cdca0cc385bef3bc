#include "client/episode_command.h"

#include "base/buffer.h"
#include "base/json_field.h"
#include "base/time_text.h"
#include "client/arguments.h"

/* Quoted for a shell, if it needs that. */
static void add_word(struct buffer *line, const char *word, char quote)
{
    bool is_plain =
        *word &&
        !word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@")];

    if (line->size > 0)
        buffer_add_byte(line, ' ');
    if (!is_plain)
        buffer_add_byte(line, (uint8_t)quote);
    for (; *word; word++) {
        if (quote == '"' && strchr("\"\\", *word))
            buffer_add_byte(line, '\\');
        if (quote == '\'' && *word == '\'')
            buffer_add_text(line, "'\\'");
        buffer_add_byte(line, (uint8_t)*word);
    }
    if (!is_plain)
        buffer_add_byte(line, (uint8_t)quote);
}

static void add_option(struct buffer *line, const char *name, const char *value, char quote)
{
    buffer_printf(line, "%s--%s", line->size > 0 ? " " : "", name);
    if (*value)
        add_word(line, value, quote);
}

/* In whole seconds of local time, where that is fine enough and means the same moment. */
static void add_time(struct buffer *line, const json_t *reply, const char *name, int64_t time, char quote)
{
    int64_t rounded = (time + (text_equal(name, "until") ? SECOND - 1 : 0)) / SECOND * SECOND, parsed = 0;
    struct short_text local = format_time(rounded);
    struct error ignored;
    bool will_do = json_is_true(json_object_get(reply, "has_wall_clock")) &&
                   json_number_of(reply, "bin_seconds") >= 1 &&
                   parse_time(local.text, 0, &parsed, &ignored) == 0 && parsed == rounded;

    add_option(line, name, will_do ? local.text : format_time_exact(time).text, quote);
}

/* who is the episode, or its base. */
static void add_selection(struct buffer *line, const json_t *reply, const json_t *who,
                          const struct arguments *arguments, char quote)
{
    static const char *const replaced[] = {"since", "until", "all", "limit", "event", "fleet", "frames"};
    const param_list *given = &arguments->options;

    if (text_ends_with(json_text_of(who, "unit"), ".service") && !params_get(given, "unit"))
        add_option(line, "unit", json_text_of(who, "unit"), quote);
    if (!params_get(given, "comm") && *json_text_of(who, "process"))
        add_option(line, "comm", json_text_of(who, "process"), quote);
    VECTOR_FOREACH(option, given) {
        bool stays = option_find(arguments->command, option->name)->kind != OPTION_LOCAL;

        for (size_t i = 0; i < ARRAY_SIZE(replaced); i++)
            stays &= !text_equal(option->name, replaced[i]);
        if (stays)
            add_option(line, option->name, option->value, quote);
    }
    add_time(line, reply, "since", json_time_of(who, "since", 0), quote);
    add_time(line, reply, "until", json_time_of(who, "until", json_time_of(reply, "until", 0)), quote);
}

void episode_add_command(const json_t *reply, json_t *episode, const struct arguments *arguments)
{
    static const char *const shared[] = {"store", "socket", "fleet", "event", "frames"};
    CLEANUP(buffer_free) struct buffer line = {0}, base = {0};
    json_auto_t *shown = json_copy(episode);
    const json_t *earlier = json_object_get(episode, "base");
    bool compares = json_is_object(earlier) && !text_equal(json_text_of(episode, "cause"), "new");

    /* A selection shows the heap as it is at its end. An episode that is over has been freed by its own end,
     * so the selection ends earlier. */
    if (json_is_true(json_object_get(reply, "is_level")) &&
        json_is_string(json_object_get(episode, "until"))) {
        int64_t since = json_time_of(episode, "since", 0), length = json_time_of(episode, "until", 0) - since;
        int64_t end =
            since + (text_equal(json_text_of(episode, "kind"), "leak") ? length - length / 50 : length / 2);

        json_object_set_new(shown, "until", json_string(format_time_rfc3339(end).text));
    }
    buffer_printf(&line, "perfconvctl %s", compares ? "diff" : "top");
    for (size_t i = 0; i < ARRAY_SIZE(shared); i++)
        if (params_get(&arguments->options, shared[i]))
            add_option(&line, shared[i], params_get(&arguments->options, shared[i]), '\'');
    add_selection(&line, reply, shown, arguments, '\'');
    if (compares) {
        add_selection(&base, reply, earlier, arguments, '"');
        add_option(&line, "base", buffer_text(&base), '\'');
    }
    if (compares && text_equal(json_text_of(episode, "cause"), "load") &&
        params_get(&arguments->options, "fleet"))
        add_option(&line, "per", "second", '\'');
    text_make_printable(buffer_text(&line));
    json_object_set_new(episode, "command", json_string(buffer_text(&line)));
}
