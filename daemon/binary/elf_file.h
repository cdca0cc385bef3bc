/* An ELF file in memory, and its sections. It holds no descriptor. The file, and each section that was
 * decompressed, is followed by a page of zeroes, so that even a string without its NUL ends. */
#pragma once

#include <gelf.h>

#include "base/reader.h"
#include "binary/range_index.h"

/* In bytes. Debug files are matched by the whole of one, though less of it may be stored. */
#define ELF_LONGEST_BUILD_ID 64

struct elf_section {
    const char *name; /* never NULL */
    GElf_Shdr header;
    uint8_t *inflated;
    size_t inflated_size;
};

struct elf_file {
    Elf *elf;
    uint8_t *image;
    size_t size;
    bool anonymous;                      /* image is not backed by a file */
    VECTOR(struct elf_section) sections; /* by their index in the file */
    bool has_made_sections; /* it has none, so they are from elf_segments.h, and indexes mean nothing */
    range_index code;       /* the sections of code */
    struct reader build_id; /* empty if there is none */
    bool damaged;           /* a section that was asked for could not be read */
    size_t memory;
};

/* Whether libelf can be given the file without exhausting memory. For those who call it themselves. */
bool elf_file_is_acceptable(int fd);

/* These return NULL for anything but a little-endian ELF file. */
struct elf_file *elf_file_open(int fd);
struct elf_file *elf_file_open_xz(struct reader compressed);

void elf_file_close(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file *, elf_file_close)

/* NULL if there is no such section, or it has no contents. ".debug_X" also finds ".zdebug_X". */
struct elf_section *elf_file_section(const struct elf_file *file, const char *name);

/* The section of code that holds address, or NULL. */
struct elf_section *elf_file_code_section(const struct elf_file *file, uint64_t address);

/* A section's contents, decompressed; empty if section is NULL or damaged. */
struct reader elf_file_read(struct elf_file *file, struct elf_section *section);
struct reader elf_file_read_named(struct elf_file *file, const char *name);

/* Takes bytes of the file that were read once out of the resident set. They stay readable. */
void elf_file_release(const struct elf_file *file, struct reader bytes);

bool elf_file_has_build_id(const struct elf_file *file, struct reader build_id);
