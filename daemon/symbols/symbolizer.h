/* Names the frames of any binary, keeping symbol tables and DWARF open within a budget. It can be slow, and
 * belongs to one thread. */
#pragma once

#include "binary/binary.h"
#include "model/symbol.h"
#include "model/trace.h"
#include "symbols/debug_source.h"

struct symbolizer_options {
    size_t memory;              /* for open tables; the one in use is kept whatever its size */
    struct debug_source source; /* for debug files that are not in the usual places */

    /* If set, this opens debug files, rather than the host. */
    int (*open_debug_file)(const void *context, const char *path);
    const void *context;

    const char *cache; /* a folder as in debug_cache.h, with the files that clients brought; or NULL */
    bool is_late;      /* it runs beside the namer's, so the watchdog must tell the two apart */
};

struct symbolizer;

/* Keeps the pointers in options. */
struct symbolizer *symbolizer_create(const struct symbolizer_options *options);
void symbolizer_destroy(struct symbolizer *symbolizer);

/* Without a name, start is that of the function according to the unwind tables, else the address. A binary
 * from binary_of_build_id() is named without its file.
 *
 * Returns false if the source has a file on its way that may tell more. The symbol is filled in all the same;
 * ask again after symbolizer_trim(). */
bool symbolizer_find(struct symbolizer *symbolizer, const struct frame *frame, struct symbol *ret);

/* Straight after symbolizer_find(): the most that the files which it used for the binary can tell. */
enum symbol_detail symbolizer_detail(struct symbolizer *symbolizer, const struct binary *binary);

/* Searches for a binary's files again, without asking the source. If they can tell more than *detail, raises
 * that, uses them from now on, and returns true. */
bool symbolizer_search_again(struct symbolizer *symbolizer, struct binary *binary,
                             enum symbol_detail *detail);

/* Closes what is retired, over the budget, or outdated by a file that has come. Returns whether anything is
 * still open. */
bool symbolizer_trim(struct symbolizer *symbolizer);
