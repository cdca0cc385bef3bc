#include "symbols/plt.h"

#include "base/text.h"

#define MAX_RELOCATIONS ((size_t)1 << 24)

static struct elf_section *linked_section(const struct elf_file *file, const struct elf_section *section)
{
    return section && section->header.sh_link < file->sections.count
               ? &file->sections.items[section->header.sh_link]
               : NULL;
}

static const char *symbol_name(struct elf_file *file, const struct elf_section *relocations, size_t index)
{
    struct elf_section *table = linked_section(file, relocations);
    struct reader symbols = elf_file_read(file, table);
    struct reader names = elf_file_read(file, linked_section(file, table));

    reader_seek(&symbols, index * sizeof(Elf64_Sym) + offsetof(Elf64_Sym, st_name));
    reader_seek(&names, reader_u32(&symbols));
    return reader_string(&names);
}

static void add_targets(struct plt *plt, const struct symbol_table *table, struct elf_section *section,
                        size_t *budget)
{
    struct reader relocations = elf_file_read(table->binary, section);

    for (; *budget > 0 && reader_left(&relocations) >= sizeof(Elf64_Rela); --*budget) {
        const char *name = NULL;
        Elf64_Rela relocation;

        reader_copy(&relocations, &relocation, sizeof(relocation));

        uint64_t type = ELF64_R_TYPE(relocation.r_info);
        if (type == plt->format->jump_slot || type == plt->format->global_data)
            name = symbol_name(table->binary, section, ELF64_R_SYM(relocation.r_info));
        else if (type == plt->format->indirect)
            name = symbol_table_find_indirect(table, (uint64_t)relocation.r_addend);
        if (name && name[0] != '\0')
            hash_map_put(&plt->targets, relocation.r_offset)->pointer = (void *)name;
    }
    elf_file_release(table->binary, relocations);
}

static void load_targets(struct plt *plt, const struct symbol_table *table)
{
    size_t budget = MAX_RELOCATIONS;
    GElf_Ehdr header;

    plt->loaded = true;
    if (!gelf_getehdr(table->binary->elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64)
        return;

    const struct arch *arch = arch_of_elf(header.e_machine);
    plt->format = arch ? arch->plt : NULL;
    if (!plt->format)
        return;
    VECTOR_FOREACH(section, &table->binary->sections)
        if (section->header.sh_type == SHT_RELA && (section->header.sh_flags & SHF_ALLOC))
            add_targets(plt, table, section, &budget);
}

/* The address of the slot of the stub at code's position, or 0. */
static uint64_t find_slot(const struct plt *plt, struct elf_file *file, struct reader code,
                          uint64_t section_address)
{
    struct plt_stub stub = plt->format->decode_stub(code, section_address);

    if (!stub.is_numbered)
        return stub.value;

    struct reader relocations = elf_file_read_named(file, ".rela.plt");
    reader_seek(&relocations, stub.value * sizeof(Elf64_Rela));
    return reader_u64(&relocations);
}

bool plt_find(struct plt *plt, const struct symbol_table *table, uint64_t address,
              struct function_symbol *ret)
{
    struct elf_section *section = elf_file_code_section(table->binary, address);

    if (!section || !(text_after(section->name, ".plt") || text_equal(section->name, ".iplt")))
        return false;
    if (!plt->loaded)
        load_targets(plt, table);
    if (!plt->format)
        return false;

    struct reader code = elf_file_read(table->binary, section);
    uint64_t base = section->header.sh_addr, head = plt->format->head_size ? plt->format->head_size(code) : 0;
    if (address - base < head)
        return false;
    reader_seek(&code, head);

    uint64_t size = plt->format->stub_size(code), offset = head + (address - base - head) / size * size;
    reader_seek(&code, offset);
    *ret = (struct function_symbol){
        .name = hash_map_pointer(&plt->targets, find_slot(plt, table->binary, code, base)),
        .start = base + offset,
        .size = size,
    };
    return ret->name != NULL;
}

void plt_free(struct plt *plt)
{
    hash_map_free(&plt->targets);
}
