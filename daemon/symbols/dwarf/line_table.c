#include "symbols/dwarf/line_table.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>

#include "base/text.h"

#define MAX_FILES ((size_t)1 << 20)
#define MAX_ROWS ((size_t)1 << 24)

struct header {
    struct reader bytes;
    const struct debug_sections *sections;
    size_t offset_size;
};

struct machine {
    uint64_t address, start;
    uint32_t file, line;
    size_t first_row;
};

static const char *string_in(struct header *header, enum debug_section section)
{
    struct reader strings = header->sections->of[section];

    reader_seek(&strings, reader_unsigned(&header->bytes, header->offset_size));
    return reader_string(&strings);
}

/* One field of a version 5 entry, which is either text or a number. */
static uint64_t read_field(struct header *header, uint64_t form, const char **ret_text)
{
    *ret_text = "";
    switch (form) {
    case DW_FORM_string:
        *ret_text = reader_string(&header->bytes);
        return 0;
    case DW_FORM_line_strp:
        *ret_text = string_in(header, DEBUG_LINE_STR);
        return 0;
    case DW_FORM_strp:
        *ret_text = string_in(header, DEBUG_STR);
        return 0;
    case DW_FORM_udata:
        return reader_varint(&header->bytes);
    case DW_FORM_data1:
        return reader_u8(&header->bytes);
    case DW_FORM_data2:
        return reader_u16(&header->bytes);
    case DW_FORM_data4:
        return reader_u32(&header->bytes);
    case DW_FORM_data8:
        return reader_u64(&header->bytes);
    case DW_FORM_data16:
        reader_bytes(&header->bytes, 16);
        return 0;
    case DW_FORM_block:
        reader_bytes(&header->bytes, reader_varint(&header->bytes));
        return 0;
    default:
        reader_fail(&header->bytes);
        return 0;
    }
}

/* Version 5 describes the fields of its folders, and then of its files, before listing them. */
static void read_entries(struct line_table *table, struct header *header, bool folders)
{
    uint8_t field_count = reader_u8(&header->bytes);
    struct reader first_field = header->bytes;

    for (unsigned i = 0; i < 2U * field_count; i++)
        reader_varint(&header->bytes);

    uint64_t count = reader_varint(&header->bytes);
    if (count > MAX_FILES || count > reader_left(&header->bytes))
        reader_fail(&header->bytes);
    for (uint64_t i = 0; i < count && !header->bytes.failed; i++) {
        struct line_file entry = {.name = ""};
        struct reader fields = first_field;

        for (unsigned field = 0; field < field_count; field++) {
            const char *text;
            uint64_t kind = reader_varint(&fields);
            uint64_t number = read_field(header, reader_varint(&fields), &text);

            if (kind == DW_LNCT_path)
                entry.name = text;
            else if (kind == DW_LNCT_directory_index)
                entry.folder = number;
        }
        if (folders)
            vector_push(&table->folders, entry.name);
        else
            vector_push(&table->files, entry);
    }
}

/* Before version 5 both lists count from 1, and end with an empty name. */
static void read_old_entries(struct line_table *table, struct reader *bytes)
{
    const char *name;

    vector_push(&table->folders, table->unit_folder);
    while ((name = reader_string(bytes))[0] != '\0' && table->folders.count < MAX_FILES)
        vector_push(&table->folders, name);
    vector_push(&table->files, (struct line_file){.name = ""});
    while ((name = reader_string(bytes))[0] != '\0' && table->files.count < MAX_FILES) {
        vector_push(&table->files, (struct line_file){.name = name, .folder = reader_varint(bytes)});
        reader_varint(bytes); /* time */
        reader_varint(bytes); /* size */
    }
}

bool line_table_read_header(struct line_table *table, const struct debug_sections *sections, uint64_t offset,
                            const char *unit_folder)
{
    struct reader section = sections->of[DEBUG_LINE];
    struct header header = {.sections = sections, .offset_size = 4};

    reader_seek(&section, offset);

    uint64_t size = reader_u32(&section);
    if (size == UINT32_MAX) {
        header.offset_size = 8;
        size = reader_u64(&section);
    }

    struct reader unit = reader_slice(&section, size);
    uint16_t version = reader_u16(&unit);
    if (version < 2 || version > 5)
        return false;
    reader_bytes(&unit, version == 5 ? 2 : 0); /* the sizes of an address and of a segment */
    header.bytes = reader_slice(&unit, reader_unsigned(&unit, header.offset_size));
    table->unit_folder = unit_folder ? unit_folder : "";
    table->instruction_size = reader_u8(&header.bytes);
    reader_bytes(&header.bytes, version >= 4 ? 2 : 1); /* operations in an instruction; default_is_stmt */
    table->line_base = (int8_t)reader_u8(&header.bytes);
    table->line_range = reader_u8(&header.bytes);
    table->first_special = reader_u8(&header.bytes);
    table->operand_counts = reader_slice(&header.bytes, (uint64_t)table->first_special - 1);
    if (version == 5) {
        read_entries(table, &header, true);
        read_entries(table, &header, false);
    } else {
        read_old_entries(table, &header.bytes);
    }
    if (header.bytes.failed || table->line_range == 0)
        return false;
    table->program = reader_slice(&unit, reader_left(&unit));
    return true;
}

