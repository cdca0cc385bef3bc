#include "runtime/interpreter/code_table.h"

#include "base/buffer.h"
#include "base/hash.h"
#include "base/random.h"
#include "runtime/interpreter/python_lines.h"

#define GENERATION_MEMORY (12 * MIB)

struct code_table code_table_of(uint64_t *sent) // NOLINT(readability-non-const-parameter): it is kept
{
    return (struct code_table){.sent = sent, .secret = random_number()};
}

static void free_generation(struct code_generation *generation)
{
    hash_map_free(&generation->codes);
    arena_free(&generation->memory);
}

void code_table_free(struct code_table *table)
{
    free_generation(&table->newer);
    free_generation(&table->older);
}

/* Samples that are still in the ring rely on what was sent before, so that stays for one more turn. */
static void make_room(struct code_table *table)
{
    if (table->newer.memory.size + table->newer.codes.capacity * sizeof(struct hash_entry) <
        GENERATION_MEMORY)
        return;
    free_generation(&table->older);
    table->older = table->newer;
    table->newer = (struct code_generation){0};
    memset(table->sent, 0, SENT_CODE_SLOTS * sizeof(*table->sent));
}

static void add_character(struct buffer *text, uint32_t character)
{
    /* Python holds a byte of a file's name that is not UTF-8 as one of these. */
    if (character >= 0xdc80 && character <= 0xdcff)
        buffer_add_byte(text, (uint8_t)character);
    else
        buffer_add_utf8(text, character);
}

/* Up to any NUL, which the name of an anonymous PHP class has. */
static void add_text(struct buffer *text, struct reader *section, const struct code_head *head,
                     enum code_text which)
{
    struct reader bytes = reader_slice(section, head->sizes[which]);
    size_t width = MIN(head->widths[which], sizeof(uint32_t));

    if (width == 0 && bytes.size > 0)
        buffer_add(text, bytes.data, strnlen((const char *)bytes.data, bytes.size));
    for (uint32_t character; width > 0 && (character = (uint32_t)reader_unsigned(&bytes, width));)
        add_character(text, character);
}

void code_table_add(struct code_table *table, uint32_t pid, struct reader section)
{
    CLEANUP(buffer_free) struct buffer name = {0}, file = {0};
    struct code_head head;

    /* These are the spellings of PHP, which alone has classes apart from names, and code without a name. */
    reader_copy(&section, &head, sizeof(head));
    add_text(&name, &section, &head, TEXT_CLASS);
    if (name.size > 0)
        buffer_add_text(&name, head.has_object ? "->" : "::");
    add_text(&name, &section, &head, TEXT_NAME);
    if (name.size == 0)
        buffer_add_text(&name, "{main}");
    add_text(&file, &section, &head, TEXT_FILE);

    struct reader lines = reader_slice(&section, head.sizes[TEXT_LINES]);
    if (section.failed)
        return;
    make_room(table);

    struct arena *memory = &table->newer.memory;
    struct hash_entry *entry =
        hash_map_put(&table->newer.codes, code_identity_key(table->secret, pid, head.identity));
    if (entry->pointer)
        return; /* it came again, because other code had taken its slot in table->sent */

    struct interpreted_code *code = entry->pointer = ARENA_NEW(memory, struct interpreted_code);
    *code = (struct interpreted_code){
        .name = arena_copy(memory, buffer_text(&name), name.size),
        .file = arena_copy(memory, buffer_text(&file), file.size),
        .name_address = head.name_address,
        .hash = hash_bytes(name.data, name.size,
                           hash_bytes(file.data, file.size, table->secret + head.name_address)),
        .lines = reader_of(lines.size > 0 ? arena_copy(memory, lines.data, lines.size) : NULL, lines.size),
        .first_line = head.first_line,
        .line_format = head.line_format,
        .last_position = POSITION_UNKNOWN,
    };
}

struct interpreted_code *code_table_find(struct code_table *table, uint32_t pid, uint64_t identity)
{
    uint64_t key = code_identity_key(table->secret, pid, identity);
    struct interpreted_code *code =
        hash_map_pointer(&table->newer.codes, key) ?: hash_map_pointer(&table->older.codes, key);

    if (!code && identity)
        table->sent[identity % SENT_CODE_SLOTS] = 0;
    return code;
}

uint32_t interpreted_code_line(struct interpreted_code *code, uint32_t position)
{
    if (code->line_format == LINES_DIRECT)
        return position <= INT32_MAX ? position : 0;
    if (position != code->last_position || code->last_line == 0) {
        code->last_position = position;
        code->last_line = python_line(code->line_format, code->lines, code->first_line, (int32_t)position);
    }
    return code->last_line;
}
