#include "cfi/cfi_table.h"

#include <dwarf.h>
#include <errno.h>

#include "base/vector.h"

/* A CIE is read again for each of its functions, so that must take no longer than for a real one. */
#define MAX_AUGMENTATION_LETTERS 16

struct indexed_entry {
    uint64_t start;
    size_t offset;
};

struct cfi_table {
    struct section_bytes frames;
    bool is_debug_frame;

    /* The linker's sorted pairs of (function, entry), as 32-bit offsets from header_address; or else ours. */
    struct reader pairs;
    uint64_t header_address;
    VECTOR(struct indexed_entry) index;
};

/* The encoding, with the size of an absolute pointer spelled out. */
static uint8_t sized(uint8_t encoding, const struct section_bytes *section)
{
    return (encoding & 0x0f) == DW_EH_PE_absptr && section->is_32_bit ? encoding | DW_EH_PE_udata4 : encoding;
}

/* base is the address of the reader's first byte. */
static uint64_t read_pointer(struct reader *reader, uint8_t encoding, uint64_t base)
{
    uint64_t origin = (encoding & 0x70) == DW_EH_PE_pcrel ? base + reader->position : 0;

    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return origin + reader_u64(reader);
    case DW_EH_PE_uleb128:
        return origin + reader_varint(reader);
    case DW_EH_PE_udata2:
        return origin + reader_u16(reader);
    case DW_EH_PE_udata4:
        return origin + reader_u32(reader);
    case DW_EH_PE_sleb128:
        return origin + (uint64_t)reader_signed_varint(reader);
    case DW_EH_PE_sdata2:
        return origin + (uint64_t)(int16_t)reader_u16(reader);
    case DW_EH_PE_sdata4:
        return origin + (uint64_t)(int32_t)reader_u32(reader);
    default:
        reader_fail(reader);
        return 0;
    }
}

uint64_t cfi_entry_read_address(const struct cfi_entry *entry, struct reader *instructions)
{
    return read_pointer(instructions, entry->pointer_encoding, entry->section_address);
}

/* What a CIE and an FDE both begin with. */
struct item {
    struct reader body; /* ends with the item; positions are offsets in the section */
    bool is_common;
    uint64_t common_offset; /* of an FDE's CIE */
};

static bool read_item(const struct cfi_table *table, uint64_t offset, struct item *ret)
{
    struct reader reader = table->frames.bytes;

    reader_seek(&reader, offset);
    uint64_t length = reader_u32(&reader);
    bool wide = length == UINT32_MAX;
    if (wide)
        length = reader_u64(&reader);
    if (length == 0 || length > reader_left(&reader))
        return false;
    reader.size = reader.position + length;

    size_t id_offset = reader.position;
    uint64_t id = reader_unsigned(&reader, wide && table->is_debug_frame ? 8 : 4);
    ret->is_common = table->is_debug_frame ? id == (wide ? UINT64_MAX : UINT32_MAX) : id == 0;
    ret->common_offset = table->is_debug_frame ? id : id_offset - id;
    ret->body = reader;
    return !reader.failed;
}

struct augmentation {
    bool has_data;
    uint8_t pointer_encoding;
};

static void read_augmentation(const struct cfi_table *table, struct reader *reader, const char *letters,
                              struct cfi_entry *entry, struct augmentation *ret)
{
    *ret = (struct augmentation){.has_data = letters[0] == 'z', .pointer_encoding = DW_EH_PE_absptr};
    entry->signal_frame = false;
    if (!ret->has_data) {
        if (letters[0])
            reader_fail(reader);
        return;
    }

    struct reader data = reader_slice(reader, reader_varint(reader));
    for (const char *letter = letters + 1; *letter && !data.failed; letter++) {
        if (*letter == 'R')
            ret->pointer_encoding = reader_u8(&data);
        else if (*letter == 'P')
            read_pointer(&data, sized(reader_u8(&data), &table->frames), 0);
        else if (*letter == 'L')
            reader_u8(&data);
        else if (*letter == 'S')
            entry->signal_frame = true;
    }
}

static const char *read_letters(struct reader *reader)
{
    struct reader head = *reader;

    head.size = MIN(head.size, head.position + MAX_AUGMENTATION_LETTERS + 1);
    reader_string(&head);
    if (head.failed)
        reader_fail(reader);
    return reader_string(reader);
}

static bool read_common(const struct cfi_table *table, uint64_t offset, struct cfi_entry *entry,
                        struct augmentation *augmentation)
{
    struct item item;

    if (!read_item(table, offset, &item) || !item.is_common)
        return false;

    struct reader *reader = &item.body;
    uint8_t version = reader_u8(reader);
    const char *letters = read_letters(reader);
    if (version >= 4)
        reader_u16(reader); /* the sizes of an address and of a segment */
    entry->code_alignment = reader_varint(reader);
    entry->data_alignment = reader_signed_varint(reader);
    entry->return_register = version == 1 ? reader_u8(reader) : reader_varint(reader);
    read_augmentation(table, reader, letters, entry, augmentation);
    entry->initial_instructions = *reader;
    return !reader->failed;
}

