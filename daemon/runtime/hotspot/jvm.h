/* What is kept of one running JVM. Private to this folder. */
#pragma once

#include "base/hash_map.h"
#include "runtime/hotspot/freeing.h"

#define MAX_CODE_HEAPS 4

struct code_heap {
    uint64_t start, end;
    uint64_t map; /* a byte for each segment, which leads back to the start of its blob */
    unsigned shift;
};

struct range {
    uint64_t start, end;
};

static inline bool range_holds(struct range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

/* All that has been read and is remembered. It can be dropped between samples. */
struct jvm_cache {
    struct arena memory;
    VECTOR(struct blob *) blobs; /* by address */
    struct hash_map scopes;      /* of compiled code, as sites */
    struct hash_map methods;     /* by address */
    struct hash_map lines;       /* of interpreted methods and of stubs, as sites */
    int64_t methods_since;       /* freeing.classes_since, when those two were emptied */
};

struct jvm {
    struct target_memory *memory;
    struct library library;
    struct tables tables;
    struct freeing freeing;
    struct code_heap heaps[MAX_CODE_HEAPS];
    struct range interpreter, method_entries, unwinding; /* the last two are parts of the first */
    uint64_t call_stub_return;
    bool describes_all_code; /* -XX:+DebugNonSafepoints */
    uint64_t secret;         /* so that no program can give its frames the numbers of another's */
    struct jvm_cache cache;

    /* Of the sample in hand. */
    int64_t time;
    bool is_waiting; /* for a read that it needs */
    bool has_news;   /* something was read for the first time */
};

enum jvm_start {
    JVM_READY,
    JVM_WAITING,
    JVM_NOT_READY, /* it is only starting, or cannot be read */
    JVM_UNKNOWN,
};

/* Reads what stays the same for as long as it runs, as of jvm->time. Needs memory and library. */
enum jvm_start jvm_start(struct jvm *jvm);

size_t jvm_cache_size(const struct jvm_cache *cache);
void jvm_cache_free(struct jvm_cache *cache);

/* Begins reads for the sample in hand. */
static inline struct peek jvm_peek(const struct jvm *jvm)
{
    return (struct peek){jvm->memory, .since = jvm->time};
}

/* Ends them, and returns whether they all worked. */
static inline bool jvm_has_read(struct jvm *jvm, const struct peek *peek)
{
    jvm->is_waiting |= peek->waiting;
    return !peek->waiting && !peek->failed;
}

/* Whether jvm->freeing is up to date as of a time. If not, this sees to it. */
bool jvm_is_checked_until(struct jvm *jvm, int64_t time);
