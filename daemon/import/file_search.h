/* Where the files that a recording names may be on this machine. They are opened with the caller's own
 * rights. Any thread may search. Functions return a descriptor or a negative errno value. */
#pragma once

#include "base/macros.h"

/* Start with the first two fields; the others must be set before the first record. */
struct file_search {
    const char *symfs; /* a copy of the recorded machine's tree; or NULL */
    const char *cache; /* perf's copies by build ID, ~/.debug; or NULL */
    int64_t written;   /* the wall time by which the recording was over */
    bool other_host, other_kernel;
    bool names_this_kernel; /* the recording gives this host's name and its kernel's release */
};

/* A regular file at the path that format gives. */
int file_search_open(const char *format, ...) PRINTF(1);

/* One of the files that perf keeps for a build ID: elf, debug, vdso or kallsyms. */
int file_search_cache(const struct file_search *search, const char *build_id, const char *name);

/* Only the very file that was mapped, as its build ID shows; if that is "", as its inode and age do, or the
 * user by putting it under symfs. */
int file_search_binary(const struct file_search *search, const char *path, const char *build_id,
                       uint64_t inode);

/* For struct symbolizer_options, with a search as the context. Unverified. */
int file_search_debug_file(const void *context, const char *path);

int file_search_perf_map(const struct file_search *search, uint32_t pid);
