#include "client/cost_text.h"

#include <math.h>
#include <stdio.h>

#include "base/time_text.h"

void function_names_choose(const json_t *rows, string_vector *ret)
{
    json_auto_t *counts = json_object();

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *full_name = json_text_of(json_array_get(rows, i), "full_name");

        json_object_set_new(counts, full_name, json_real(json_number_of(counts, full_name) + 1));
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = json_text_of(row, "name"), *full_name = json_text_of(row, "full_name");

        if (!*full_name || text_equal(name, full_name))
            vector_push(ret, xstrdup(name));
        else if (json_number_of(counts, full_name) > 1)
            vector_push(ret, xasprintf("%s (%s)", name, json_text_of(row, "file")));
        else
            vector_push(ret, xstrdup(full_name));
    }
}

static struct short_text three_digits(double number, const char *unit)
{
    struct short_text result;

    snprintf(result.text, sizeof(result.text), "%.*f %s",
             number < 9.995   ? 2
             : number < 99.95 ? 1
                              : 0,
             number, unit);
    return result;
}

struct short_text cost_text(const json_t *reply, double cost)
{
    const char *unit = json_text_of(reply, "unit");
    struct short_text result;

    if (cost > 0 && text_equal(unit, "bytes"))
        return format_size((uint64_t)fmin(cost, 0x1p63));
    if (cost > 0 && text_equal(unit, "seconds"))
        return cost >= 0.9995      ? three_digits(cost, "s")
               : cost >= 0.9995e-3 ? three_digits(cost * 1e3, "ms")
                                   : three_digits(cost * 1e6, "us");
    if (cost >= 1e6)
        return cost >= 1e9 ? three_digits(cost / 1e9, "G") : three_digits(cost / 1e6, "M");
    snprintf(result.text, sizeof(result.text), "%.0f", cost);
    return result;
}

struct short_text seconds_text(double seconds)
{
    return format_duration((int64_t)(fmin(seconds, 9e9) * SECOND));
}

void cost_describe(const json_t *reply, struct buffer *out)
{
    const char *kind = json_text_of(reply, "kind");
    double cost = json_number_of(reply, "cost"), duration = json_number_of(reply, "duration");
    double covered =
        json_is_number(json_object_get(reply, "covered")) ? json_number_of(reply, "covered") : duration;

    buffer_printf(out, "%s ", cost_text(reply, cost).text);
    if (text_equal(kind, "heap")) {
        buffer_add_text(out, "live at the end");
        return;
    }
    buffer_add_text(out, text_equal(kind, "cpu")       ? "of CPU"
                         : text_equal(kind, "off-cpu") ? "blocked"
                         : text_equal(kind, "wall")    ? "running or blocked"
                                                       : json_text_of(reply, "event"));
    if (covered <= 0)
        return;
    buffer_printf(out, " in %s", seconds_text(covered).text);
    if (covered < 0.99 * duration)
        buffer_printf(out, " sampled of %s", seconds_text(duration).text);
    if (text_equal(kind, "cpu"))
        buffer_printf(out, " (%.2f cores)", cost / covered);
}
