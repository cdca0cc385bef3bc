#include "symbols/dwarf/split_unit.h"

#include <dwarf.h>
#include <limits.h>

#include "base/text.h"
#include "symbols/debug_files.h"
#include "symbols/dwarf/die.h"

#define MAX_PROBES 4096
#define MAX_COLUMNS 16

/* DWARF's DW_SECT numbers, which older versions of elfutils lack. */
enum {
    COLUMN_INFO = 1,
    COLUMN_ABBREV = 3,
    COLUMN_STR_OFFSETS = 6,
    COLUMN_RNGLISTS = 8,
};

static struct reader slice_at(struct reader section, uint64_t offset, uint64_t size)
{
    reader_seek(&section, offset);
    return reader_slice(&section, MIN(size, reader_left(&section)));
}

static uint64_t number_at(struct reader array, uint64_t index, size_t size)
{
    reader_seek(&array, index * size);
    return reader_unsigned(&array, size);
}

static enum debug_section column_section(uint64_t column, uint16_t version)
{
    switch (column) {
    case COLUMN_INFO:
        return DEBUG_INFO;
    case COLUMN_ABBREV:
        return DEBUG_ABBREV;
    case COLUMN_STR_OFFSETS:
        return DEBUG_STR_OFFSETS;
    case COLUMN_RNGLISTS:
        return version == 5 ? DEBUG_RNGLISTS : DEBUG_SECTION_COUNT;
    default:
        return DEBUG_SECTION_COUNT;
    }
}

/* A package's index is a hash table from unit IDs to rows, which hold each unit's share of each section. */
static bool find_in_package(struct elf_file *package, uint64_t id, struct debug_sections *ret)
{
    struct reader index = elf_file_read_named(package, ".debug_cu_index");
    uint16_t version = (uint16_t)reader_u32(&index);
    uint64_t columns = reader_u32(&index), units = reader_u32(&index), slots = reader_u32(&index), row = 0;
    struct reader ids = reader_slice(&index, slots * 8), rows = reader_slice(&index, slots * 4);
    struct reader offsets = reader_slice(&index, (units + 1) * columns * 4); /* row 0 names the columns */
    struct reader sizes = reader_slice(&index, units * columns * 4);

    if (index.failed || columns > MAX_COLUMNS)
        return false;
    for (uint64_t probe = 0; probe < MIN(slots, MAX_PROBES) && row == 0; probe++) {
        uint64_t slot = (id + probe * (id >> 32 | 1)) & (slots - 1);

        if (number_at(ids, slot, 8) == id)
            row = number_at(rows, slot, 4);
    }
    if (row == 0 || row > units)
        return false;
    *ret = debug_sections_read(package, ".dwo");
    for (uint64_t i = 0; i < columns; i++) {
        enum debug_section section = column_section(number_at(offsets, i, 4), version);

        if (section != DEBUG_SECTION_COUNT)
            ret->of[section] = slice_at(ret->of[section], number_at(offsets, row * columns + i, 4),
                                        number_at(sizes, (row - 1) * columns + i, 4));
    }
    return true;
}

/* Sets unit->view and unit->die if these sections hold the unit with this ID. */
static bool attach(struct split_unit *unit, struct debug_sections sections, const struct dwarf_view *view,
                   Dwarf_Die *skeleton, uint64_t id)
{
    uint64_t addresses = die_number(skeleton, unit->version < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base, 0);
    uint64_t ranges = die_number(skeleton, DW_AT_GNU_ranges_base, 0);
    Dwarf_CU *candidate = NULL;

    sections.of[DEBUG_ADDR] = slice_at(view->sections.of[DEBUG_ADDR], addresses, UINT64_MAX);
    sections.of[DEBUG_RANGES] = slice_at(view->sections.of[DEBUG_RANGES], ranges, UINT64_MAX);
    unit->view = dwarf_view_open(&sections);
    while (unit->view &&
           dwarf_get_units(unit->view->dwarf, candidate, &candidate, NULL, NULL, NULL, NULL) == 0) {
        uint64_t found;
        uint8_t type;

        if (dwarf_cu_info(candidate, NULL, &type, &unit->die, NULL, &found, NULL, &unit->offset_size) == 0 &&
            type == DW_UT_split_compile && found == id)
            return true;
    }
    dwarf_view_close(TAKE(unit->view));
    return false;
}

