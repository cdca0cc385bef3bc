/* Makes the strings, functions and lines of one segment, from what the symbolizer finds. */
#pragma once

#include "ingest/interner.h"
#include "ingest/name_gains.h"
#include "segment/dictionary.h"
#include "symbols/symbolizer.h"

struct namer;

struct namer *namer_create(void);

/* For a segment that has these names already. */
struct namer *namer_create_after(const struct dictionary *dictionary);
void namer_destroy(struct namer *namer);

/* Of its tables, roughly. From four times this on, it names no more. */
#define NAMER_MEMORY (16 * MIB)
size_t namer_memory(const struct namer *namer);

/* For names that are known already. They are all in rows once they are flushed. */
void namer_add(struct namer *namer, uint32_t location, const struct symbol *symbol, struct segment *rows);
void namer_flush(struct namer *namer, struct segment *rows);

/* Adds the blocks that name the requested locations to rows, and counts those without a name. */
void namer_name(struct namer *namer, struct symbolizer *symbolizer, struct naming_requests *requests,
                struct segment *rows);

/* A location whose debug file is on its way gets the names that are at hand. Once it has come, or failed to,
 * and the symbolizer has been trimmed, namer_revise() adds the blocks that replace them. */
bool namer_has_provisional(const struct namer *namer);
void namer_revise(struct namer *namer, struct symbolizer *symbolizer, struct segment *rows);

/* Looks a location up again, and replaces its names if that tells more than before. Returns what it has then.
 * Flush afterwards. */
enum symbol_detail namer_improve(struct namer *namer, struct symbolizer *symbolizer, uint32_t location,
                                 const struct frame *frame, enum symbol_detail before, struct segment *rows);

/* These search again for the debug files that namer_name() lacked, and add the blocks with what those tell.
 * The first takes a few of the binaries that are still mapped, in turn; the second takes all. */
void namer_search_some(struct namer *namer, struct symbolizer *symbolizer, int64_t last_query,
                       struct segment *rows);
void namer_search_all(struct namer *namer, struct symbolizer *symbolizer, struct segment *rows,
                      struct name_gains *gains);
