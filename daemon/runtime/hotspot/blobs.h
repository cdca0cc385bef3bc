/* A blob is one piece of a JVM's code cache: a compiled method, or stubs.
 *
 * Its header is read again after each sample. One that was the same before and after is proven, since each
 * compilation has a number of its own. One that was first read afterwards is proven if no code was freed in
 * between. */
#pragma once

#include "runtime/hotspot/methods.h"

/* Two are equal if their bytes are. */
struct blob_header {
    struct range range;
    uint64_t name;
    uint64_t frame_size;
    uint64_t frame_complete; /* the address from which the frame is set up, if the blob says */

    /* Only of a compiled method. */
    uint64_t method, compile_id;
    uint64_t osr_entry;   /* where the interpreter enters it in the middle of a loop */
    uint64_t stubs;       /* follow its code */
    uint64_t deopts[2];   /* what a deoptimised frame is made to return to */
    uint64_t original_pc; /* where in such a frame its true return address is kept */
    uint64_t code, scopes, metadata;
    struct range places;
};

/* When something was read for a sample. The JVM may have freed and reused the memory in between, so what was
 * read counts only once a later check of freeing.h proves that it did not. */
struct claim {
    int64_t sample_time, read_at; /* 0 if nothing has been read */
    bool is_proven;
};

struct blob {
    struct blob_header header;
    const char *name;
    int64_t first_seen, last_seen;
    struct claim claim; /* for the reading of places */
    const struct code_place *places;
    size_t place_count;
};

bool blob_may_be_at(const struct jvm *jvm, uint64_t address);

/* NULL if there is none, or it has yet to be read. It lasts as long as the cache. */
struct blob *blob_find(struct jvm *jvm, uint64_t address);

/* Whether it was there at the time of the sample. */
bool blob_is_proven(struct jvm *jvm, const struct blob *blob);

static inline bool blob_is_deopt_handler(const struct blob *blob, uint64_t address)
{
    return blob->header.method && (address == blob->header.deopts[0] || address == blob->header.deopts[1]);
}

/* Whether a call of Java code in a compiled method returns to the address; true while that is not known. */
bool blob_may_have_call(struct jvm *jvm, struct blob *blob, uint64_t address);

/* The site of the instruction that ends at an address or, failing that, of the next that has one. If address
 * is 0, just the method. NULL unless it is proven. */
const struct site *blob_site(struct jvm *jvm, struct blob *blob, uint64_t address);
