/* The search for the files that hold a binary's debug data. Whatever is found has been verified to belong
 * to the binary. Functions return NULL if nothing is. */
#pragma once

#include "binary/elf_file.h"
#include "symbols/elf_symbols.h"

/* Any ELF file, unverified, through search->open. */
struct elf_file *debug_files_open(const struct debug_search *search, const char *path);

/* The separate debug file of the binary at path. *ret_path, to be freed, is NULL if it is from the
 * source. */
struct elf_file *debug_files_find(const struct debug_search *search, struct elf_file *binary,
                                  const char *path, char **ret_path);

/* Likewise without the binary, so the result may also be a copy of that. */
struct elf_file *debug_files_find_by_id(const struct debug_search *search, struct reader build_id,
                                        char **ret_path);

/* The file into which dwz moved what the debug file at path shares with others. */
struct elf_file *debug_files_find_shared(const struct debug_search *search, struct elf_file *file,
                                         const char *path);

/* What a file has beyond dynamic symbols. It may be NULL. */
enum symbol_detail debug_files_detail(const struct elf_file *file);

/* name if it is absolute, else name in the folder of the file at path. To be freed. */
char *path_beside(const char *path, const char *name);
