/* Keeps the folder of files that came from debuginfod within a budget. */
#pragma once

#include "base/macros.h"

/* For the whole process, like libdebuginfod's own settings. 0, as at first, is no limit. */
void debug_cache_set_budget(uint64_t bytes);

/* Returns a descriptor of a file that was downloaded before, or -ENOENT. */
int debug_cache_open(const char *folder, const uint8_t *build_id, size_t size);

/* Makes room for a download, unless the file is there already. Returns the largest size that it may have. */
uint64_t debug_cache_prepare(const char *folder, const uint8_t *build_id, size_t size);

/* Deletes the files that were used longest ago until at most limit bytes are left, and returns how many are.
 */
uint64_t debug_cache_trim(const char *folder, uint64_t limit);
