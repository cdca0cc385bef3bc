/* Finding a function's entry in .eh_frame or .debug_frame. libdw can unwind from these, but it does not
 * tell where a function starts, allocates as it goes, and reads .debug_frame only with all other DWARF. */
#pragma once

#include "base/reader.h"

/* A section's bytes, and the virtual address of the first. */
struct section_bytes {
    struct reader bytes;
    uint64_t address;
    bool is_32_bit; /* the file's addresses have 32 bits */
};

/* An FDE, with what it takes from its CIE. */
struct cfi_entry {
    uint64_t start, size;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_register;
    bool signal_frame; /* its caller was interrupted rather than making a call */
    struct reader initial_instructions, instructions;

    /* For addresses in the instructions. */
    uint64_t section_address;
    uint8_t pointer_encoding;
};

/* instructions is a copy of one of the entry's. */
uint64_t cfi_entry_read_address(const struct cfi_entry *entry, struct reader *instructions);

/* Never changes once made, so any thread may search it. */
struct cfi_table;

/* These borrow the bytes. header is .eh_frame_hdr, and may be empty. */
struct cfi_table *cfi_table_of_eh_frame(struct section_bytes frames, struct section_bytes header);
struct cfi_table *cfi_table_of_debug_frame(struct section_bytes frames);
void cfi_table_destroy(struct cfi_table *table);

/* The address of .eh_frame according to .eh_frame_hdr, or 0. */
uint64_t cfi_header_frames_address(struct section_bytes header);

/* Returns 0, -ENOENT or -EBADMSG. */
int cfi_table_find(const struct cfi_table *table, uint64_t address, struct cfi_entry *ret);

/* Likewise, by .eh_frame_hdr alone. For the heap library's sake, neither this nor cfi_row_at() allocates. */
int cfi_header_find(struct section_bytes frames, struct section_bytes header, uint64_t address,
                    struct cfi_entry *ret);
