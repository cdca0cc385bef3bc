/* The few SVG elements that pictures here are made of. Text may be any bytes, and stays text. */
#pragma once

#include "base/buffer.h"

/* Cuts text with an ellipsis where it would be wider than so many narrow characters. */
void svg_escape(struct buffer *svg, const char *text, size_t width);

/* classes are those of the picture's style sheet. */
void svg_text(struct buffer *svg, double x, double y, const char *classes, const char *format, ...) PRINTF(5);

/* Cut to a width, with more of it in a tooltip. */
void svg_name(struct buffer *svg, double x, double y, const char *classes, const char *name, size_t width);

void svg_rectangle(struct buffer *svg, double x, double y, double width, double height, const char *colour);
void svg_line(struct buffer *svg, double x, double y, double right, double down, const char *classes);
