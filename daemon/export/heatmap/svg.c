#include "export/heatmap/svg.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"

#define LONGEST_TEXT 1000

static size_t character_size(const char *text)
{
    uint8_t lead = (uint8_t)*text;

    return lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
}

static void add_character(struct buffer *svg, const char *text)
{
    if (*text == '<')
        buffer_add_text(svg, "&lt;");
    else if (*text == '>')
        buffer_add_text(svg, "&gt;");
    else if (*text == '&')
        buffer_add_text(svg, "&amp;");
    else if (text_after(text, "\xef\xbf\xbe") || text_after(text, "\xef\xbf\xbf")) /* UTF-8, but not XML */
        buffer_add_byte(svg, '?');
    else
        buffer_add(svg, text, character_size(text));
}

void svg_escape(struct buffer *svg, const char *text, size_t width)
{
    AUTO_FREE char *printable = xstrdup(text);
    size_t used = 0;

    text_make_printable(printable);
    for (const char *next = printable; *next; next += character_size(next)) {
        used += (uint8_t)*next >= 0xe3 ? 2 : 1; /* roughly the East Asian scripts, and emoji */
        if (used >= width && next[character_size(next)]) {
            buffer_add_text(svg, "…");
            return;
        }
        add_character(svg, next);
    }
}

static void open_text(struct buffer *svg, double x, double y, const char *classes)
{
    buffer_printf(svg, "<text x=\"%.1f\" y=\"%.1f\" class=\"%s\">", x, y, classes);
}

void svg_text(struct buffer *svg, double x, double y, const char *classes, const char *format, ...)
{
    va_list arguments;
    char text[LONGEST_TEXT];

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    open_text(svg, x, y, classes);
    svg_escape(svg, text, LONGEST_TEXT);
    buffer_add_text(svg, "</text>\n");
}

void svg_name(struct buffer *svg, double x, double y, const char *classes, const char *name, size_t width)
{
    buffer_add_text(svg, "<g><title>");
    svg_escape(svg, name, LONGEST_TEXT);
    buffer_add_text(svg, "</title>");
    open_text(svg, x, y, classes);
    svg_escape(svg, name, width);
    buffer_add_text(svg, "</text></g>\n");
}

void svg_rectangle(struct buffer *svg, double x, double y, double width, double height, const char *colour)
{
    buffer_printf(svg, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"/>\n", x, y,
                  width, height, colour);
}

void svg_line(struct buffer *svg, double x, double y, double right, double down, const char *classes)
{
    buffer_printf(svg, "<path d=\"M%.1f %.1fl%.1f %.1f\" class=\"%s\"/>\n", x, y, right, down, classes);
}
