#include "binary/go_module.h"

#include <gelf.h>

#include "base/text.h"
#include "base/vector.h"

#define MAX_SECTIONS 256
#define MAX_SCANNED (512 * MIB)

/* In a file without section headers, whole segments stand in for sections of any name. */
#define SEGMENT "segment"
#define GO_NOTE "\4\0\0\0Go\0\0" /* its type and name */

/* 64-bit words of moduledata. */
enum {
    MODULE_TEXT = 22,
    MODULE_FIRST_DATA_CANDIDATE = 38,
    MODULE_WORDS = 48,
};

struct section {
    const char *name; /* or SEGMENT */
    GElf_Shdr header;
    struct reader contents;
};

typedef VECTOR(struct section) section_list;

static void section_list_free(section_list *sections)
{
    vector_free(sections);
}

static bool list_segments(Elf *elf, struct reader image, section_list *sections)
{
    GElf_Phdr segment;
    bool go = false;

    for (int i = 0; i < MAX_SECTIONS && gelf_getphdr(elf, i, &segment); i++) {
        struct reader file = image;

        reader_seek(&file, segment.p_offset);
        struct reader contents = reader_slice(&file, MIN(segment.p_filesz, MAX_SCANNED));
        if (segment.p_type == PT_LOAD)
            vector_push(sections, (struct section){SEGMENT, {.sh_addr = segment.p_vaddr}, contents});
        else if (segment.p_type == PT_NOTE && contents.size > 0)
            go |= memmem(contents.data, MIN(contents.size, 4 * KIB), GO_NOTE, sizeof(GO_NOTE) - 1) != NULL;
    }
    return go;
}

/* Lists the sections that are loaded from the file, and says whether Go's linker made any of them. */
static bool list_sections(Elf *elf, section_list *sections)
{
    size_t names = 0, size = 0;
    const char *image = elf_rawfile(elf, &size);
    bool go = false;

    if (!image || gelf_getclass(elf) != ELFCLASS64 || elf_getshdrstrndx(elf, &names) < 0)
        return false;
    if (!elf_getscn(elf, 1))
        return list_segments(elf, reader_of(image, size), sections);
    for (size_t i = 1; i < MAX_SECTIONS; i++) {
        struct reader file = reader_of(image, size);
        struct section section;

        if (!gelf_getshdr(elf_getscn(elf, names), &section.header))
            return false;

        /* Not elf_strptr(), which would decompress a hostile table of names. */
        struct reader name = file;
        reader_seek(&name, section.header.sh_offset);
        if (!gelf_getshdr(elf_getscn(elf, i), &section.header))
            break;
        if (!(section.header.sh_flags & SHF_ALLOC) || section.header.sh_type == SHT_NOBITS)
            continue;
        reader_bytes(&name, section.header.sh_name);
        section.name = reader_string(&name);
        reader_seek(&file, section.header.sh_offset);
        section.contents = reader_slice(&file, MIN(section.header.sh_size, MAX_SCANNED));
        vector_push(sections, section);
        go |= text_ends_with(section.name, ".gopclntab") || text_after(section.name, ".go.") ||
              text_equal(section.name, ".note.go.buildid");
    }
    return go;
}

/* From address to the end of its section. */
static struct reader contents_at(const section_list *sections, uint64_t address)
{
    VECTOR_FOREACH(section, sections) {
        struct reader contents = section->contents;

        if (address - section->header.sh_addr < contents.size) {
            reader_seek(&contents, address - section->header.sh_addr);
            return reader_slice(&contents, reader_left(&contents));
        }
    }
    return (struct reader){0};
}

static bool read_header(struct reader table, struct go_module *module)
{
    uint64_t *header = module->header;

    module->table = reader_slice(&table, reader_left(&table));
    table = module->table;
    reader_copy(&table, header, sizeof(module->header));

    /* The magic number, two zeroes, the size of the shortest instruction and that of a pointer. */
    uint64_t signature = header[0] & ~(UINT64_C(7) << 48 | 1);
    if (signature != (UINT64_C(8) << 56 | GO_MAGIC_1_18) || header[GO_HEADER_NAMES] < sizeof(module->header))
        return false;
    for (size_t word = GO_HEADER_NAMES; word < GO_HEADER_FUNCTIONS; word++)
        if (header[word] > header[word + 1])
            return false;
    return header[GO_HEADER_FUNCTIONS] < table.size && header[GO_HEADER_FUNCTION_COUNT] > 0 &&
           header[GO_HEADER_FUNCTION_COUNT] < (table.size - header[GO_HEADER_FUNCTIONS]) / 8;
}

