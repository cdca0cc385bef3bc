#include "symbols/name_cache.h"

#include "base/text.h"
#include "symbols/demangle.h"

static bool is_clone_suffix(const char *suffix)
{
    static const char *const words[] = {"cold", "isra",  "part",   "constprop",   "lto_priv", "localalias",
                                        "llvm", "clone", "__uniq", "specialized", "__part",   "argelim"};

    if (suffix[0] != '\0' && suffix[strspn(suffix, "0123456789")] == '\0')
        return true;
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (text_equal(suffix, words[i]))
            return true;
    return false;
}

void name_remove_suffixes(char *name)
{
    char *mark = strchr(name, '@');

    if (mark && mark != name)
        *mark = '\0';
    while ((mark = strrchr(name, '.')) && mark != name && is_clone_suffix(mark + 1))
        *mark = '\0';
}

void name_remove_decoration(char *name)
{
    const size_t hash_digits = 16;
    char *mark = strstr(name, " [clone .");

    if (mark)
        *mark = '\0';
    if (!strchr(name, ' '))
        name_remove_suffixes(name);
    mark = strrchr(name, ':'); /* Rust's ::h0123456789abcdef differs from build to build */
    if (mark && mark > name + 1 && text_after(mark - 1, "::h") && strlen(mark + 2) == hash_digits &&
        strspn(mark + 2, "0123456789abcdef") == hash_digits)
        mark[-1] = '\0';
}

const char *name_cache_get(struct name_cache *cache, const char *linkage_name)
{
    struct hash_entry *entry = hash_map_put(&cache->names, (uintptr_t)linkage_name);
    char bare[SYMBOL_MAX_NAME], demangled[SYMBOL_MAX_NAME];

    if (!entry->pointer) {
        text_copy(bare, sizeof(bare), linkage_name);
        name_remove_suffixes(bare);

        const char *name = demangle(bare, demangled);
        entry->pointer = arena_copy(&cache->arena, name, strlen(name));
    }
    return entry->pointer;
}

size_t name_cache_memory(const struct name_cache *cache)
{
    return cache->arena.size + cache->names.capacity * sizeof(struct hash_entry);
}

void name_cache_free(struct name_cache *cache)
{
    hash_map_free(&cache->names);
    arena_free(&cache->arena);
}
