/* Names the frames of any binary, keeping symbol tables and DWARF open within a budget. It can be slow, and
 * belongs to one thread. */
#pragma once

#include "binary/binary.h"
#include "model/symbol.h"
#include "model/trace.h"

struct symbolizer_options {
    size_t memory;               /* for open tables; the one in use is kept whatever its size */
    const char *debuginfod_urls; /* or NULL */
    const char *debuginfod_cache;

    /* If set, this opens debug files, rather than the host. */
    int (*open_debug_file)(const void *context, const char *path);
    const void *context;
};

struct symbolizer;

/* Keeps the pointers in options. */
struct symbolizer *symbolizer_create(const struct symbolizer_options *options);
void symbolizer_destroy(struct symbolizer *symbolizer);

/* Without a name, start is that of the function according to the unwind tables, else the address. */
void symbolizer_find(struct symbolizer *symbolizer, const struct frame *frame, struct symbol *ret);

/* Closes what is retired or over the budget. Returns whether anything is still open. */
bool symbolizer_trim(struct symbolizer *symbolizer);
