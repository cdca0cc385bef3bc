#include "fleet/sql_text.h"

#include "base/text.h"

void sql_add_literal(struct buffer *sql, const char *text)
{
    buffer_add_byte(sql, '\'');
    for (const uint8_t *next = (const uint8_t *)text; *next; next++)
        if (*next < ' ' || *next > '~' || *next == '\'' || *next == '\\')
            buffer_printf(sql, "\\x%02x", *next);
        else
            buffer_add_byte(sql, *next);
    buffer_add_byte(sql, '\'');
}

/* Adds the character at text, or the one after a backslash, as itself. Returns what follows. */
static const char *add_plain(struct buffer *pattern, const char *text)
{
    text += text[0] == '\\' && text[1];
    if (strchr("\\.+*?()|[]{}^$-", *text))
        buffer_add_byte(pattern, '\\');
    buffer_add_byte(pattern, (uint8_t)*text);
    return text + 1;
}

/* Translates a bracket expression. Returns what follows it, or NULL if it is never closed. */
static const char *add_set(struct buffer *pattern, const char *glob)
{
    bool negated = glob[1] == '!' || glob[1] == '^';
    const char *first = glob + 1 + negated, *next = first, *end;

    buffer_add_text(pattern, negated ? "[^" : "[");
    while (*next && (*next != ']' || next == first)) {
        if (text_after(next, "[:") && (end = strstr(next + 2, ":]"))) {
            buffer_add(pattern, next, (size_t)(end + 2 - next));
            next = end + 2;
            continue;
        }
        next = add_plain(pattern, next);
        if (next[0] == '-' && next[1] && next[1] != ']') {
            buffer_add_byte(pattern, '-');
            next = add_plain(pattern, next + 1);
        }
    }
    buffer_add_byte(pattern, ']');
    return *next ? next + 1 : NULL;
}

void sql_add_glob(struct buffer *sql, const char *glob)
{
    CLEANUP(buffer_free) struct buffer pattern = {0};

    buffer_add_text(&pattern, "^");
    while (*glob) {
        size_t size = pattern.size;
        const char *rest = *glob == '[' ? add_set(&pattern, glob) : NULL;

        if (rest) {
            glob = rest;
            continue;
        }
        pattern.size = size;
        if (*glob == '*' || *glob == '?')
            buffer_add_text(&pattern, *glob++ == '*' ? ".*" : ".");
        else
            glob = add_plain(&pattern, glob);
    }
    buffer_add_text(&pattern, "$");
    sql_add_literal(sql, buffer_text(&pattern));
}
