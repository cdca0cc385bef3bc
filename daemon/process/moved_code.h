/* Loaders for huge pages replace a file's code by a copy in other memory, at the same addresses. The kernel
 * then reports that memory and not the file. This gives such code back to its file. */
#pragma once

#include "process/process_table.h"

/* Maps memory that is no ELF file, but for any part of it that stands in for one. neighbour is the binary of
 * mmap->neighbour, or NULL. */
void moved_code_map(struct process *process, struct mapping memory, const struct mmap_record *mmap,
                    struct binary *neighbour);
