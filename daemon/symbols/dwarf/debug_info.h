/* Lines and inlined calls from DWARF. Nothing is indexed before an address needs it: first the ranges of
 * the units, then the functions and lines of one unit, then the inlined calls of one function. */
#pragma once

#include "binary/elf_file.h"
#include "symbols/elf_symbols.h"
#include "symbols/name_cache.h"

/* All but path must outlive the debug_info. */
struct debug_info_source {
    struct elf_file *file;
    const char *path; /* of file; may be NULL */
    const char *binary_path;
    const struct debug_search *search;
    struct name_cache *names;
};

struct debug_info;

/* NULL if the file has no usable DWARF; it is then marked as damaged if it should have. */
struct debug_info *debug_info_open(const struct debug_info_source *source);
void debug_info_close(struct debug_info *info);

/* Fills in a symbol that is empty. The last frame's name is NULL if only its line is known. */
void debug_info_find(struct debug_info *info, uint64_t address, struct symbol *symbol);

size_t debug_info_memory(const struct debug_info *info);
