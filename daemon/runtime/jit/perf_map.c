#include "runtime/jit/perf_map.h"

#include <errno.h>

struct span {
    const uint8_t *next, *end;
};

static bool skip_blanks(struct span *text)
{
    const uint8_t *first = text->next;

    while (text->next < text->end && (*text->next == ' ' || *text->next == '\t'))
        text->next++;
    return text->next > first;
}

static int hex_digit(uint8_t byte)
{
    if (byte >= '0' && byte <= '9')
        return byte - '0';
    byte |= 'a' - 'A';
    return byte >= 'a' && byte <= 'f' ? byte - 'a' + 10 : -1;
}

/* A number and the blanks after it. */
static bool parse_field(struct span *text, uint64_t *ret)
{
    if (text->end - text->next > 2 && text->next[0] == '0' && (text->next[1] == 'x' || text->next[1] == 'X'))
        text->next += 2;

    const uint8_t *first = text->next;
    *ret = 0;
    for (int digit; text->next < text->end && (digit = hex_digit(*text->next)) >= 0; text->next++) {
        if (*ret >> 60)
            return false;
        *ret = *ret << 4 | (uint64_t)digit;
    }
    return text->next > first && skip_blanks(text);
}

int perf_map_parse_line(struct reader *reader, struct perf_map_line *ret)
{
    if (reader_left(reader) == 0)
        return -EAGAIN;

    const uint8_t *first = reader->data + reader->position;
    struct span text = {first, memchr(first, '\n', reader_left(reader))};
    if (!text.end)
        return -EAGAIN;
    reader_bytes(reader, (size_t)(text.end - first) + 1);

    if (text.end > first && text.end[-1] == '\r')
        text.end--;
    skip_blanks(&text);
    if (text.next == text.end)
        return 0;
    if (!parse_field(&text, &ret->start) || !parse_field(&text, &ret->size))
        return -EBADMSG;
    ret->name = (const char *)text.next;
    ret->name_size = strnlen(ret->name, (size_t)(text.end - text.next));
    return ret->name_size == 0 ? -EBADMSG : ret->size > 0;
}
