/* The names and lines of Java methods, by the addresses of their Method structures. They are remembered until
 * the JVM next unloads a class. */
#pragma once

#include "base/reader.h"
#include "runtime/hotspot/jvm.h"

#define NO_BYTECODE UINT32_MAX

struct method {
    const char *name, *file; /* file may be NULL */
    uint64_t hash;           /* of those two */
    struct range bytecode;
    struct reader lines;
    int64_t read_at;
};

/* A place in a method, and in those that it was inlined into. Equal sites have equal numbers. */
struct site {
    struct code_label label;
    uint64_t number;
};

/* NULL if it cannot be read yet, or a class has been unloaded since the sample. What is returned is proven
 * only once jvm->freeing has been checked until its read_at. */
const struct method *method_find(struct jvm *jvm, uint64_t address);

/* Whether it has been read before. */
bool method_is_known(const struct jvm *jvm, uint64_t address);

/* bytecode is an index, or NO_BYTECODE. caller is NULL unless the method was inlined. */
struct site method_site(const struct jvm *jvm, const struct method *method, uint32_t bytecode,
                        const struct site *caller);

/* For code that is no method's. name must be constant text. */
const struct site *stub_site(struct jvm *jvm, const char *name);

/* For a frame of the interpreter; position is the address of its bytecode, or 0. NULL unless it is proven. */
const struct site *method_interpreted_site(struct jvm *jvm, uint64_t address, uint64_t position);
