/* The files that a recording's processes mapped. One is searched for when a frame first falls in it; if it is
 * not found, its frames are offsets into it, and it keeps the recorded build ID. */
#pragma once

#include "base/hash_map.h"
#include "base/intern.h"
#include "binary/binary.h"
#include "import/file_search.h"
#include "model/record.h"

/* Start with the first field. */
struct recorded_files {
    const struct file_search *search;
    struct hash_map files;     /* by path and identity */
    struct hash_map build_ids; /* in hex, by the hash of a path */
    struct arena arena;
    size_t missing;
    const char *first_missing;
};

void recorded_files_free(struct recorded_files *files);

/* Takes a RECORD_BUILD_ID, which in pipe mode follows the mapping. */
void recorded_files_identify(struct recorded_files *files, const struct mmap_record *mmap);

/* "" if none was recorded. */
const char *recorded_files_build_id(const struct recorded_files *files, const char *path);

/* It lasts as long as files. */
struct binary *recorded_files_find(struct recorded_files *files, const struct mmap_record *mmap);
