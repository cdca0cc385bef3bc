#include "binary/image.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <gelf.h>

#include "base/hash.h"
#include "base/text.h"
#include "binary/elf_file.h"
#include "binary/go_table.h"

#define MAX_SEGMENTS 256
#define MAX_CODE_SECTIONS 64
#define MAX_DEBUG_FRAME_SIZE (32 * MIB)

/* Of a larger file without a build ID, this much is hashed, in pieces spread evenly through it. */
#define HASHED_SIZE (8 * MIB)
#define HASHED_PIECE (64 * KIB)

struct reader image_bytes_at(const struct image *image, uint64_t address)
{
    VECTOR_FOREACH(segment, &image->segments)
        if (address - segment->address < segment->size) {
            struct reader file = image->file;

            reader_seek(&file, segment->offset);
            struct reader bytes = reader_slice(&file, MIN(segment->size, reader_left(&file)));
            reader_seek(&bytes, address - segment->address);
            return bytes;
        }
    return (struct reader){0};
}

static struct section_bytes loaded_section(const struct image *image, uint64_t address, uint64_t size)
{
    struct reader bytes = address ? image_bytes_at(image, address) : (struct reader){0};

    return (struct section_bytes){reader_slice(&bytes, MIN(size, reader_left(&bytes))), address,
                                  gelf_getclass(image->elf) == ELFCLASS32};
}

/* Returns the address of .eh_frame_hdr, or 0. */
static uint64_t read_segments(struct image *image)
{
    uint64_t frame_header = 0;
    size_t count = 0;
    GElf_Phdr header;

    (void)elf_getphdrnum(image->elf, &count);
    for (int i = 0; i < (int)MIN(count, MAX_SEGMENTS) && gelf_getphdr(image->elf, i, &header); i++) {
        if (header.p_type == PT_LOAD)
            vector_push(&image->segments, (struct image_segment){header.p_offset, header.p_vaddr,
                                                                 header.p_filesz, header.p_flags & PF_X});
        else if (header.p_type == PT_GNU_EH_FRAME)
            frame_header = header.p_vaddr;
    }
    return frame_header;
}

static void read_sections(struct image *image, struct section_bytes *eh_frame, Elf_Scn **debug_frame)
{
    size_t names;
    GElf_Shdr header;

    /* No linker compresses the names, and elf_strptr() would inflate them to any size. */
    if (elf_getshdrstrndx(image->elf, &names) < 0 || !gelf_getshdr(elf_getscn(image->elf, names), &header) ||
        header.sh_flags & SHF_COMPRESSED)
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(image->elf, names, header.sh_name) : NULL;

        if (!name || header.sh_type == SHT_NOBITS)
            continue;
        if (header.sh_flags & SHF_EXECINSTR && image->code_sections.count < MAX_CODE_SECTIONS)
            vector_push(&image->code_sections, (struct image_section){name, header.sh_addr, header.sh_size});
        else if (text_equal(name, ".eh_frame"))
            *eh_frame = loaded_section(image, header.sh_addr, header.sh_size);
        else if (text_equal(name, ".debug_frame") && header.sh_size <= MAX_DEBUG_FRAME_SIZE)
            *debug_frame = section;
    }
}

static struct cfi_table *load_debug_frame(const struct image *image, Elf_Scn *section)
{
    GElf_Chdr compression;

    if (gelf_getchdr(section, &compression) &&
        (compression.ch_size > MAX_DEBUG_FRAME_SIZE || elf_compress(section, 0, 0) < 0))
        return NULL;

    const Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !data->d_buf)
        return NULL;
    return cfi_table_of_debug_frame((struct section_bytes){reader_of(data->d_buf, data->d_size), 0,
                                                           gelf_getclass(image->elf) == ELFCLASS32});
}

static uint64_t hash_contents(struct reader file)
{
    size_t stride = MAX(file.size / (HASHED_SIZE / HASHED_PIECE), HASHED_PIECE);
    uint64_t hash = file.size;

    for (size_t offset = 0; offset < file.size; offset += stride)
        hash = hash_bytes(file.data + offset, MIN(HASHED_PIECE, file.size - offset), hash);
    return hash;
}

static void identify(struct image *image)
{
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(image->elf, &id);

    if (size > 0)
        format_hex(image->build_id, id, MIN((size_t)size, LONGEST_BUILD_ID));
    image->fingerprint = size > 0 ? image->file.size : hash_contents(image->file);
}

struct image *image_open(int fd)
{
    if (!elf_file_is_acceptable(fd))
        return NULL;

    struct image *image = NEW(struct image);
    struct section_bytes frames = {0};
    Elf_Scn *debug_frame = NULL;
    GElf_Ehdr header;

    elf_version(EV_CURRENT);
    image->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    image->file.data = (const uint8_t *)elf_rawfile(image->elf, &image->file.size);
    bool is_elf = image->file.data && gelf_getehdr(image->elf, &header);

    uint64_t frame_header_address = is_elf ? read_segments(image) : 0;
    if (!is_elf || image->segments.count == 0) {
        image_close(image);
        return NULL;
    }
    image->entry_point = header.e_entry;
    identify(image);
    read_sections(image, &frames, &debug_frame);
    image->arch = arch_of_elf(header.e_machine);
    if (!image->arch)
        return image;

    struct section_bytes frame_header = loaded_section(image, frame_header_address, UINT64_MAX);
    if (frames.bytes.size == 0) /* the section headers were stripped too */
        frames = loaded_section(image, cfi_header_frames_address(frame_header), UINT64_MAX);
    image->eh_frame = cfi_table_of_eh_frame(frames, frame_header);
    image->go = go_table_open(image->elf);
    image->debug_frame = debug_frame && !image->go ? load_debug_frame(image, debug_frame) : NULL;
    return image;
}

void image_close(struct image *image)
{
    if (!image)
        return;
    cfi_table_destroy(image->eh_frame);
    cfi_table_destroy(image->debug_frame);
    go_table_close(image->go);
    vector_free(&image->segments);
    vector_free(&image->code_sections);
    elf_end(image->elf);
    free(image);
}

int image_find_cfi(const struct image *image, uint64_t address, struct cfi_entry *ret)
{
    int r = image->eh_frame ? cfi_table_find(image->eh_frame, address, ret) : -ENOENT;

    return r == -ENOENT && image->debug_frame ? cfi_table_find(image->debug_frame, address, ret) : r;
}

uint64_t image_function_start(const struct image *image, uint64_t address, uint64_t *size)
{
    struct cfi_entry entry;
    bool found = image_find_cfi(image, address, &entry) == 0;

    *size = found ? entry.size : 0;
    return found ? entry.start : address;
}
