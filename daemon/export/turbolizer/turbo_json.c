/* What matters of the file:
 *
 *     {"phases": [..., {"type": "disassembly", "data": "...Instructions (size = 404)\n0x7f4cc0005b80 0
 * ..."}]}
 */
#include "export/turbolizer/turbo_json.h"

#include "base/reader.h"
#include "base/text.h"

#define MAX_DEPTH 200

/* Where a value stands, as far as that matters. */
enum place {
    ELSEWHERE,
    TOP,
    PHASES,
    PHASE,
};

struct scanner {
    struct reader input;
    size_t failed_at;
    struct reader disassembly; /* a JSON string with its quotes */
    struct turbo_json *json;
};

void turbo_json_free(struct turbo_json *json)
{
    buffer_free(&json->listing);
    vector_free(&json->instructions);
}

static bool fail(struct scanner *scanner)
{
    scanner->failed_at = scanner->input.position;
    return false;
}

/* The next byte that is not white space, left unread; 0 at the end. */
static uint8_t peek(struct reader *input)
{
    for (struct reader ahead = *input;; *input = ahead) {
        uint8_t byte = reader_u8(&ahead);

        if (!byte || !strchr(" \t\r\n", byte))
            return byte;
    }
}

static bool accept(struct reader *input, char byte)
{
    return peek(input) == (uint8_t)byte && reader_u8(input);
}

static bool is_text(struct reader value, const char *text)
{
    return value.size == strlen(text) && memcmp(value.data, text, value.size) == 0;
}

static bool skip_string(struct scanner *scanner)
{
    for (uint8_t byte; (byte = reader_u8(&scanner->input)) != '"';) {
        if (byte == '\\')
            reader_u8(&scanner->input);
        if (scanner->input.failed)
            return fail(scanner);
    }
    return true;
}

/* A number, true, false or null. */
static bool skip_word(struct scanner *scanner)
{
    size_t start = scanner->input.position;
    struct reader ahead = scanner->input;

    for (uint8_t byte; (byte = reader_u8(&ahead)) && strchr("0123456789+-.Eaeflnrstu", byte);)
        scanner->input = ahead;
    return scanner->input.position > start || fail(scanner);
}

static bool scan_value(struct scanner *scanner, enum place place, unsigned depth, struct reader *ret);

static bool scan_array(struct scanner *scanner, enum place place, unsigned depth)
{
    struct reader item;

    if (accept(&scanner->input, ']'))
        return true;
    do {
        if (!scan_value(scanner, place == PHASES ? PHASE : ELSEWHERE, depth, &item))
            return false;
    } while (accept(&scanner->input, ','));
    return accept(&scanner->input, ']') || fail(scanner);
}

static bool scan_object(struct scanner *scanner, enum place place, unsigned depth)
{
    struct reader key, value, data = {0};
    bool is_disassembly = false;

    if (accept(&scanner->input, '}'))
        return true;
    do {
        if (peek(&scanner->input) != '"' || !scan_value(scanner, ELSEWHERE, depth, &key) ||
            !accept(&scanner->input, ':'))
            return fail(scanner);
        if (!scan_value(scanner, place == TOP && is_text(key, "\"phases\"") ? PHASES : ELSEWHERE, depth,
                        &value))
            return false;
        if (place == TOP && is_text(key, "\"eventCounts\"")) {
            scanner->json->counts_end = scanner->input.position;
            scanner->json->counts_start = scanner->input.position - value.size;
        }
        is_disassembly |= is_text(key, "\"type\"") && is_text(value, "\"disassembly\"");
        if (is_text(key, "\"data\""))
            data = value;
    } while (accept(&scanner->input, ','));

    if (place == PHASE && is_disassembly)
        scanner->disassembly = data;
    return accept(&scanner->input, '}') || fail(scanner);
}

static bool scan_value(struct scanner *scanner, enum place place, unsigned depth, struct reader *ret)
{
    peek(&scanner->input);

    struct reader start = scanner->input;
    bool whole = depth == MAX_DEPTH             ? fail(scanner)
                 : accept(&scanner->input, '{') ? scan_object(scanner, place, depth + 1)
                 : accept(&scanner->input, '[') ? scan_array(scanner, place, depth + 1)
                 : accept(&scanner->input, '"') ? skip_string(scanner)
                                                : skip_word(scanner);

    *ret = reader_slice(&start, scanner->input.position - start.position);
    return whole;
}

/* The listing is ASCII but for the constants it quotes, so an escape for anything else becomes '?'. */
static void unescape(struct reader string, struct buffer *text)
{
    if (!accept(&string, '"'))
        return;
    while (reader_left(&string) > 1) {
        uint8_t byte = reader_u8(&string);

        if (byte == '\\') {
            byte = reader_u8(&string);
            if (byte == 'u')
                reader_bytes(&string, 4);
            byte = byte == 'n' ? '\n' : byte == 't' ? ' ' : strchr("\"\\/", byte) ? byte : '?';
        }
        buffer_add_byte(text, byte ? byte : '?');
    }
}

/* "ADDRESS OFFSET BYTES TEXT". The tables after the code also have lines that start with an address, but
 * they follow an empty line. */
static void find_instructions(struct turbo_json *json)
{
    const char *listing = buffer_text(&json->listing), *heading = strstr(listing, "Instructions (size = ");
    uint64_t previous = 0;

    for (const char *end = heading; end && (end = strchr(end, '\n')) && end[1] != '\n'; end++) {
        uint64_t address = text_after(end + 1, "0x") ? strtoull(end + 1, NULL, 16) : 0;

        if (address > previous) {
            vector_push(&json->instructions,
                        (struct turbo_instruction){address, (size_t)(end + 1 - listing)});
            previous = address;
        }
    }
}

int turbo_json_parse(const void *data, size_t size, struct turbo_json *json, struct error *error)
{
    struct scanner scanner = {.input = reader_of(data, size), .json = json};
    struct reader top;
    bool whole = peek(&scanner.input) == '{' && scan_value(&scanner, TOP, 0, &top);
    size_t end = scanner.input.position;

    if (whole && (peek(&scanner.input) || reader_left(&scanner.input) > 0))
        whole = fail(&scanner);
    if (!whole && scanner.failed_at == size)
        return error_set(error, -EBADMSG,
                         "the --turbo-json file is cut short at byte %zu; did V8 finish compiling?", size);
    if (!whole)
        return error_set(error, -EBADMSG,
                         "the --turbo-json file is not V8's JSON: unexpected text at byte %zu",
                         scanner.failed_at);
    if (json->counts_end == 0)
        json->counts_start = json->counts_end = end - 1;

    unescape(scanner.disassembly, &json->listing);
    find_instructions(json);
    if (json->instructions.count == 0)
        return error_set(
            error, -EBADMSG,
            "the --turbo-json file has no disassembly; it must be a turbo-*.json of --trace-turbo, "
            "from a V8 built with its disassembler, as node's is");
    return 0;
}
