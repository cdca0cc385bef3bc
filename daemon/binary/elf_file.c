#include "binary/elf_file.h"

#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/text.h"
#include "binary/elf_segments.h"

#define MAX_SECTIONS 65536
#define MAX_INFLATED_SIZE GIB
#define MAX_XZ_SIZE (256 * MIB)
#define COMPRESSION_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc 2.36 lacks */

static size_t page_size(void)
{
    return (size_t)getpagesize();
}

/* Sizes come from the file, so this may fail, and a page costs nothing until it is written. */
static uint8_t *padded_allocate(size_t size, int protection)
{
    void *block = mmap(NULL, size + page_size(), protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return block == MAP_FAILED ? NULL : block;
}

static void padded_free(uint8_t *block, size_t size)
{
    if (block)
        munmap(block, size + page_size());
}

/* libelf allocates for every section before it can be asked how many there are. */
static bool header_is_acceptable(struct reader image)
{
    Elf64_Ehdr header;
    bool wide;

    reader_copy(&image, &header, sizeof(header));
    if (image.failed || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    wide = header.e_ident[EI_CLASS] == ELFCLASS64;
    reader_seek(&image, wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff));
    uint64_t table = reader_unsigned(&image, wide ? 8 : 4);
    reader_seek(&image, table + (wide ? offsetof(Elf64_Shdr, sh_size) : offsetof(Elf32_Shdr, sh_size)));
    return table == 0 ||
           (table % (wide ? 8 : 4) == 0 && reader_unsigned(&image, wide ? 8 : 4) <= MAX_SECTIONS);
}

bool elf_file_is_acceptable(int fd)
{
    struct stat status;
    void *image = fstat(fd, &status) < 0 ? MAP_FAILED
                                         : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

    if (image == MAP_FAILED)
        return false;

    bool acceptable = header_is_acceptable(reader_of(image, (size_t)status.st_size));
    munmap(image, (size_t)status.st_size);
    return acceptable;
}

static void read_sections(struct elf_file *file)
{
    size_t count = 0, names_index = 0;

    if (elf_getshdrnum(file->elf, &count) < 0 || elf_getshdrstrndx(file->elf, &names_index) < 0)
        return;
    for (size_t i = 0; i < count; i++) {
        struct elf_section section = {.name = ""};

        if (!gelf_getshdr(elf_getscn(file->elf, i), &section.header))
            break;
        vector_push(&file->sections, section);
    }
    if (names_index >= file->sections.count)
        return;

    struct reader names = elf_file_read(file, &file->sections.items[names_index]);
    VECTOR_FOREACH(section, &file->sections)
        if (section->header.sh_name < names.size)
            section->name = (const char *)names.data + section->header.sh_name;
}

static void index_code(struct elf_file *file)
{
    for (size_t i = 0; i < file->sections.count; i++) {
        const GElf_Shdr *header = &file->sections.items[i].header;

        if (header->sh_flags & SHF_EXECINSTR)
            range_index_add(&file->code, header->sh_addr, header->sh_size, i);
    }
    range_index_sort(&file->code);
}

static void find_build_id(struct elf_file *file, struct reader notes)
{
    for (int i = 0; i < 64 && reader_left(&notes) > 0; i++) {
        uint32_t name_size = reader_u32(&notes), size = reader_u32(&notes), type = reader_u32(&notes);
        const char *name = reader_bytes(&notes, ((uint64_t)name_size + 3) & ~UINT64_C(3));
        struct reader contents = reader_slice(&notes, size);

        if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(name, "GNU", 4) == 0 &&
            size >= 2 && size <= ELF_LONGEST_BUILD_ID)
            file->build_id = contents;
        reader_bytes(&notes, -size & 3);
    }
}

/* Takes image. */
static struct elf_file *open_image(uint8_t *image, size_t size)
{
    CLEANUP(elf_file_closep) struct elf_file *file = NEW(struct elf_file);

    file->image = image;
    file->size = size;
    if (!header_is_acceptable(reader_of(image, size)))
        return NULL;
    elf_version(EV_CURRENT);
    file->elf = elf_memory((char *)image, size);
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF)
        return NULL;
    read_sections(file);
    if (file->sections.count <= 1)
        elf_segments_make_sections(file);
    index_code(file);
    VECTOR_FOREACH(section, &file->sections)
        if (section->header.sh_type == SHT_NOTE && file->build_id.size == 0)
            find_build_id(file, elf_file_read(file, section));
    file->memory += 4 * KIB + file->sections.count * 384; /* with libelf's share */
    return TAKE(file);
}

struct elf_file *elf_file_open(int fd)
{
    struct stat status;

    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size <= 0)
        return NULL;

    size_t size = (size_t)status.st_size;
    uint8_t *image = padded_allocate(size, PROT_READ);
    if (!image)
        return NULL;
    if (mmap(image, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED) {
        padded_free(image, size);
        return NULL;
    }
    return open_image(image, size);
}

