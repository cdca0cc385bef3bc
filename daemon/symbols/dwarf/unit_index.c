#include "symbols/dwarf/unit_index.h"

#include "base/hash_map.h"
#include "symbols/dwarf/scope_index.h"

#define MAX_RANGES ((size_t)1 << 22)
#define LIBDW_BYTES_PER_UNIT KIB

/* One unit's entry in .debug_aranges. The alignment of its pairs counts from its length field. */
static void read_listed_unit(struct unit_index *index, struct reader *section)
{
    uint64_t size = reader_u32(section);
    size_t offset_size = size == UINT32_MAX ? 8 : 4, length_size = size == UINT32_MAX ? 12 : 4;
    struct reader entry = reader_slice(section, size == UINT32_MAX ? reader_u64(section) : size);
    uint16_t version = reader_u16(&entry);
    uint64_t offset = reader_unsigned(&entry, offset_size);
    size_t address_size = reader_u8(&entry), before = index->ranges.count;

    if (version != 2 || (address_size != 4 && address_size != 8) || reader_u8(&entry) != 0) {
        reader_fail(section);
        return;
    }
    reader_bytes(&entry, -(length_size + entry.position) % (2 * address_size));
    while (reader_left(&entry) > 0 && index->ranges.count < MAX_RANGES) {
        uint64_t start = reader_unsigned(&entry, address_size),
                 length = reader_unsigned(&entry, address_size);

        if (length > 0 && elf_file_code_section(index->file, start))
            range_index_add(&index->ranges, start, length, index->offsets.count);
    }
    if (index->ranges.count > before)
        vector_push(&index->offsets, offset);
}

void unit_index_init(struct unit_index *index, struct elf_file *file, Dwarf *dwarf)
{
    struct reader listed = elf_file_read_named(file, ".debug_aranges");

    *index = (struct unit_index){.file = file, .dwarf = dwarf};
    while (reader_left(&listed) > 0)
        read_listed_unit(index, &listed);
    range_index_sort(&index->ranges);
}

void unit_index_free(struct unit_index *index)
{
    vector_free(&index->offsets);
    vector_free(&index->ranges);
}

static bool read_unit(struct unit_index *index, uint64_t offset, Dwarf_Die *ret)
{
    Dwarf_Off next;
    size_t header_size;
    bool found =
        dwarf_next_unit(index->dwarf, offset, &next, &header_size, NULL, NULL, NULL, NULL, NULL, NULL) == 0 &&
        dwarf_offdie(index->dwarf, offset + header_size, ret) && dwarf_tag(ret) > 0;

    index->damaged |= !found;
    return found;
}

static void add_unlisted_units(struct unit_index *index)
{
    CLEANUP(hash_map_free) struct hash_map listed = {0};
    Dwarf_Off offset = 0, next;
    Dwarf_Die die;
    int result = 0;

    index->complete = true;
    VECTOR_FOREACH(known, &index->offsets)
        hash_map_put(&listed, *known);
    for (; (result = dwarf_next_unit(index->dwarf, offset, &next, NULL, NULL, NULL, NULL, NULL, NULL,
                                     NULL)) == 0 &&
           next > offset;
         offset = next) {
        if (hash_map_find(&listed, offset) || !read_unit(index, offset, &die))
            continue;
        index->damaged |= !die_add_ranges(&die, index->file, NULL, index->offsets.count, &index->ranges);
        vector_push(&index->offsets, offset);
    }
    index->damaged |= result != 1;
    range_index_sort(&index->ranges);
}

bool unit_index_find(struct unit_index *index, uint64_t address, Dwarf_Die *ret)
{
    const struct range *range = range_index_find(&index->ranges, address);

    if (!range && !index->complete) {
        add_unlisted_units(index);
        range = range_index_find(&index->ranges, address);
    }
    if (!range)
        return false;

    /* Each unit that had a copy of an inline function claims the one that was kept: the first unit's. */
    while (range > index->ranges.items && range[-1].start == range->start && range_holds(range - 1, address))
        range--;
    return read_unit(index, index->offsets.items[range->value], ret);
}

size_t unit_index_memory(const struct unit_index *index)
{
    return index->offsets.count * LIBDW_BYTES_PER_UNIT + index->ranges.count * sizeof(struct range);
}
