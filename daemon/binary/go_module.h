/* Finds the Go runtime's table in a file without symbols, and the runtime's description of the module
 * (moduledata), which has the base addresses that the table's offsets count from. */
#pragma once

#include <libelf.h>

#include "base/reader.h"

#define GO_MAGIC_1_18 0xfffffff0
#define GO_MAGIC_1_20 0xfffffff1

/* The 64-bit words of the table's header. */
enum {
    GO_HEADER_FUNCTION_COUNT = 1,
    GO_HEADER_TEXT = 3,
    GO_HEADER_NAMES,
    GO_HEADER_UNITS,
    GO_HEADER_FILES,
    GO_HEADER_VALUES,
    GO_HEADER_FUNCTIONS,
    GO_HEADER_WORDS,
};

struct go_module {
    struct reader table; /* from its header to the end of its section */
    uint64_t header[GO_HEADER_WORDS];
    uint64_t text;
    /* The field that points to the functions' data moves between releases: it is one of these. */
    struct reader data_candidates[10];
};

bool go_module_find(Elf *elf, struct go_module *ret);
