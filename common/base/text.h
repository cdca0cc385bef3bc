/* Small operations on NUL-terminated text, which may hold any bytes. */
#pragma once

#include <string.h>

#include "base/macros.h"

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* What follows prefix in text, or NULL if text does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* What follows the last slash. */
const char *text_base_name(const char *path);

/* Copies as much as fits, and always terminates. */
void text_copy(char *destination, size_t size, const char *text);

/* Replaces, in place, each byte that is not valid UTF-8 with '?', and each control character (C0, DEL,
 * C1, U+2028, U+2029) with '_'. The result is safe on a terminal and as one line of any format. */
void text_make_printable(char *text);

/* These take the whole text or fail with -EINVAL, or -ERANGE if the value is too large. */
int parse_unsigned(const char *text, uint64_t maximum, uint64_t *ret);
int parse_size(const char *text, uint64_t *ret); /* 512, 64K, 1.5G, 2GiB: powers of 1024 */
int parse_boolean(const char *text, bool *ret);  /* yes, true, on, 1 and their opposites */

/* Text returned by value, for use within one expression: printf("%s", format_size(n).text). */
struct short_text {
    char text[64];
};

struct short_text format_size(uint64_t bytes);

/* Writes 2 * size hex digits and a NUL. */
void format_hex(char *destination, const void *data, size_t size);
