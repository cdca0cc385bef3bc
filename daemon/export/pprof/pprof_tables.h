/* What the samples of one pprof profile refer to: strings, mappings, functions and locations. Each is written
 * when it is first used. They are numbered from 1 in that order, which Parca insists on. */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "model/profile.h"
#include "schema/pprof.pb-c.h"

struct pprof_tables {
    struct buffer *output;
    size_t longest_text; /* longer text is cut, between characters */
    struct string_table strings;
    struct key_table mappings, locations; /* by the cursor's ids */
    struct key_table functions; /* (function id, file id): in pprof a line's file is its function's */
};

/* Begins a profile in output. */
void pprof_tables_begin(struct pprof_tables *tables, struct buffer *output, size_t longest_text);
void pprof_tables_free(struct pprof_tables *tables);

/* These return what the profile calls the object. */
int64_t pprof_define_string(struct pprof_tables *tables, const char *text);
uint64_t pprof_define_mapping(struct pprof_tables *tables, const struct stored_binary *binary);
uint64_t pprof_define_location(struct pprof_tables *tables, const struct location *location);
Pprof__ValueType pprof_define_type(struct pprof_tables *tables, const char *type, const char *unit);
