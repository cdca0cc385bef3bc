/* An ELF file as the unwinder and the store need it: its layout, identity, code and unwind tables. It is
 * mapped, not read, and never changes once open, so any thread may use it. */
#pragma once

#include <libelf.h>

#include "arch/arch.h"
#include "base/vector.h"
#include "cfi/cfi_table.h"
#include "protocol/protocol.h"

struct image_segment {
    uint64_t offset, address, size;
    bool is_code;
};

struct image_section {
    const char *name;
    uint64_t address, size;
};

struct image {
    Elf *elf;
    struct reader file;
    const struct arch *arch; /* NULL if it is not known, and then there are no tables */
    uint64_t entry_point;
    char build_id[2 * LONGEST_BUILD_ID + 1]; /* hex; "" if it has none */
    uint64_t fingerprint; /* with the build ID, tells it from other files: its size, else a hash of it */
    VECTOR(struct image_segment) segments;
    VECTOR(struct image_section) code_sections;
    struct cfi_table *eh_frame, *debug_frame; /* either may be NULL */
    struct go_table *go;                      /* or NULL */
};

/* Borrows fd. NULL if it is not a loadable ELF file. */
struct image *image_open(int fd);
void image_close(struct image *image);

/* The virtual address of a byte of code in the file. */
static inline bool image_address_of_offset(const struct image *image, uint64_t offset, uint64_t *ret)
{
    VECTOR_FOREACH(segment, &image->segments)
        if (offset - segment->offset < segment->size) {
            *ret = segment->address + (offset - segment->offset);
            return true;
        }
    return false;
}

/* The segment that holds an address, with the reader's position at that address; empty if there is none. */
struct reader image_bytes_at(const struct image *image, uint64_t address);

/* As cfi_table_find(), in either table. */
int image_find_cfi(const struct image *image, uint64_t address, struct cfi_entry *ret);

/* Where the function around an address starts, or the address itself if no table says. */
uint64_t image_function_start(const struct image *image, uint64_t address, uint64_t *size);
