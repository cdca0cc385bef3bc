/* A file without section headers still runs, because the loader goes by its program headers. Those lead to
 * its code, notes, unwind tables and dynamic symbols. */
#pragma once

#include "binary/elf_file.h"

/* Gives the file a section for each of those, under its usual name and type. */
void elf_segments_make_sections(struct elf_file *file);
