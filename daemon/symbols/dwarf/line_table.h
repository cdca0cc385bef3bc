/* The files and lines of one DWARF unit, versions 2 to 5.
 *
 * libdw sorts all of a unit's rows into one list. Code that the linker discarded keeps its rows, counted
 * from address 0, and in that list they mingle with those of real code. This reader keeps sequences apart,
 * in a third of the memory, and can name files without running the line program. */
#pragma once

#include "base/arena.h"
#include "binary/range_index.h"
#include "symbols/dwarf/dwarf_view.h"

struct line_file {
    const char *name;
    uint64_t folder;
    char *path; /* once it has been asked for */
};

struct line_row {
    uint32_t offset; /* from the start of its sequence */
    uint32_t file, line;
};

struct line_table {
    const char *unit_folder;
    VECTOR(const char *) folders;
    VECTOR(struct line_file) files;

    struct reader program, operand_counts;
    uint8_t instruction_size, line_range, first_special;
    int8_t line_base;

    VECTOR(struct line_row) rows;
    u32_vector first_rows; /* of each sequence, and then the count of rows */
    range_index sequences;
};

/* These return false if the table is damaged. What came before the damage can be used. */
bool line_table_read_header(struct line_table *table, const struct debug_sections *sections, uint64_t offset,
                            const char *unit_folder);
bool line_table_read_rows(struct line_table *table, const struct elf_file *file);

void line_table_free(struct line_table *table);

/* These return NULL if there is no such row or file. The path is made in arena. */
const struct line_row *line_table_find(const struct line_table *table, uint64_t address);
const char *line_table_path(struct line_table *table, uint64_t file, struct arena *arena);
