#include "symbols/plt.h"

#include "base/text.h"

#define MAX_RELOCATIONS ((size_t)1 << 24)

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define BOUND_PREFIX "\xf2"
#define JUMP_THROUGH_SLOT "\xff\x25"
#define PUSH_NUMBER "\x68"
#define LOAD_R11 "\x41\xbb"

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
        if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT)
            name = symbol_name(table->binary, section, ELF64_R_SYM(relocation.r_info));
        else if (type == R_X86_64_IRELATIVE)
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
    if (!gelf_getehdr(table->binary->elf, &header) || header.e_machine != EM_X86_64 ||
        header.e_ident[EI_CLASS] != ELFCLASS64)
        return;
    VECTOR_FOREACH(section, &table->binary->sections)
        if (section->header.sh_type == SHT_RELA && (section->header.sh_flags & SHF_ALLOC))
            add_targets(plt, table, section, &budget);
}

/* Steps over these bytes if they come next. */
static bool accept_bytes(struct reader *code, const char *bytes)
{
    size_t size = strlen(bytes);

    if (reader_left(code) < size || memcmp(code->data + code->position, bytes, size) != 0)
        return false;
    code->position += size;
    return true;
}

/* sh_entsize is often 0. A short stub is a jump and padding; a long one has more, or starts otherwise. */
static size_t stub_size(struct reader code)
{
    accept_bytes(&code, BOUND_PREFIX);
    return accept_bytes(&code, JUMP_THROUGH_SLOT) && reader_bytes(&code, 4) &&
                   (accept_bytes(&code, "\x66\x90") || accept_bytes(&code, "\x90"))
               ? 8
               : 16;
}

/* The address of the slot of the stub at code's position, or 0. */
static uint64_t decode_stub(struct elf_file *file, struct reader code, uint64_t section_address)
{
    accept_bytes(&code, ENDBR64);
    if (accept_bytes(&code, PUSH_NUMBER)) {
        /* With indirect branch tracking, the half that binds lazily has only its relocation's number. */
        struct reader relocations = elf_file_read_named(file, ".rela.plt");

        reader_seek(&relocations, reader_u32(&code) * sizeof(Elf64_Rela));
        return reader_u64(&relocations);
    }
    if (accept_bytes(&code, LOAD_R11))
        reader_u32(&code);
    accept_bytes(&code, BOUND_PREFIX);
    if (!accept_bytes(&code, JUMP_THROUGH_SLOT))
        return 0;

    int32_t distance = (int32_t)reader_u32(&code);
    return section_address + code.position + (uint64_t)distance;
}

bool plt_find(struct plt *plt, const struct symbol_table *table, uint64_t address,
              struct function_symbol *ret)
{
    struct elf_section *section = elf_file_code_section(table->binary, address);

    if (!section || !(text_after(section->name, ".plt") || text_equal(section->name, ".iplt")))
        return false;
    if (!plt->loaded)
        load_targets(plt, table);

    struct reader code = elf_file_read(table->binary, section);
    uint64_t base = section->header.sh_addr, size = stub_size(code);
    uint64_t offset = (address - base) / size * size;
    reader_seek(&code, offset);
    *ret = (struct function_symbol){
        .name = hash_map_pointer(&plt->targets, decode_stub(table->binary, code, base)),
        .start = base + offset,
        .size = size,
    };
    return ret->name != NULL;
}

void plt_free(struct plt *plt)
{
    hash_map_free(&plt->targets);
}
