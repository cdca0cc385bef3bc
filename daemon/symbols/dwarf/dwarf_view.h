/* A libdw handle over sections of our choosing.
 *
 * Given a real file, libdw decompresses every debug section, needed or not, and opens whatever paths the
 * file names. It is given a made-up ELF file instead, whose sections point to bytes that we hold. That has
 * no .gnu_debugaltlink, which is how libdw would look for a dwz file. It looks for a .dwo file only when
 * asked for a skeleton's sub-DIE (dwarf_get_units(), dwarf_cu_info()), so nothing may ask for that. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/elf_file.h"

enum debug_section {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_ADDR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_SECTION_COUNT
};

struct debug_sections {
    struct reader of[DEBUG_SECTION_COUNT];
};

struct dwarf_view {
    Dwarf *dwarf;
    struct debug_sections sections;
    Elf *elf;
    struct view_image *image;
};

/* suffix is "" or ".dwo". */
struct debug_sections debug_sections_read(struct elf_file *file, const char *suffix);

/* NULL if the sections are refused. */
struct dwarf_view *dwarf_view_open(const struct debug_sections *sections);
void dwarf_view_close(struct dwarf_view *view);
