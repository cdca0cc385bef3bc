/* Keeps the folder of files that came from debuginfod or from clients within a budget. */
#pragma once

#include "base/macros.h"

/* For the whole process, like libdebuginfod's own settings. 0, as at first, is no limit. */
void debug_cache_set_budget(uint64_t bytes);

/* The budget, or what stands in for it where there is none. */
uint64_t debug_cache_room(void);

/* A build ID's folder has these two files, as in any cache of libdebuginfod. */
#define CACHED_DEBUG_FILE "debuginfo"
#define CACHED_WITHOUT_DWARF "executable"

/* Returns a descriptor of the file with one of those names, or -ENOENT. */
int debug_cache_open(const char *folder, const uint8_t *build_id, size_t size, const char *name);

/* Makes room for a download, unless the file is there already. Returns the largest size that it may have. */
uint64_t debug_cache_prepare(const char *folder, const uint8_t *build_id, size_t size);

/* Deletes the files that were used longest ago until at most limit bytes are left, and returns how many are.
 */
uint64_t debug_cache_trim(const char *folder, uint64_t limit);
