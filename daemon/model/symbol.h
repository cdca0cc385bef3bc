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

/* How much is known of an address, or the most that a file can tell. Names are only replaced by more. */
enum symbol_detail {
    SYMBOL_NAMELESS,
    SYMBOL_NAMED,
    SYMBOL_WITH_LINES,
};

static inline enum symbol_detail symbol_detail_from(bool has_name, size_t frame_count,
                                                    uint32_t innermost_line, uint32_t declared_line)
{
    if (!has_name)
        return SYMBOL_NAMELESS;
    return frame_count > 1 || innermost_line > 0 || declared_line > 0 ? SYMBOL_WITH_LINES : SYMBOL_NAMED;
}

static inline enum symbol_detail symbol_detail(const struct symbol *symbol)
{
    if (symbol->frame_count == 0)
        return SYMBOL_NAMELESS;

    const struct symbol_frame *real = &symbol->frames[symbol->frame_count - 1];
    return symbol_detail_from(real->name && *real->name, symbol->frame_count, symbol->frames[0].line,
                              real->declared_line);
}
