#include "binary/elf_segments.h"

#include "cfi/cfi_table.h"

#define MAX_SEGMENTS 256

struct layout {
    struct elf_file *file;
    GElf_Phdr segments[MAX_SEGMENTS];
    size_t count, word_size;
};

/* From an address to the end of what its segment has in the file. */
static struct reader bytes_at(const struct layout *layout, uint64_t address)
{
    struct reader image = reader_of(layout->file->image, layout->file->size);

    for (const GElf_Phdr *segment = layout->segments; segment < layout->segments + layout->count; segment++) {
        uint64_t into = address - segment->p_vaddr;

        if (address != 0 && segment->p_type == PT_LOAD && into < segment->p_filesz) {
            reader_seek(&image, segment->p_offset + into);
            return reader_slice(&image, MIN(segment->p_filesz - into, reader_left(&image)));
        }
    }
    return (struct reader){0};
}

/* header needs its address, and a size that may be too large. Returns the section's index, or 0. */
static uint32_t add_section(const struct layout *layout, const char *name, GElf_Shdr header)
{
    struct elf_file *file = layout->file;
    struct reader bytes = bytes_at(layout, header.sh_addr);

    if (bytes.size == 0)
        return 0;
    header.sh_offset = (uint64_t)(bytes.data - file->image);
    header.sh_size = MIN(header.sh_size, bytes.size);
    vector_push(&file->sections, (struct elf_section){.name = name, .header = header});
    return (uint32_t)file->sections.count - 1;
}

static uint64_t dynamic_value(const struct layout *layout, struct reader entries, uint64_t wanted)
{
    for (uint64_t tag; (tag = reader_unsigned(&entries, layout->word_size)) != DT_NULL;) {
        uint64_t value = reader_unsigned(&entries, layout->word_size);

        if (tag == wanted)
            return value;
    }
    return 0;
}

/* Only the hash tables tell. GNU's does not have the count, but the last symbol ends the last chain. */
static uint64_t count_symbols(const struct layout *layout, struct reader dynamic)
{
    struct reader table = bytes_at(layout, dynamic_value(layout, dynamic, DT_HASH));

    if (reader_u32(&table) > 0)
        return reader_u32(&table);

    table = bytes_at(layout, dynamic_value(layout, dynamic, DT_GNU_HASH));
    uint64_t buckets = reader_u32(&table), first = reader_u32(&table), filter_words = reader_u32(&table),
             last = 0;
    reader_bytes(&table, sizeof(uint32_t) + filter_words * layout->word_size);
    for (; buckets > 0 && !table.failed; buckets--) {
        uint64_t start = reader_u32(&table);

        last = MAX(last, start);
    }
    if (last < first)
        return first;
    reader_bytes(&table, (last - first) * sizeof(uint32_t));
    while (!(reader_u32(&table) & 1) && !table.failed)
        last++;
    return table.failed ? 0 : last + 1;
}

static void add_dynamic_symbols(const struct layout *layout, struct reader dynamic)
{
    uint64_t count = count_symbols(layout, dynamic);
    uint32_t names = add_section(layout, ".dynstr",
                                 (GElf_Shdr){.sh_type = SHT_STRTAB,
                                             .sh_addr = dynamic_value(layout, dynamic, DT_STRTAB),
                                             .sh_size = dynamic_value(layout, dynamic, DT_STRSZ)});

    add_section(layout, ".dynsym",
                (GElf_Shdr){.sh_type = SHT_DYNSYM,
                            .sh_addr = dynamic_value(layout, dynamic, DT_SYMTAB),
                            .sh_size = count * gelf_fsize(layout->file->elf, ELF_T_SYM, 1, EV_CURRENT),
                            .sh_link = names});
    add_section(layout, ".gnu.version",
                (GElf_Shdr){.sh_type = SHT_GNU_versym,
                            .sh_addr = dynamic_value(layout, dynamic, DT_VERSYM),
                            .sh_size = count * sizeof(GElf_Versym)});
}

static void add_sections_of(const struct layout *layout, const GElf_Phdr *segment)
{
    GElf_Shdr header = {.sh_type = SHT_PROGBITS, .sh_addr = segment->p_vaddr, .sh_size = segment->p_filesz};
    struct reader bytes = bytes_at(layout, segment->p_vaddr);

    if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
        header.sh_flags = SHF_ALLOC | SHF_EXECINSTR;
        header.sh_offset = segment->p_offset;
        vector_push(&layout->file->sections, (struct elf_section){.name = ".text", .header = header});
    } else if (segment->p_type == PT_NOTE) {
        header.sh_type = SHT_NOTE;
        add_section(layout, ".note", header);
    } else if (segment->p_type == PT_GNU_EH_FRAME) {
        add_section(layout, ".eh_frame_hdr", header);
        header.sh_addr =
            cfi_header_frames_address((struct section_bytes){bytes, .address = segment->p_vaddr});
        header.sh_size = UINT64_MAX;
        add_section(layout, ".eh_frame", header);
    }
}

void elf_segments_make_sections(struct elf_file *file)
{
    AUTO_FREE struct layout *layout = NEW(struct layout);
    struct reader dynamic = {0};

    layout->file = file;
    layout->word_size = gelf_getclass(file->elf) == ELFCLASS64 ? 8 : 4;
    while (layout->count < MAX_SEGMENTS &&
           gelf_getphdr(file->elf, (int)layout->count, &layout->segments[layout->count]))
        layout->count++;

    file->has_made_sections = true;
    file->sections.count = 0;
    vector_push(&file->sections, (struct elf_section){.name = ""});
    for (size_t i = 0; i < layout->count; i++) {
        add_sections_of(layout, &layout->segments[i]);
        if (layout->segments[i].p_type == PT_DYNAMIC)
            dynamic = bytes_at(layout, layout->segments[i].p_vaddr);
    }
    add_dynamic_symbols(layout, dynamic);
}
