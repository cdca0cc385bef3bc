/* The functions in the ELF symbol tables of a binary and of its debug files, by address. Loading reads no
 * names; a lookup chooses among the aliases at its one address. The first to find a local symbol reads the
 * names of all local ones. */
#pragma once

#include "base/hash_map.h"
#include "binary/elf_file.h"
#include "binary/range_index.h"

struct symbol_source {
    struct elf_file *file;
    struct reader symbols, names, versions;
    bool wide; /* ELFCLASS64 */
};

/* Start with {.binary = file}, add files, and sort ranges. */
struct symbol_table {
    struct elf_file *binary;
    struct symbol_source sources[4];
    size_t source_count;
    bool has_locals; /* so the absence of a symbol means something */
    range_index ranges;
    bool numbered;
    struct hash_map namesakes; /* the number of each local symbol that is not the first of its name */
};

struct function_symbol {
    const char *name; /* in the file's memory */
    uint64_t start, size;
    uint32_t local; /* as in struct symbol */
};

/* Adds the file's section of this type, SHT_SYMTAB or SHT_DYNSYM, and says whether there was one. */
bool symbol_table_add(struct symbol_table *table, struct elf_file *file, uint32_t type);
void symbol_table_free(struct symbol_table *table);

bool symbol_table_find(struct symbol_table *table, uint64_t address, struct function_symbol *ret);

/* The name of the indirect function whose resolver is at address, or NULL. */
const char *symbol_table_find_indirect(const struct symbol_table *table, uint64_t address);
