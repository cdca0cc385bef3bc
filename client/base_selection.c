#include "client/base_selection.h"

#include <ctype.h>

#include "client/arguments.h"
#include "client/request_options.h"
#include "protocol/protocol.h"

static const struct command only_a_selection = {.name = "diff", .takes_selection = true};

/* Quotes and backslashes work as in a shell, but nothing is expanded. */
static int split_words(const char *text, string_vector *words, struct error *error)
{
    CLEANUP(buffer_free) struct buffer word = {0};

    for (;; word.size = 0) {
        char quote = '\0';

        while (isspace((unsigned char)*text))
            text++;
        if (!*text)
            return 0;
        for (; *text && (quote || !isspace((unsigned char)*text)); text++) {
            if (*text == quote)
                quote = '\0';
            else if (!quote && (*text == '\'' || *text == '"'))
                quote = *text;
            else if (*text == '\\' && text[1] && (!quote || (quote == '"' && strchr("\"\\", text[1]))))
                buffer_add_byte(&word, (uint8_t) * ++text);
            else
                buffer_add_byte(&word, (uint8_t)*text);
        }
        if (quote)
            return error_set(error, -EINVAL, "a %c is never closed", quote);
        vector_push(words, xstrdup(buffer_text(&word)));
    }
}

static int parse_base(const char *text, struct request *base, struct error *error)
{
    CLEANUP(arguments_free) struct arguments arguments = {.command = &only_a_selection};
    CLEANUP(string_vector_free) string_vector words = {0};

    vector_push(&words, xstrdup("--base"));

    int r = split_words(text, &words, error);
    if (r < 0)
        return r;
    if (words.count == 1 || words.items[1][0] != '-')
        return error_set(error, -EINVAL, "it takes the options of a selection, as in --base '--run 1'");
    vector_push(&words, NULL);
    r = arguments_parse(&arguments, (int)words.count - 1, words.items, error);
    if (r < 0)
        return r;
    VECTOR_FOREACH(option, &arguments.options)
        if (option_find(NULL, option->name))
            return error_set(error, -EINVAL,
                             "--%s is no part of a selection; both sides come from one source", option->name);
    return request_add_options(base, &arguments, error);
}

int request_add_base(struct request *request, const char *text, struct error *error)
{
    CLEANUP(request_free) struct request base = {0};
    int r = parse_base(text, &base, error);

    if (r < 0) {
        error_prefix(error, "in --base");
        return r;
    }
    VECTOR_FOREACH(param, &base.params) {
        AUTO_FREE char *name = xasprintf(BASE_PREFIX "%s", param->name);

        params_add(&request->params, name, param->value);
    }
    return 0;
}
