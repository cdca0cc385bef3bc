#include "symbols/frame_bounds.h"

/* Version 1, with the encodings that every linker uses: 32-bit offsets and a 32-bit count. */
#define USUAL_HEADER 0x3b031b01
#define HEADER_SIZE 12
#define ENTRY_SIZE 8

static uint64_t read_address(struct reader table, uint64_t base, size_t entry, size_t field)
{
    reader_seek(&table, HEADER_SIZE + entry * ENTRY_SIZE + field * 4);
    return base + (uint64_t)(int32_t)reader_u32(&table);
}

/* The size of the code that the entry at this address describes, or 0. */
static uint64_t described_size(struct elf_file *file, uint64_t entry_address, uint64_t start)
{
    struct elf_section *section = elf_file_section(file, ".eh_frame");
    struct reader frames = elf_file_read(file, section);

    if (!section)
        return 0;
    reader_seek(&frames, entry_address + 8 - section->header.sh_addr);
    /* Finding the same start proves that the entry has the usual encoding. */
    return entry_address + 8 + (uint64_t)(int32_t)reader_u32(&frames) == start ? reader_u32(&frames) : 0;
}

struct frame_bounds frame_bounds_find(struct elf_file *file, uint64_t address)
{
    struct frame_bounds bounds = {.next_start = UINT64_MAX};
    struct elf_section *section = elf_file_section(file, ".eh_frame_hdr");
    struct reader table = elf_file_read(file, section);

    if (!section || reader_u32(&table) != USUAL_HEADER)
        return bounds;
    reader_u32(&table);

    uint64_t base = section->header.sh_addr;
    size_t count = reader_u32(&table), low = 0, high = count;
    if (count > reader_left(&table) / ENTRY_SIZE)
        return bounds;
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (read_address(table, base, middle, 0) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < count)
        bounds.next_start = read_address(table, base, low, 0);
    if (low > 0) {
        uint64_t start = read_address(table, base, low - 1, 0);

        bounds.end = start + described_size(file, read_address(table, base, low - 1, 1), start);
    }
    return bounds;
}
