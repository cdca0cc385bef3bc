/* The binaries and debug files that clients send, piece by piece, to be found by build ID. They are kept in a
 * folder as in debug_cache.h. Any thread may call these. */
#pragma once

#include "base/error.h"
#include "base/reader.h"

struct brought_files;

/* Borrows folder. If that is NULL, they go to a temporary one, which lasts until they are destroyed. */
struct brought_files *brought_files_create(const char *folder);
void brought_files_destroy(struct brought_files *files);

/* NULL while there is none. */
const char *brought_files_folder(struct brought_files *files);

struct file_piece {
    const char *build_id; /* that the file is said to have; any text */
    uint64_t upload;      /* the sender's random number for the file */
    uint64_t offset, file_size;
    struct reader bytes;
};

/* The first piece makes room for the file. After the last, it is verified, and only then can be found. */
int brought_files_receive(struct brought_files *files, const struct file_piece *piece, struct error *error);

/* Whether it is in lower-case hex, and of a length that a build ID can have here. */
bool is_build_id(const char *text);
