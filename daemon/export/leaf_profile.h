/* The sampled instructions of one binary, for formats that are about the layout of its code. */
#pragma once

#include "query/cursor.h"

struct leaf {
    const struct location *location;
    uint64_t samples;
};

struct leaf_profile {
    const struct stored_binary *binary;
    VECTOR(struct leaf) leaves; /* by address; never empty */
    uint64_t samples;
};

/* Reads the cursor to its end. Of several binaries it takes the one with most samples, a program or library
 * if there is one, and notes the others. Fails with -ENODATA if no sample has an address. */
int leaf_profile_read(struct leaf_profile *profile, struct cursor *cursor, const char *format_name,
                      struct error *error);
void leaf_profile_free(struct leaf_profile *profile);

/* The function that has a symbol, whatever was inlined into it. */
static inline const struct function *leaf_function(const struct leaf *leaf)
{
    return leaf->location->lines[leaf->location->line_count - 1].function;
}
