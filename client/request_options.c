#include "client/request_options.h"

#include "base/file.h"
#include "base/time_text.h"
#include "client/arguments.h"
#include "protocol/protocol.h"

static int read_side_file(const struct param *option, struct buffer *body, struct error *error)
{
    if (body->size > 0)
        return error_set(error, -EINVAL, "--%s cannot be given with another side file", option->name);

    int r = file_read_path(option->value, LARGEST_BODY, body);
    if (r == -E2BIG)
        return error_set(error, r, "%s is too large: --%s takes at most %s", option->value, option->name,
                         format_size(LARGEST_BODY).text);
    if (r < 0 || body->size == 0)
        return error_set(error, -EIO, "cannot read %s: %s", option->value,
                         r < 0 ? strerror(-r) : "it is empty");
    return 0;
}

/* In --since 15:00 --until 16:00, asked at 15:30, the end is today's. */
static int parse_time_option(const struct param *option, const param_list *options, int64_t now, int64_t *ret,
                             struct error *error)
{
    const char *text = option->value, *other = params_get(options, "since");
    bool is_clock = !text[strspn(text, "0123456789:.")];
    int r = parse_time(text, now, ret, error);
    int64_t since;

    if (r == 0 && is_clock && text_equal(option->name, "until") && other &&
        parse_time(other, now, &since, error) == 0 && *ret < since && since <= now)
        return parse_time(text, since + DAY, ret, error);
    return r;
}

int request_add_options(struct request *request, const struct arguments *arguments, struct error *error)
{
    int64_t now = clock_wall(), time;

    VECTOR_FOREACH(option, &arguments->options) {
        enum option_kind kind = option_find(arguments->command, option->name)->kind;
        int r = 0;

        if (kind == OPTION_TIME)
            r = parse_time_option(option, &arguments->options, now, &time, error);
        else if (kind == OPTION_SIDE_FILE)
            r = read_side_file(option, &request->body, error);
        if (r < 0)
            return r;
        if (kind != OPTION_LOCAL)
            params_add(&request->params, option->name,
                       kind == OPTION_TIME ? format_time_exact(time).text : option->value);
    }
    return 0;
}
