/* The map file that bfd, gold or lld writes with -Map=FILE. Lines that are not understood are skipped,
 * since bfd copies its whole script into the file. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/* Points into the parsed text. */
struct map_name {
    const char *text;
    size_t size;
};

/* Its size is not 0, and its end does not overflow. */
struct map_section {
    struct map_name name;
    uint64_t address, size;
    size_t output; /* for an input section, the index of the output section that holds it */
};

struct map_symbol {
    struct map_name name;
    uint64_t address;
};

/* Everything is in the order of the file. A zeroed map is empty. */
struct linker_map {
    VECTOR(struct map_section) outputs, inputs;
    VECTOR(struct map_symbol) symbols;
};

/* Takes any bytes. Fails with -EBADMSG or -E2BIG. */
int linker_map_parse(const void *data, size_t size, struct linker_map *map, struct error *error);
void linker_map_free(struct linker_map *map);

static inline bool map_name_starts_with(struct map_name name, const char *prefix)
{
    return name.size >= strlen(prefix) && memcmp(name.text, prefix, strlen(prefix)) == 0;
}

static inline bool map_name_is(struct map_name name, const char *text)
{
    return name.size == strlen(text) && map_name_starts_with(name, text);
}
