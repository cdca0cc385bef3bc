/* The ways in which a profile falls short. Each is counted, by binary where there is one, stored under its
 * name, and shown by `status` with its remedy. */
#pragma once

#include "base/macros.h"

enum problem_kind {
    PROBLEM_KIND_LOST,      /* counts samples that were not stored */
    PROBLEM_KIND_TRUNCATED, /* counts stacks that do not reach their thread's entry */
    PROBLEM_KIND_UNNAMED,   /* counts distinct addresses without a name */
    PROBLEM_KIND_OTHER,
};

enum problem {
    PROBLEM_NONE,

    PROBLEM_RING_FULL,
    PROBLEM_SHORT_THREADS,
    PROBLEM_STORE_FAILED,
    PROBLEM_OVERLOAD,
    PROBLEM_HEAP_DROPPED,
    PROBLEM_HEAP_LIMIT,

    PROBLEM_STACK_COPY_SHORT,
    PROBLEM_STACK_TOO_DEEP,
    PROBLEM_NO_UNWIND_RULES,
    PROBLEM_BAD_UNWIND_RULES,
    PROBLEM_UNMAPPED_CODE,
    PROBLEM_MAPPINGS_IN_DOUBT,
    PROBLEM_NO_USER_STACK,
    PROBLEM_CALLER_UNKNOWN,
    PROBLEM_WAIT_NOT_CAPTURED,
    PROBLEM_NO_FRAME_POINTER,
    PROBLEM_PERF_DEPTH_LIMIT,
    PROBLEM_RUNTIME_CHAIN_BROKEN,
    PROBLEM_JVM_FRAME_UNKNOWN,
    PROBLEM_JVM_CODE_UNPROVEN,

    PROBLEM_NO_SYMBOL,
    PROBLEM_FILE_UNAVAILABLE,
    PROBLEM_FILE_NOT_ANSWERING,
    PROBLEM_OUT_OF_DESCRIPTORS,
    PROBLEM_FILE_MALFORMED,
    PROBLEM_FILE_SET_ASIDE,
    PROBLEM_NO_JIT_MAP,
    PROBLEM_JIT_NAME_AMBIGUOUS,
    PROBLEM_KERNEL_HIDDEN,
    PROBLEM_KERNEL_UNAVAILABLE,
    PROBLEM_UNNAMED_BY_PERF,
    PROBLEM_NAMING_OVERLOAD,
    PROBLEM_JVM_METHOD_UNPROVEN,
    PROBLEM_INTERPRETER_STRIPPED,
    PROBLEM_RUNTIME_NAME_UNREAD,

    PROBLEM_THROTTLED,
    PROBLEM_PROCESS_RECORDS_LOST,
    PROBLEM_DEBUG_DATA_MALFORMED,
    PROBLEM_JIT_MAP_MALFORMED,
    PROBLEM_JIT_MAP_REFUSED,
    PROBLEM_JIT_MAP_TOO_LARGE,
    PROBLEM_HEAP_REFUSED,
    PROBLEM_LABEL_REFUSED,
    PROBLEM_LABELS_UNREAD,
    PROBLEM_RUNTIME_UNKNOWN,
    PROBLEM_NODE_INLINING_UNKNOWN,
    PROBLEM_RUNTIME_NEEDS_BPF,
    PROBLEM_RUNTIME_NOT_READ,
    PROBLEM_JVM_UNKNOWN,
    PROBLEM_JVM_NOT_READ,
    PROBLEM_JVM_LEAF_APPROXIMATE,
    PROBLEM_JVM_FRAMES_PARKED,

    PROBLEM_COUNT
};

struct problem_description {
    const char *name; /* stored, and a key of status --json: never changed */
    enum problem_kind kind;
    const char *explanation;
    const char *remedy;
};

const struct problem_description *problem_describe(enum problem problem);

/* PROBLEM_NONE for a name that this version does not know. */
enum problem problem_from_name(const char *name);
