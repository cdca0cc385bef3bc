/* Finding and reading a source file. Its path comes from a profiled program, so it may name anything. */
#pragma once

#include "base/buffer.h"
#include "base/params.h"

struct code_folders {
    string_vector paths; /* absolute, without links, and ending with a slash */
    bool confined;       /* nothing is read that lies outside them, once all links are followed */
};

/* From the options source-dir. Fails with -EINVAL if one is no folder. */
int code_folders_parse(const param_list *options, struct code_folders *ret, struct error *error);
void code_folders_free(struct code_folders *folders);

struct code_file {
    char *path;       /* where it was found, without links */
    int64_t modified; /* wall */
    struct buffer text;
};

/* Tries the path below each folder, dropping more and more of its start, and then the path itself. Only
 * regular files are opened. The message says what the user can do. */
int code_file_read(const struct code_folders *folders, const char *path, struct code_file *ret,
                   struct error *error);
void code_file_free(struct code_file *file);