static bool read_entry(const struct cfi_table *table, struct item item, struct cfi_entry *ret)
{
    struct augmentation augmentation;

    if (item.is_common || !read_common(table, item.common_offset, ret, &augmentation))
        return false;
    ret->section_address = table->frames.address;
    ret->pointer_encoding = sized(augmentation.pointer_encoding, &table->frames);
    ret->start = cfi_entry_read_address(ret, &item.body);
    ret->size = read_pointer(&item.body, ret->pointer_encoding & 0x0f, 0);
    if (augmentation.has_data)
        reader_bytes(&item.body, reader_varint(&item.body));
    ret->instructions = item.body;
    return !item.body.failed;
}

static int compare_entries(const void *a, const void *b)
{
    return COMPARE(((const struct indexed_entry *)a)->start, ((const struct indexed_entry *)b)->start);
}

static void build_index(struct cfi_table *table)
{
    struct cfi_entry entry;
    struct item item;

    for (size_t offset = 0; read_item(table, offset, &item); offset = item.body.size)
        if (read_entry(table, item, &entry) && entry.size > 0 && entry.start > 0)
            vector_push(&table->index, (struct indexed_entry){entry.start, offset});
    vector_sort(&table->index, compare_entries);
}

/* Leaves the reader at the count of pairs. */
static uint64_t read_header(struct section_bytes *header, uint8_t *count_encoding, uint8_t *pair_encoding)
{
    uint8_t version = reader_u8(&header->bytes), frames_encoding = reader_u8(&header->bytes);

    *count_encoding = reader_u8(&header->bytes);
    *pair_encoding = reader_u8(&header->bytes);
    if (version != 1)
        reader_fail(&header->bytes);

    uint64_t address = read_pointer(&header->bytes, frames_encoding, header->address);
    return header->bytes.failed ? 0 : address;
}

uint64_t cfi_header_frames_address(struct section_bytes header)
{
    uint8_t count_encoding, pair_encoding;

    return read_header(&header, &count_encoding, &pair_encoding);
}

static struct cfi_table table_of_header(struct section_bytes frames, struct section_bytes header)
{
    struct cfi_table table = {.frames = frames, .header_address = header.address};
    uint8_t count_encoding, pair_encoding;

    read_header(&header, &count_encoding, &pair_encoding);

    uint64_t count = read_pointer(&header.bytes, count_encoding, header.address);
    if (pair_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) && count <= reader_left(&header.bytes) / 8)
        table.pairs = reader_slice(&header.bytes, count * 8);
    return table;
}

struct cfi_table *cfi_table_of_eh_frame(struct section_bytes frames, struct section_bytes header)
{
    struct cfi_table *table = NEW(struct cfi_table);

    *table = table_of_header(frames, header);
    if (table->pairs.size == 0)
        build_index(table);
    return table;
}

struct cfi_table *cfi_table_of_debug_frame(struct section_bytes frames)
{
    struct cfi_table *table = NEW(struct cfi_table);

    table->frames = frames;
    table->is_debug_frame = true;
    build_index(table);
    return table;
}

void cfi_table_destroy(struct cfi_table *table)
{
    if (!table)
        return;
    vector_free(&table->index);
    free(table);
}

static struct indexed_entry entry_at(const struct cfi_table *table, size_t position)
{
    struct reader pairs = table->pairs;

    if (pairs.size == 0)
        return table->index.items[position];
    reader_seek(&pairs, position * 8);

    uint64_t start = table->header_address + (uint64_t)(int32_t)reader_u32(&pairs);
    uint64_t entry = table->header_address + (uint64_t)(int32_t)reader_u32(&pairs);
    return (struct indexed_entry){start, entry - table->frames.address};
}

/* Its CIE begins by putting the return address at the very address that some register holds. */
static bool is_from_ghc(const struct cfi_entry *entry)
{
    struct reader code = entry->initial_instructions;

    return reader_u8(&code) == DW_CFA_def_cfa && reader_bytes(&code, 1) && reader_u8(&code) == 0 &&
           reader_u8(&code) == (DW_CFA_offset | entry->return_register) && reader_u8(&code) == 0 &&
           !code.failed;
}

/* GHC 9.0 gives a function the size of its first block. It reaches the next function of its module. */
static void mend_size(const struct cfi_table *table, size_t next, const struct item *item,
                      struct cfi_entry *entry)
{
    struct item other;

    if (next < table->index.count && is_from_ghc(entry) &&
        read_item(table, table->index.items[next].offset, &other) &&
        other.common_offset == item->common_offset)
        entry->size = table->index.items[next].start - entry->start;
}

int cfi_table_find(const struct cfi_table *table, uint64_t address, struct cfi_entry *ret)
{
    size_t low = 0, high = table->pairs.size > 0 ? table->pairs.size / 8 : table->index.count;
    struct item item;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (entry_at(table, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return -ENOENT;

    struct indexed_entry found = entry_at(table, low - 1);
    if (!read_item(table, found.offset, &item) || !read_entry(table, item, ret) || ret->start != found.start)
        return -EBADMSG;
    mend_size(table, low, &item, ret);
    return address - ret->start < ret->size ? 0 : -ENOENT;
}

int cfi_header_find(struct section_bytes frames, struct section_bytes header, uint64_t address,
                    struct cfi_entry *ret)
{
    struct cfi_table table = table_of_header(frames, header);

    return table.pairs.size > 0 ? cfi_table_find(&table, address, ret) : -ENOENT;
}
