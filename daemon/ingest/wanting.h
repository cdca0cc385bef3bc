/* The locations of an open segment that a debug file could tell more about, by binary. */
#pragma once

#include "base/hash_map.h"
#include "base/vector.h"
#include "symbols/symbolizer.h"

struct wanting_location {
    uint64_t address;
    uint32_t location;
    uint8_t detail;  /* enum symbol_detail */
    uint8_t counted; /* enum problem */
};

struct wanting_binary {
    struct binary *binary;     /* held; once its file is gone, one that has only the build ID */
    enum symbol_detail detail; /* of the files that the names are from */
    VECTOR(struct wanting_location) locations;
    int64_t since, last_search, next_search; /* monotonic */
};

/* A zeroed one is empty. */
struct wanting {
    VECTOR(struct wanting_binary) binaries;
    struct hash_map positions; /* by serial */
    size_t next;               /* to be searched for */
};

/* Straight after symbolizer_find() gave this symbol. */
void wanting_note(struct wanting *wanting, struct symbolizer *symbolizer, uint32_t location,
                  const struct frame *frame, const struct symbol *symbol);

/* Lets go of files that are no longer mapped. */
void wanting_release_files(struct wanting *wanting);

/* Those that are still mapped and due for a search, in turn; NULL if there is none. The longer one has been
 * without a debug file, the later it is due again; but after a query, which is at a monotonic time, all are.
 */
struct wanting_binary *wanting_next_due(struct wanting *wanting, int64_t last_query);

/* Whether a file has come that can tell more. The symbolizer then uses it. Look the locations up before
 * ending the search. */
bool wanting_search(struct wanting_binary *wanted, struct symbolizer *symbolizer);
void wanting_end_search(struct wanting_binary *wanted);

void wanting_free(struct wanting *wanting);
