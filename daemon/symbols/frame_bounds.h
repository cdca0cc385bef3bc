/* Where functions begin and end according to .eh_frame_hdr, which survives stripping. */
#pragma once

#include "binary/elf_file.h"

struct frame_bounds {
    uint64_t end;        /* of the last function that starts at or before the address; 0 if none does */
    uint64_t next_start; /* of the function after it; UINT64_MAX if there is none */
};

struct frame_bounds frame_bounds_find(struct elf_file *file, uint64_t address);
