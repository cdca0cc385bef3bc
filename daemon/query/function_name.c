#include "query/function_name.h"

#include <ctype.h>

#include "base/text.h"

void function_name_of_address(struct buffer *name, const char *binary_name, enum address_kind address_kind,
                              uint64_t start)
{
    buffer_add_text(name, *binary_name ? binary_name : "[unknown]");
    if (address_kind != ADDRESS_NONE) {
        buffer_add_text(name, "+0x");
        buffer_add_hex(name, start);
    }
}

void function_name_in_file(struct buffer *name, const char *function, const char *file)
{
    buffer_printf(name, "%s (%s)", function, text_base_name(file));
}

/* The length of `operator<<`, `operator()` or `operator new[]` at this place in a name, or 0. */
static size_t measure_operator(const char *name, const char *place)
{
    const char *end = *place == 'o' ? text_after(place, "operator") : NULL;

    if (!end || (place > name && (isalnum((unsigned char)place[-1]) || place[-1] == '_')))
        return 0;
    if (text_after(end, "()"))
        end += 2;
    else if (*end == ' ')
        end += strcspn(end, "(<");
    else if (*end == '<')
        end += strspn(end, "<=>");
    else
        end += strspn(end, "+-*/%^&|~!=>,[]");
    return (size_t)(end - place);
}

/* What follows the bracket that closes the one at this place. */
static const char *skip_brackets(const char *name, const char *place)
{
    size_t angles = 0, others = 0;

    do {
        size_t length = measure_operator(name, place);

        if (length == 0 && strchr("([", *place))
            others++;
        else if (length == 0 && strchr(")]", *place) && others > 0)
            others--;
        else if (length == 0 && others == 0) /* within parentheses, < and > may compare */
            angles += (size_t)(*place == '<') - (size_t)(*place == '>');
        place += MAX(length, 1);
    } while (*place && angles + others > 0);
    return place;
}

void function_name_shorten(struct buffer *name, const char *function)
{
    size_t start = name->size;

    /* The brackets in Rust's <T as Trait>::f and Go's p.(*T).f are part of the name. */
    if (*function == '<' || strstr(function, ".(") || !strpbrk(function, "(<")) {
        buffer_add_text(name, function);
        return;
    }
    for (const char *place = function, *rest; *place;) {
        size_t length = measure_operator(function, place);

        if (length > 0) {
            buffer_add(name, place, length);
            place += length + (text_after(place + length, " <") != NULL);
        } else if ((rest = text_after(place, "(anonymous namespace)::"))) {
            place = rest;
        } else if (*place == '(' || *place == '<' || text_after(place, "[abi:")) {
            bool has_qualifiers = *place == '(' && name->size > start; /* unlike a decltype */

            place = skip_brackets(function, place);
            if (has_qualifiers && *place == ' ')
                place += strcspn(place, ":");
        } else if (*place == ' ') {
            name->size = start; /* that was the type that it returns */
            place++;
        } else {
            buffer_add_byte(name, (uint8_t)*place++);
        }
    }
}
