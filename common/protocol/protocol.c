#include "protocol/protocol.h"

#include <ctype.h>

void percent_encode(struct buffer *buffer, const char *text)
{
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        if ((*byte < 0x80 && isalnum(*byte)) || strchr("-._~", *byte))
            buffer_add_byte(buffer, *byte);
        else
            buffer_printf(buffer, "%%%02X", *byte);
}

int percent_decode(char *text)
{
    char *decoded = text;

    for (; *text; text++, decoded++) {
        if (*text != '%') {
            *decoded = (char)(*text == '+' ? ' ' : *text);
            continue;
        }
        if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
            return -EINVAL;
        *decoded = (char)strtoul((char[]){text[1], text[2], '\0'}, NULL, 16);
        if (!*decoded)
            return -EINVAL;
        text += 2;
    }
    *decoded = '\0';
    return 0;
}

void query_string_format(struct buffer *buffer, const param_list *params)
{
    VECTOR_FOREACH(param, params) {
        if (param != params->items)
            buffer_add_byte(buffer, '&');
        percent_encode(buffer, param->name);
        buffer_add_byte(buffer, '=');
        percent_encode(buffer, param->value);
    }
}

int query_string_parse(const char *text, param_list *params, struct error *error)
{
    AUTO_FREE char *copy = xstrdup(text);

    for (char *rest = copy; rest;) {
        char *value = strsep(&rest, "&");
        char *name = strsep(&value, "=");

        if (!*name && !value)
            continue;
        if (percent_decode(name) < 0 || (value && percent_decode(value) < 0))
            return error_set(error, -EINVAL, "the query has a malformed %% escape; a %% itself is %%25");
        params_add(params, name, value ? value : "");
    }
    return 0;
}
