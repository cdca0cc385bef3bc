/* The names that users see, made once from the names that linkers see. A zeroed cache is empty. */
#pragma once

#include "base/arena.h"
#include "base/hash_map.h"

struct name_cache {
    struct hash_map names; /* by the address of the linkage name */
    struct arena arena;
};

/* Demangled, without a version or the suffixes of a compiler's clones, and cut to SYMBOL_MAX_NAME.
 * linkage_name must stay where it is for as long as the cache is used. */
const char *name_cache_get(struct name_cache *cache, const char *linkage_name);

/* Cuts off a symbol's version and the suffixes of clones, in place. */
void name_remove_suffixes(char *name);

/* The same for a name that may be demangled, with all else that differs from build to build. Names that were
 * imported as text are as they came, so they need this. */
void name_remove_decoration(char *name);

size_t name_cache_memory(const struct name_cache *cache);
void name_cache_free(struct name_cache *cache);