static void add_row(struct line_table *table, struct machine *machine)
{
    if (table->rows.count == machine->first_row)
        machine->start = machine->address;

    struct line_row row = {(uint32_t)(machine->address - machine->start), machine->file, machine->line};
    if (table->rows.count > machine->first_row) {
        struct line_row *last = &table->rows.items[table->rows.count - 1];

        /* Of the rows at one address, the last describes the instruction. */
        if (last->offset == row.offset)
            table->rows.count--;
        else if (last->file == row.file && last->line == row.line)
            return;
    }
    vector_push(&table->rows, row);
}

static void end_sequence(struct line_table *table, struct machine *machine, const struct elf_file *file)
{
    if (table->rows.count > machine->first_row && machine->address > machine->start &&
        elf_file_code_section(file, machine->start)) {
        range_index_add(&table->sequences, machine->start, machine->address - machine->start,
                        table->first_rows.count - 1);
        vector_push(&table->first_rows, (uint32_t)table->rows.count);
    } else {
        table->rows.count = machine->first_row;
    }
    *machine = (struct machine){.file = 1, .line = 1, .first_row = table->rows.count};
}

static void run_extended(struct line_table *table, struct machine *machine, const struct elf_file *file)
{
    struct reader operands = reader_slice(&table->program, reader_varint(&table->program));
    uint8_t opcode = reader_u8(&operands);

    if (opcode == DW_LNE_end_sequence)
        end_sequence(table, machine, file);
    else if (opcode == DW_LNE_set_address)
        machine->address = reader_unsigned(&operands, MIN(reader_left(&operands), 8));
}

static void run_standard(struct line_table *table, struct machine *machine, uint8_t opcode)
{
    struct reader *program = &table->program, counts = table->operand_counts;

    switch (opcode) {
    case DW_LNS_copy:
        add_row(table, machine);
        break;
    case DW_LNS_advance_pc:
        machine->address += reader_varint(program) * table->instruction_size;
        break;
    case DW_LNS_advance_line:
        machine->line += (uint32_t)reader_signed_varint(program);
        break;
    case DW_LNS_set_file:
        machine->file = (uint32_t)reader_varint(program);
        break;
    case DW_LNS_const_add_pc:
        machine->address +=
            (uint64_t)(255 - table->first_special) / table->line_range * table->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        machine->address += reader_u16(program);
        break;
    default:
        reader_seek(&counts, opcode - 1U);
        for (unsigned left = reader_u8(&counts); left > 0; left--)
            reader_varint(program);
    }
}

bool line_table_read_rows(struct line_table *table, const struct elf_file *file)
{
    struct machine machine = {.file = 1, .line = 1};

    vector_push(&table->first_rows, 0);
    while (reader_left(&table->program) > 0 && table->rows.count < MAX_ROWS) {
        uint8_t opcode = reader_u8(&table->program);

        if (opcode >= table->first_special) {
            unsigned step = opcode - table->first_special;

            machine.address += (uint64_t)(step / table->line_range) * table->instruction_size;
            machine.line += (uint32_t)table->line_base + step % table->line_range;
            add_row(table, &machine);
        } else if (opcode == 0) {
            run_extended(table, &machine, file);
        } else {
            run_standard(table, &machine, opcode);
        }
    }
    range_index_sort(&table->sequences);
    return !table->program.failed && table->rows.count == machine.first_row;
}

void line_table_free(struct line_table *table)
{
    vector_free(&table->folders);
    vector_free(&table->files);
    vector_free(&table->rows);
    vector_free(&table->first_rows);
    vector_free(&table->sequences);
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t address)
{
    const struct range *sequence = range_index_find(&table->sequences, address);

    if (!sequence)
        return NULL;

    size_t low = table->first_rows.items[sequence->value],
           high = table->first_rows.items[sequence->value + 1];
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;

        if (table->rows.items[middle].offset <= address - sequence->start)
            low = middle;
        else
            high = middle;
    }
    return &table->rows.items[low];
}

/* Continues path with part, which replaces it if it is absolute. */
static void extend_path(char path[static PATH_MAX], const char *part)
{
    size_t length = part[0] == '/' ? 0 : strlen(path);

    if (length > 0 && text_after(part, "./"))
        part += 2;
    if (part[0] != '\0' && (length == 0 || !text_equal(part, ".")))
        snprintf(path + length, PATH_MAX - length, "%s%s", length > 0 && path[length - 1] != '/' ? "/" : "",
                 part);
}

const char *line_table_path(struct line_table *table, uint64_t file, struct arena *arena)
{
    if (file >= table->files.count || table->files.items[file].name[0] == '\0')
        return NULL;

    struct line_file *entry = &table->files.items[file];
    if (!entry->path) {
        char path[PATH_MAX] = "";

        /* Folder 0 is the unit's own, and the others count from it. */
        extend_path(path, table->unit_folder[0] == '\0' && table->folders.count > 0 ? table->folders.items[0]
                                                                                    : table->unit_folder);
        if (entry->folder > 0 && entry->folder < table->folders.count)
            extend_path(path, table->folders.items[entry->folder]);
        extend_path(path, entry->name);
        entry->path = arena_copy(arena, path, strlen(path));
    }
    return entry->path;
}
