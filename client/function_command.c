#include "client/function_command.h"

#include "client/cost_text.h"
#include "client/request_options.h"
#include "client/source.h"

int function_command_ask(const struct arguments *arguments, const char *path, json_t **ret,
                         struct error *error)
{
    CLEANUP(source_close) struct source source = SOURCE_EMPTY;
    CLEANUP(request_free) struct request request = {.path = path};
    const char *function = arguments->operands.items[0];

    if (!function || !*function)
        return error_set(error, -EINVAL, "say which function, as in perfconvctl %s main; top lists them",
                         arguments->command->name);
    params_add(&request.params, "function", function);

    int r = request_add_options(&request, arguments, error);
    if (r >= 0)
        r = source_open(&source, arguments, error);
    return r < 0 ? r : source_get_json(&source, &request, true, ret, error);
}

static double percent(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}

void function_command_add_heading(const json_t *reply, const struct screen *screen, struct buffer *out)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    double total = json_number_of(reply, "total");

    cost_describe(reply, &text);
    screen_add_text(screen, STYLE_PLAIN, buffer_text(&text), out);
    text.size = 0;
    buffer_printf(&text, "%s: %s (%.1f%% of that), %s of it in the function itself",
                  json_text_of(reply, "full_name"), cost_text(reply, total).text,
                  percent(total, json_number_of(reply, "cost")),
                  cost_text(reply, json_number_of(reply, "self")).text);
    screen_add_text(screen, STYLE_STRONG, buffer_text(&text), out);
}

void function_command_add_cost(struct table *table, const json_t *reply, enum style style, double cost)
{
    table_add_cell(table, style, "%s", cost_text(reply, cost).text);
    table_add_cell(table, style, "%.1f%%", percent(cost, json_number_of(reply, "total")));
}