/* Returns the table's address, or 0. An external linker merges it into .data.rel.ro of a PIE. */
static uint64_t find_table(const section_list *sections, struct go_module *module)
{
    VECTOR_FOREACH(section, sections)
        if (text_ends_with(section->name, ".gopclntab") && read_header(section->contents, module))
            return section->header.sh_addr;

    size_t budget = MAX_SCANNED / 8;
    VECTOR_FOREACH(section, sections) {
        if (!text_equal(section->name, ".data.rel.ro") && !text_equal(section->name, SEGMENT))
            continue;
        for (struct reader scan = section->contents; reader_left(&scan) > 0 && budget > 0; budget--) {
            struct reader here = scan;

            if (((uint32_t)reader_u64(&scan) | 1) == GO_MAGIC_1_20 && read_header(here, module))
                return section->header.sh_addr + here.position;
        }
    }
    return 0;
}

/* The relocations of a position-independent program, whose pointers some linkers leave as zeroes. */
static struct reader find_relocations(const section_list *sections)
{
    VECTOR_FOREACH(section, sections)
        if (section->header.sh_type == SHT_RELA && !text_ends_with(section->name, ".plt"))
            return section->contents;
    return (struct reader){0};
}

/* Reads words as they would be after loading at address 0. */
static void read_words(const section_list *sections, uint64_t address, uint64_t *words, size_t count)
{
    struct reader contents = contents_at(sections, address);
    Elf64_Rela relocation;

    reader_copy(&contents, words, count * 8);
    for (struct reader scan = find_relocations(sections); reader_left(&scan) > 0;) {
        reader_copy(&scan, &relocation, sizeof(relocation));
        if (ELF64_R_SYM(relocation.r_info) == 0 && relocation.r_offset - address < count * 8)
            words[(relocation.r_offset - address) / 8] = (uint64_t)relocation.r_addend;
    }
}

/* moduledata begins with pointers to the table and to its names. Returns its address, or 0. */
static uint64_t find_module(const section_list *sections, uint64_t table, uint64_t names)
{
    Elf64_Rela relocation;

    for (struct reader scan = find_relocations(sections); reader_left(&scan) > 0;) {
        reader_copy(&scan, &relocation, sizeof(relocation));
        if ((uint64_t)relocation.r_addend == names) {
            uint64_t first;

            read_words(sections, relocation.r_offset - 8, &first, 1);
            return first == table ? relocation.r_offset - 8 : 0;
        }
    }
    VECTOR_FOREACH(section, sections) {
        uint64_t previous = 0;

        if (!text_equal(section->name, ".go.module") && !text_equal(section->name, ".noptrdata") &&
            !text_equal(section->name, SEGMENT))
            continue;
        for (struct reader scan = section->contents; reader_left(&scan) > 0;) {
            uint64_t word = reader_u64(&scan);

            if (previous == table && word == names)
                return section->header.sh_addr + scan.position - 16;
            previous = word;
        }
    }
    return 0;
}

bool go_module_find(Elf *elf, struct go_module *ret)
{
    CLEANUP(section_list_free) section_list sections = {0};
    uint64_t words[MODULE_WORDS];

    *ret = (struct go_module){0};

    uint64_t table = list_sections(elf, &sections) ? find_table(&sections, ret) : 0;
    if (table == 0)
        return false;

    uint64_t module = find_module(&sections, table, table + ret->header[GO_HEADER_NAMES]);
    ret->text = ret->header[GO_HEADER_TEXT]; /* 0 since Go 1.26 */
    if (module != 0) {
        read_words(&sections, module, words, MODULE_WORDS);
        ret->text = words[MODULE_TEXT];
        for (size_t i = 0; i < ARRAY_SIZE(ret->data_candidates); i++)
            ret->data_candidates[i] = contents_at(&sections, words[MODULE_FIRST_DATA_CANDIDATE + i]);
    }
    return ret->text != 0;
}
