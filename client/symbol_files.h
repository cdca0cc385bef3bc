/* The binaries and debug files among some files and folders, by build ID. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "protocol/protocol.h"

typedef char build_id_text[2 * LONGEST_BUILD_ID + 1];

struct symbol_file {
    char *path;
    uint64_t size;
    build_id_text build_id;
    int worth;     /* 2 with DWARF, 1 with a symbol table, else 0 */
    bool is_given; /* by its own name, not as part of a folder */

    /* The file that dwz has moved some of its DWARF to, if any. */
    build_id_text shared_id;
    char *shared_path;
};

typedef VECTOR(struct symbol_file) symbol_files;

/* Adds a file, or all below a folder that are ELF files with a build ID. Links to folders are not followed.
 */
int symbol_files_add(symbol_files *files, const char *path, struct error *error);

/* The one that is worth most, or NULL. */
const struct symbol_file *symbol_files_best(const symbol_files *files, const char *build_id);

void symbol_files_free(symbol_files *files);