struct elf_file *elf_file_open_xz(struct reader compressed)
{
    uint8_t *image = compressed.size > 0 ? padded_allocate(MAX_XZ_SIZE, PROT_READ | PROT_WRITE) : NULL;
    uint64_t memory_limit = MAX_XZ_SIZE;
    size_t consumed = 0, size = 0;

    if (!image)
        return NULL;
    if (lzma_stream_buffer_decode(&memory_limit, 0, NULL, compressed.data, &consumed, compressed.size, image,
                                  &size, MAX_XZ_SIZE) != LZMA_OK ||
        mremap(image, MAX_XZ_SIZE + page_size(), size + page_size(), 0) == MAP_FAILED) {
        padded_free(image, MAX_XZ_SIZE);
        return NULL;
    }

    struct elf_file *file = open_image(image, size);
    if (file) {
        file->anonymous = true;
        file->memory += size;
    }
    return file;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    VECTOR_FOREACH(section, &file->sections)
        padded_free(section->inflated, section->inflated_size);
    vector_free(&file->sections);
    vector_free(&file->code);
    elf_end(file->elf);
    padded_free(file->image, file->size);
    free(file);
}

struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
    VECTOR_FOREACH(section, &file->sections) {
        bool named = text_equal(section->name, name) ||
                     (text_after(section->name, ".zdebug") && text_equal(section->name + 2, name + 1));

        if (named && section->header.sh_type != SHT_NOBITS && section->header.sh_size > 0)
            return section;
    }
    return NULL;
}

struct elf_section *elf_file_code_section(const struct elf_file *file, uint64_t address)
{
    const struct range *range = range_index_find(&file->code, address);

    return range ? &file->sections.items[range->value] : NULL;
}

static bool decompress(uint32_t method, struct reader input, uint8_t *output, size_t size)
{
    if (method == COMPRESSION_ZSTD)
        return ZSTD_decompress(output, size, input.data, input.size) == size;
    if (method != ELFCOMPRESS_ZLIB)
        return false;

    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    bool done = state && libdeflate_zlib_decompress(state, input.data, input.size, output, size, NULL) ==
                             LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(state);
    return done;
}

/* libelf would do this with zlib, at less than half the speed, and not at all for zstd. */
static bool inflate_section(struct elf_file *file, struct elf_section *section, struct reader stored)
{
    uint32_t method = reader_u32(&stored);
    uint64_t size;

    if (section->header.sh_flags & SHF_COMPRESSED) {
        size_t word = gelf_getclass(file->elf) == ELFCLASS64 ? 8 : 4;

        reader_seek(&stored, word);
        size = reader_unsigned(&stored, word);
        reader_bytes(&stored, word);
    } else {
        method = ELFCOMPRESS_ZLIB;
        size = reader_big_endian(&stored, 8);
    }
    if (stored.failed || size > MAX_INFLATED_SIZE || file->memory + size > 2 * MAX_INFLATED_SIZE)
        return false;

    uint8_t *output = padded_allocate(size, PROT_READ | PROT_WRITE);
    if (!output || !decompress(method, reader_slice(&stored, reader_left(&stored)), output, size)) {
        padded_free(output, size);
        return false;
    }
    section->inflated = output;
    section->inflated_size = size;
    file->memory += size;
    elf_file_release(file, stored);
    return true;
}

struct reader elf_file_read(struct elf_file *file, struct elf_section *section)
{
    struct reader image = reader_of(file->image, file->size);

    if (!section || section->header.sh_type == SHT_NOBITS)
        return (struct reader){0};
    reader_seek(&image, section->header.sh_offset);

    struct reader stored = reader_slice(&image, section->header.sh_size);
    bool compressed = (section->header.sh_flags & SHF_COMPRESSED) || text_after(section->name, ".zdebug");
    if (image.failed || (compressed && !section->inflated && !inflate_section(file, section, stored))) {
        file->damaged = true;
        section->header.sh_type = SHT_NOBITS; /* so that it is not tried again */
        return (struct reader){0};
    }
    return compressed ? reader_of(section->inflated, section->inflated_size) : stored;
}

struct reader elf_file_read_named(struct elf_file *file, const char *name)
{
    return elf_file_read(file, elf_file_section(file, name));
}

void elf_file_release(const struct elf_file *file, struct reader bytes)
{
    size_t offset = (uintptr_t)bytes.data - (uintptr_t)file->image;
    size_t slack = offset % page_size();

    if (!file->anonymous && offset < file->size)
        madvise(file->image + offset - slack, bytes.size + slack, MADV_DONTNEED);
}

bool elf_file_has_build_id(const struct elf_file *file, struct reader build_id)
{
    return build_id.size > 0 && build_id.size == file->build_id.size &&
           memcmp(build_id.data, file->build_id.data, build_id.size) == 0;
}
