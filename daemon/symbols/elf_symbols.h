/* Names, lines and inlined calls for the addresses of one ELF file, from whatever it or its debug files
 * have. One thread at a time. The file is hostile: damage costs names, and nothing else. */
#pragma once

#include "model/symbol.h"
#include "symbols/debug_source.h"

struct elf_symbols;

/* How to reach separate debug files. The symbol code opens nothing by itself. */
struct debug_search {
    /* Opens a regular file by its absolute path as the profiled program would see it, else as this host
     * does. Returns a descriptor or a negative errno value. The caller verifies the contents. */
    int (*open)(void *context, const char *path);
    void *context;
    struct debug_source source; /* is asked last */
};

/* Borrows fd, whose offset it leaves alone, and copies the rest. path is where the file was mapped from.
 * Never NULL: lookups in a file that cannot be read say so. */
struct elf_symbols *elf_symbols_open(int fd, const char *path, const struct debug_search *search);

/* For a file that is gone: from its debug file alone, or a copy of it. Stubs of the PLT need the copy. */
struct elf_symbols *elf_symbols_open_by_id(struct reader build_id, const char *path,
                                           const struct debug_search *search);
void elf_symbols_close(struct elf_symbols *symbols);

/* address is an ELF virtual address. It gets the right name or none, never a neighbour's. */
void elf_symbols_find(struct elf_symbols *symbols, uint64_t address, struct symbol *ret);

/* The most that its files can tell. This searches for the debug file, but reads no table. */
enum symbol_detail elf_symbols_detail(struct elf_symbols *symbols);

/* An estimate of the memory held, libdw's included, for deciding what to close. */
size_t elf_symbols_memory(const struct elf_symbols *symbols);
