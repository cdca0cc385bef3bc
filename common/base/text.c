#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);

    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);

    return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

void text_copy(char *destination, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);

    memcpy(destination, text, length);
    destination[length] = '\0';
}

/* The length of the multi-byte character at bytes, or 0 if it is not valid UTF-8. */
static size_t decode_utf8(const unsigned char *bytes, uint32_t *ret)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};

    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t code = bytes[0] & (0xffU >> (length + 1));

    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    /* U+FFFE and U+FFFF are valid UTF-8, but XML refuses them. */
    if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ||
        (code | 1) == 0xffff)
        return 0;
    *ret = code;
    return length;
}

void text_make_printable(char *text)
{
    for (unsigned char *bytes = (unsigned char *)text; *bytes;) {
        uint32_t code = *bytes;
        size_t length = code < 0x80 ? 1 : decode_utf8(bytes, &code);

        if (length == 0) {
            *bytes++ = '?';
            continue;
        }
        if (code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029)
            memset(bytes, '_', length);
        bytes += length;
    }
}

int parse_unsigned(const char *text, uint64_t maximum, uint64_t *ret)
{
    char *end;

    if (!isdigit((unsigned char)*text))
        return -EINVAL;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (*end)
        return -EINVAL;
    if (errno || value > maximum)
        return -ERANGE;
    *ret = value;
    return 0;
}

int parse_size(const char *text, uint64_t *ret)
{
    static const char units[] = "KMGT";
    size_t digits = strspn(text, "0123456789.");
    char *end;
    double value = strtod(text, &end);

    if (digits == 0 || end != text + digits)
        return -EINVAL;
    end += strspn(end, " ");

    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        value *= (double)(UINT64_C(1) << (10 * (unit - units + 1)));
        end += end[1] == 'i' ? 2 : 1;
    }
    if (*end && strcasecmp(end, "B") != 0)
        return -EINVAL;
    if (value >= 0x1p63)
        return -ERANGE;
    *ret = (uint64_t)value;
    return 0;
}

int parse_boolean(const char *text, bool *ret)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};

    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (strcasecmp(text, words[i]) == 0) {
            *ret = i % 2 == 1;
            return 0;
        }
    return -EINVAL;
}

struct short_text format_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    struct short_text result;
    double value = (double)bytes;
    size_t unit = 0;

    for (; value >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
        value /= 1024;
    snprintf(result.text, sizeof(result.text), "%.*f %s", unit > 0, value, units[unit]);
    return result;
}

void format_hex(char *destination, const void *data, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *bytes = data;

    for (size_t i = 0; i < size; i++) {
        *destination++ = digits[bytes[i] >> 4];
        *destination++ = digits[bytes[i] & 15];
    }
    *destination = '\0';
}
