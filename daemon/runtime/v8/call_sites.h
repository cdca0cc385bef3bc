/* The calls that a piece of optimised code makes, from the tables by which V8 can leave it for the
 * interpreter. */
#pragma once

#include "base/reader.h"
#include "base/vector.h"
#include "bpf/v8.h"

struct call_site {
    uint32_t end;          /* the offset that a return address has */
    uint32_t original_end; /* V8 points it at an exit instead when it drops code that is still running */
    uint32_t first, count; /* among the frames, outermost first; there are none unless the code is Maglev's */
};

/* A function that is running at a call, as the interpreter would have it. */
struct site_frame {
    uint32_t literal; /* the function's index among the code's literals */
    uint32_t offset;  /* in its bytecode, or V8_NO_POSITION */
};

struct call_sites {
    VECTOR(struct call_site) sites; /* by their ends */
    VECTOR(struct site_frame) frames;
};

/* The parts of the same names in bpf/v8.h. */
struct call_site_tables {
    struct reader safepoints, exits, translations;
    bool is_maglev;
};

/* Fills zeroed sites. Whatever is malformed is left out, and the work is in proportion to the tables' size.
 */
void call_sites_decode(struct call_sites *sites, struct call_site_tables tables,
                       const struct v8_layout *layout);
void call_sites_free(struct call_sites *sites);
size_t call_sites_memory(const struct call_sites *sites);

/* NULL if no call is known to end there. */
const struct call_site *call_sites_find(const struct call_sites *sites, uint32_t end);

/* The offset from which the code has only exits; UINT32_MAX if that is not known. */
uint32_t call_sites_first_exit(struct reader exits);
