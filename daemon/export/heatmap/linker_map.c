/* bfd and gold, after a heading; a long name stands alone, with the rest on the next line:
 *
 *     .text           0x10a0  0x51d                output section
 *      .text.hot      0x1370   0xad main.o         input section
 *                     0x1370        compute        symbol
 *
 * lld, where the indentation of the last column tells them apart:
 *
 *     1880 1880 51d 16 .text
 *     1cf0 1cf0  ad 16         main.o:(.text.hot)
 *     1cf0 1cf0  ad  1                 compute
 */
#include "export/heatmap/linker_map.h"

#include <ctype.h>

#include "base/reader.h"

#define MAX_ENTRIES 4000000
#define LLD_INPUT_INDENT 9
#define LLD_SYMBOL_INDENT 17

enum dialect {
    DIALECT_UNKNOWN,
    DIALECT_GNU,
    DIALECT_LLD,
};

struct parser {
    struct linker_map *map;
    bool in_output;          /* the last output section was kept */
    struct map_name pending; /* a section's name that stood alone on the line before */
    bool pending_is_output;
};

void linker_map_free(struct linker_map *map)
{
    vector_free(&map->outputs);
    vector_free(&map->inputs);
    vector_free(&map->symbols);
}

static struct map_name rest_of(struct reader reader)
{
    size_t size = reader_left(&reader);
    const char *text = reader_bytes(&reader, size);

    return text ? (struct map_name){text, size} : (struct map_name){"", 0};
}

/* Steps over the bytes before the next delimiter, or all that are left. */
static struct reader take_until(struct reader *reader, char delimiter)
{
    struct map_name rest = rest_of(*reader);
    const char *end = memchr(rest.text, delimiter, rest.size);

    return reader_slice(reader, end ? (size_t)(end - rest.text) : rest.size);
}

static struct reader take_line(struct reader *file)
{
    struct reader whole = take_until(file, '\n');

    reader_bytes(file, MIN(reader_left(file), 1));

    /* Terminals and editors pad lines. */
    struct reader line = take_until(&whole, '\r');
    while (line.size > 0 && isblank(line.data[line.size - 1]))
        line.size--;
    return line;
}

static size_t skip_spaces(struct reader *line)
{
    size_t count = 0;

    for (struct reader ahead = *line; reader_u8(&ahead) == ' '; count++)
        *line = ahead;
    return count;
}

static struct map_name take_word(struct reader *line)
{
    skip_spaces(line);
    return rest_of(take_until(line, ' '));
}

/* Leaves the line as it is unless its next word is prefix and at most 16 hex digits. */
static bool take_hex(struct reader *line, const char *prefix, uint64_t *ret)
{
    static const char digits[] = "0123456789abcdef";
    struct reader ahead = *line;
    struct map_name word = take_word(&ahead);
    size_t first = strlen(prefix);

    if (!map_name_starts_with(word, prefix) || word.size == first || word.size > first + 16)
        return false;
    *ret = 0;
    for (size_t i = first; i < word.size; i++) {
        const char *digit = strchrnul(digits, word.text[i]);

        if (!*digit)
            return false;
        *ret = *ret << 4 | (uint64_t)(digit - digits);
    }
    *line = ahead;
    return true;
}

static void add_section(struct parser *parser, struct map_section section, bool is_output)
{
    struct linker_map *map = parser->map;
    bool usable = section.size > 0 && section.size <= UINT64_MAX - section.address;

    if (is_output) {
        parser->in_output = usable;
        if (usable)
            vector_push(&map->outputs, section);
    } else if (usable && parser->in_output) {
        section.output = map->outputs.count - 1;
        vector_push(&map->inputs, section);
    }
}

/* Assignments in the script, and demangled names, have several words. */
static void add_symbol(struct parser *parser, struct reader line, uint64_t address)
{
    struct map_symbol symbol = {take_word(&line), address};

    if (parser->in_output && reader_left(&line) == 0)
        vector_push(&parser->map->symbols, symbol);
}

static void parse_gnu_line(struct parser *parser, struct reader line)
{
    struct map_section section = {.name = parser->pending};
    size_t indent = skip_spaces(&line);

    parser->pending.size = 0;
    if (indent < 2) {
        parser->pending_is_output = indent == 0;
        section.name = take_word(&line);
        if (map_name_is(section.name, "**")) /* what gold itself made: "** PLT", "** fill" */
            section.name = take_word(&line);
        if (map_name_starts_with(section.name, "*") || map_name_is(section.name, "fill"))
            return;
        if (reader_left(&line) == 0)
            parser->pending = section.name;
    }
    if (!take_hex(&line, "0x", &section.address))
        return;
    if (!take_hex(&line, "0x", &section.size))
        add_symbol(parser, line, section.address);
    else if (section.name.size > 0)
        add_section(parser, section, parser->pending_is_output);
}

/* The name in "file:(name)". A file's own name may hold anything. */
static struct map_name lld_input_name(struct map_name text)
{
    if (text.size > 0 && text.text[text.size - 1] == ')')
        for (size_t start = text.size - 1; start >= 2; start--)
            if (memcmp(text.text + start - 2, ":(", 2) == 0)
                return (struct map_name){text.text + start, text.size - 1 - start};
    return (struct map_name){"", 0};
}

static void parse_lld_line(struct parser *parser, struct reader line)
{
    struct map_section section = {0};
    uint64_t unused;

    if (!take_hex(&line, "", &section.address) || !take_hex(&line, "", &unused) ||
        !take_hex(&line, "", &section.size) || !take_hex(&line, "", &unused))
        return;

    size_t indent = skip_spaces(&line);
    if (indent >= LLD_SYMBOL_INDENT) {
        add_symbol(parser, line, section.address);
        return;
    }
    bool is_output = indent < LLD_INPUT_INDENT;
    section.name = is_output ? rest_of(line) : lld_input_name(rest_of(line));
    if (section.name.size > 0)
        add_section(parser, section, is_output);
}

/* What comes before the heading includes the discarded sections, all at address 0. */
static enum dialect read_heading(struct reader *file)
{
    while (reader_left(file) > 0) {
        struct reader line = take_line(file);

        if (map_name_is(rest_of(line), "Linker script and memory map") ||
            map_name_is(rest_of(line), "Memory map"))
            return DIALECT_GNU;
        if (map_name_is(take_word(&line), "VMA") && map_name_is(take_word(&line), "LMA"))
            return DIALECT_LLD;
    }
    return DIALECT_UNKNOWN;
}

int linker_map_parse(const void *data, size_t size, struct linker_map *map, struct error *error)
{
    struct reader file = reader_of(data, size);
    struct parser parser = {.map = map};
    enum dialect dialect = read_heading(&file);

    if (dialect == DIALECT_UNKNOWN)
        return error_set(error, -EBADMSG,
                         "the map file is not one of bfd, gold or lld: it lacks their headings; "
                         "link with -Wl,-Map=FILE, under LC_ALL=C");
    while (reader_left(&file) > 0) {
        (dialect == DIALECT_GNU ? parse_gnu_line : parse_lld_line)(&parser, take_line(&file));
        if (map->outputs.count + map->inputs.count + map->symbols.count > MAX_ENTRIES)
            return error_set(error, -E2BIG, "the map file has more than %d sections and symbols",
                             MAX_ENTRIES);
    }
    if (map->outputs.count == 0)
        return error_set(error, -EBADMSG, "the map file ends at byte %zu without listing a section", size);
    return 0;
}
