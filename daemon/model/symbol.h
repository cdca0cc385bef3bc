/* What is known about one code address. */
#pragma once

#include "model/code_kind.h"
#include "model/problem.h"

/* A longer chain of inlined calls keeps its innermost frames and the real function. */
#define SYMBOL_MAX_FRAMES 64

/* Longer names are cut. */
#define SYMBOL_MAX_NAME 4096

/* Text that is not known is NULL, and numbers 0. */
struct symbol_frame {
    const char *name;         /* demangled, without suffixes such as .cold or .isra.0; never NULL */
    const char *linkage_name; /* for the real function, exactly as the symbol table has it */
    const char *file;         /* of the code at the address, or of the inlined call */
    uint32_t line;
    const char *declared_file;
    uint32_t declared_line;
};

/* The text belongs to whoever filled this in, and lasts until their next lookup. */
struct symbol {
    size_t frame_count;   /* 0 if the address has no name */
    enum problem problem; /* why it has none; or, with a name, what was wrong all the same */
    enum code_kind kind;  /* CODE_NATIVE for the kernel too */
    uint64_t start, size; /* of the real function */
    uint32_t local; /* 0 unless its symbol is STB_LOCAL; then its place by address among those of its name */
    struct symbol_frame frames[SYMBOL_MAX_FRAMES]; /* the innermost inlined function first */
};