static bool attach_file(struct split_unit *unit, const struct split_search *search, const char *path,
                        const struct dwarf_view *view, Dwarf_Die *skeleton, uint64_t id)
{
    CLEANUP(elf_file_closep) struct elf_file *file = debug_files_open(search->search, path);

    if (!file)
        return false;

    /* With -fdebug-types-section, gcc gives each type unit a section of the same name. */
    struct debug_sections sections = debug_sections_read(file, ".dwo");
    for (size_t i = file->sections.count; i-- > 0;) {
        if (text_equal(file->sections.items[i].name, ".debug_info.dwo")) {
            sections.of[DEBUG_INFO] = elf_file_read(file, &file->sections.items[i]);
            break;
        }
    }
    if (!attach(unit, sections, view, skeleton, id))
        return false;
    unit->file = TAKE(file);
    return true;
}

/* Tries where the compiler wrote the file, and then beside the binary, in case both were moved. */
static bool attach_named(struct split_unit *unit, const struct split_search *search,
                         const struct dwarf_view *view, Dwarf_Die *skeleton, uint64_t id)
{
    const char *name = die_string(skeleton, unit->version < 5 ? DW_AT_GNU_dwo_name : DW_AT_dwo_name);
    const char *folder = die_string(skeleton, DW_AT_comp_dir);

    if (!name)
        return false;

    AUTO_FREE char *in_folder = xasprintf("%.*s/", PATH_MAX, folder ? folder : ".");
    AUTO_FREE char *as_written = path_beside(in_folder, name);
    char *paths[] = {path_beside(search->binary_path, as_written), path_beside(search->binary_path, name),
                     path_beside(search->binary_path, text_base_name(name))};
    bool found = false;
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        found = found || attach_file(unit, search, paths[i], view, skeleton, id);
        free(paths[i]);
    }
    return found;
}

struct split_unit *split_unit_open(struct split_search *search, const struct dwarf_view *view,
                                   Dwarf_Die *skeleton)
{
    struct split_unit unit = {0};
    struct debug_sections sections;
    uint64_t id;
    uint8_t type;

    if (dwarf_cu_info(skeleton->cu, &unit.version, &type, NULL, NULL, &id, NULL, NULL) != 0 ||
        type != DW_UT_skeleton)
        return NULL;
    if (dwarf_lowpc(skeleton, &unit.base_address) != 0)
        unit.base_address = 0;
    if (!search->package_sought) {
        AUTO_FREE char *path = xasprintf("%s.dwp", search->binary_path);

        search->package_sought = true;
        search->package = debug_files_open(search->search, path);
    }

    bool packaged = search->package && find_in_package(search->package, id, &sections) &&
                    attach(&unit, sections, view, skeleton, id);
    return packaged || attach_named(&unit, search, view, skeleton, id) ? xmemdup(&unit, sizeof(unit)) : NULL;
}

void split_unit_close(struct split_unit *unit)
{
    if (!unit)
        return;
    dwarf_view_close(unit->view);
    elf_file_close(unit->file);
    free(unit);
}

/* Where a DIE's list starts in .debug_rnglists, or 0. */
static uint64_t range_list_offset(const struct split_unit *unit, Dwarf_Attribute *attribute)
{
    uint64_t header_size = unit->offset_size == 8 ? 20 : 12;
    struct reader offsets = slice_at(unit->view->sections.of[DEBUG_RNGLISTS], header_size, UINT64_MAX);
    Dwarf_Word value;

    if (dwarf_formudata(attribute, &value) != 0)
        return 0;
    if (dwarf_whatform(attribute) == DW_FORM_rnglistx)
        value = header_size + number_at(offsets, value, unit->offset_size);
    return value >= header_size && value < header_size + offsets.size ? value : 0;
}

ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t position,
                            Dwarf_Addr *base, Dwarf_Addr *ret_start, Dwarf_Addr *ret_end)
{
    Dwarf_Attribute attribute;

    if (position != 0 || !dwarf_attr(die, DW_AT_ranges, &attribute))
        return dwarf_ranges(die, position, base, ret_start, ret_end);
    if (unit->version >= 5) {
        /* libdw takes our word for the base when it resumes a list, so resume this one at its start. */
        position = (ptrdiff_t)range_list_offset(unit, &attribute);
        *base = unit->base_address;
        return position > 0 ? dwarf_ranges(die, position, base, ret_start, ret_end) : -1;
    }

    /* Every entry of an older list is relative, so the base can be added afterwards. */
    position = dwarf_ranges(die, 0, base, ret_start, ret_end);
    if (position > 0 && *base == 0) {
        *base = unit->base_address;
        *ret_start += *base;
        *ret_end += *base;
    }
    return position;
}
