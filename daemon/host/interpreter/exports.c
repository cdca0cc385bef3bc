#include "host/interpreter/exports.h"

#include <string.h>
#include <unistd.h>

#define MAX_DYNAMIC_ENTRIES 256
#define MAX_CHAIN_LENGTH 64
#define MAX_SYMBOL_NAME 64
#define MAX_SEARCHED (32 * MIB)
#define SEARCH_PIECE (32 * KIB)

static bool read_at(int fd, uint64_t offset, void *ret, size_t size)
{
    bool whole = offset <= INT64_MAX && pread(fd, ret, size, (off_t)offset) == (ssize_t)size;

    if (!whole)
        memset(ret, 0, size);
    return whole;
}

bool exports_read(const struct exports *exports, uint64_t address, void *ret, size_t size)
{
    uint64_t offset = UINT64_MAX;

    for (const Elf64_Phdr *segment = exports->segments; segment < exports->segments + exports->count;
         segment++)
        if (address > 0 && address - segment->p_vaddr < segment->p_filesz)
            offset = segment->p_offset + (address - segment->p_vaddr);
    return read_at(exports->fd, offset, ret, size);
}

static void read_dynamic(struct exports *exports, const Elf64_Phdr *segment)
{
    Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
    size_t count = MIN(segment->p_filesz / sizeof(Elf64_Dyn), MAX_DYNAMIC_ENTRIES);

    read_at(exports->fd, segment->p_offset, entries, count * sizeof(Elf64_Dyn));
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++)
        if (entries[i].d_tag == DT_GNU_HASH)
            exports->hash_table = entries[i].d_un.d_ptr;
        else if (entries[i].d_tag == DT_SYMTAB)
            exports->symbols = entries[i].d_un.d_ptr;
        else if (entries[i].d_tag == DT_STRTAB)
            exports->names = entries[i].d_un.d_ptr;
}

bool exports_open(int fd, struct exports *ret)
{
    Elf64_Phdr segments[EXPORTS_MAX_SEGMENTS];
    Elf64_Ehdr header;

    if (!read_at(fd, 0, &header, sizeof(header)) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;

    size_t count = MIN(header.e_phnum, EXPORTS_MAX_SEGMENTS);
    *ret = (struct exports){.fd = fd, .machine = header.e_machine};
    read_at(fd, header.e_phoff, segments, count * sizeof(Elf64_Phdr));
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_DYNAMIC)
            read_dynamic(ret, &segments[i]);
        if (segments[i].p_type == PT_LOAD)
            ret->segments[ret->count++] = segments[i];
        if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_X)
            ret->code_shift = segments[i].p_vaddr - segments[i].p_offset;
    }
    return ret->hash_table && ret->symbols && ret->names;
}

static uint32_t read_u32(const struct exports *exports, uint64_t address)
{
    uint32_t value;

    exports_read(exports, address, &value, sizeof(value));
    return value;
}

static uint64_t address_if_named(const struct exports *exports, uint64_t index, const char *name)
{
    size_t size = MIN(strlen(name) + 1, MAX_SYMBOL_NAME);
    char its_name[MAX_SYMBOL_NAME];
    Elf64_Sym symbol;

    exports_read(exports, exports->symbols + index * sizeof(symbol), &symbol, sizeof(symbol));
    exports_read(exports, exports->names + symbol.st_name, its_name, size);
    return symbol.st_shndx != SHN_UNDEF && memcmp(its_name, name, size) == 0 ? symbol.st_value : 0;
}

/* After the head come a Bloom filter, the first symbol of each bucket, and the hash of each symbol. The
 * lowest bit of a hash marks the last of a bucket. */
uint64_t exports_find(const struct exports *exports, const char *name)
{
    struct {
        uint32_t buckets, first_hashed, filter_words, filter_shift;
    } head;
    uint32_t hash = 5381;

    for (const char *next = name; *next; next++)
        hash = hash * 33 + (uint8_t)*next;
    if (!exports_read(exports, exports->hash_table, &head, sizeof(head)) || head.buckets == 0)
        return 0;

    uint64_t buckets = exports->hash_table + sizeof(head) + head.filter_words * sizeof(uint64_t);
    uint64_t hashes = buckets + head.buckets * sizeof(uint32_t);
    uint64_t first = read_u32(exports, buckets + hash % head.buckets * sizeof(uint32_t));

    for (uint64_t index = first; first >= head.first_hashed && index < first + MAX_CHAIN_LENGTH; index++) {
        uint32_t its_hash = read_u32(exports, hashes + (index - head.first_hashed) * sizeof(uint32_t));
        uint64_t address = (its_hash | 1) == (hash | 1) ? address_if_named(exports, index, name) : 0;

        if (address || its_hash & 1)
            return address;
    }
    return 0;
}

/* The offset just after prefix, or 0. */
static uint64_t search_segment(int fd, const Elf64_Phdr *segment, const char *prefix, size_t *budget)
{
    size_t length = strlen(prefix);
    char piece[SEARCH_PIECE];

    for (uint64_t done = 0; *budget > 0 && done < segment->p_filesz; done += sizeof(piece) - length) {
        size_t size = MIN(segment->p_filesz - done, sizeof(piece));

        *budget -= MIN(*budget, size);
        if (!read_at(fd, segment->p_offset + done, piece, size))
            break;

        const char *found = memmem(piece, size, prefix, length);
        if (found)
            return segment->p_offset + done + (uint64_t)(found - piece) + length;
    }
    return 0;
}

void exports_search(const struct exports *exports, const char *prefix, char *ret, size_t size)
{
    static const uint32_t kinds[] = {PF_R, PF_R | PF_X}; /* older linkers put constants among the code */
    size_t budget = MAX_SEARCHED;
    uint64_t offset = 0;

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        for (const Elf64_Phdr *segment = exports->segments; segment < exports->segments + exports->count;
             segment++)
            if (!offset && segment->p_flags == kinds[i])
                offset = search_segment(exports->fd, segment, prefix, &budget);
    read_at(exports->fd, offset ?: UINT64_MAX, ret, size);
    ret[size - 1] = '\0';
}
