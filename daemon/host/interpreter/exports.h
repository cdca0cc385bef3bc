/* The exported symbols and the constants of an ELF file. The opener uses this on any user's files, so it is
 * small, allocates nothing, reads a bounded amount, and does not map the file, which could shrink. */
#pragma once

#include <elf.h>

#include "base/macros.h"

#define EXPORTS_MAX_SEGMENTS 32

struct exports {
    int fd;
    uint16_t machine;
    Elf64_Phdr segments[EXPORTS_MAX_SEGMENTS]; /* those that are loaded */
    size_t count;
    uint64_t code_shift;                 /* from the offset of code in the file to its address */
    uint64_t hash_table, symbols, names; /* addresses */
};

/* Borrows fd. False unless it is a 64-bit ELF file with a GNU hash table. */
bool exports_open(int fd, struct exports *ret);

/* The address of a symbol that the file defines, or 0. */
uint64_t exports_find(const struct exports *exports, const char *name);

/* Reads what the file has at an address. On failure, ret is all zeroes. */
bool exports_read(const struct exports *exports, uint64_t address, void *ret, size_t size);

/* Copies what follows the first occurrence of prefix in the file's constants, or else "". */
void exports_search(const struct exports *exports, const char *prefix, char *ret, size_t size);
