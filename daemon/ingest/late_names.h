/* Names stored frames again, from binaries and debug files that were not there when they were sampled. A
 * frame only ever gains: see enum symbol_detail. A segment is replaced whole, so being killed loses nothing,
 * and doing it again does what is left. A process has one such pass at a time, on a thread that may wait. */
#pragma once

#include "ingest/name_gains.h"
#include "segment/catalog.h"
#include "symbols/symbolizer.h"

struct late_names_options {
    const string_vector *build_ids; /* of the binaries to name; empty for all */
    const char *cache;              /* as in struct symbolizer_options, as is the next, which is waited for */
    struct debug_source source;
    const atomic_bool *cancelled;
    struct name_gains *gains;
    string_vector *notes; /* gets a sentence for each segment that is passed over */
};

struct late_names;

/* Keeps the pointers in options. Fails with -EBUSY while there is another. */
int late_names_create(const struct late_names_options *options, struct late_names **ret, struct error *error);
void late_names_destroy(struct late_names *names);
DEFINE_CLEANUP(struct late_names *, late_names_destroy)

/* Returns how many segments have changed. That of a live catalog's own daemon is left to its namer. */
int late_names_name_store(struct late_names *names, struct catalog *catalog, struct error *error);

/* For frames that are in no segment. NULL if the binary is not wanted, or no file of it is found. It is valid
 * until the next call. */
struct binary *late_names_find_binary(struct late_names *names, const char *path, const char *build_id);
void late_names_look_up(struct late_names *names, const struct frame *frame, struct symbol *ret);

/* Whether its stored addresses can be looked up in an ELF file. */
static inline bool late_names_can_name(const struct binary_row *row)
{
    return row->address_kind == ADDRESS_VIRTUAL && !row->kernel && row->path[0] == '/';
}
