/* All of a segment's packed tables but its samples, unpacked and checked. Items are indexed by id, so each
 * vector begins with an unused one. A zeroed dictionary is empty. */
#pragma once

#include "model/code_kind.h"
#include "segment/segment.h"

struct function_entry {
    uint32_t name, linkage_name, file, line;
    uint64_t start;
    uint32_t size, local;
    enum code_kind kind;
};

struct line_entry {
    uint32_t function, file, number;
};

struct location_entry {
    uint64_t address;
    uint32_t binary;
    uint32_t first_line, line_count; /* in lines, the innermost first */
};

struct node_entry {
    uint32_t parent; /* less than its own id */
    uint32_t location;
};

struct dictionary {
    struct buffer text;
    u32_vector strings; /* where each starts in text */
    VECTOR(struct function_entry) functions;
    VECTOR(struct line_entry) lines;
    VECTOR(struct location_entry) locations;
    VECTOR(struct node_entry) nodes;
};

/* False if a block is damaged or refers to something that is not there. Free the result either way. */
bool dictionary_unpack(const struct segment *segment, struct dictionary *ret);
void dictionary_free(struct dictionary *dictionary);

static inline const char *dictionary_string(const struct dictionary *dictionary, uint32_t id)
{
    return (const char *)dictionary->text.data + dictionary->strings.items[id];
}

/* The function at a level of a location. One without lines has a single level, and there no name. */
static inline struct function_entry dictionary_function(const struct dictionary *dictionary,
                                                        const struct location_entry *location, uint32_t level)
{
    return location->line_count == 0
               ? (struct function_entry){.start = location->address}
               : dictionary->functions.items[dictionary->lines.items[location->first_line + level].function];
}

bool dictionary_has_stacks(const struct dictionary *dictionary, const struct rows *samples);

/* Sorts some ids of these locations by binary and address. */
void locations_sort(const struct location_entry *locations, u32_vector *ids);

/* For each node, its place in a depth-first walk. Sealed segments number their locations by address, so the
 * stacks of different ones come in much the same order. */
void dictionary_order_nodes(const struct dictionary *dictionary, u32_vector *ret);

/* The reverse: for each place in that walk, its node. */
void dictionary_list_nodes(const struct dictionary *dictionary, u32_vector *ret);
