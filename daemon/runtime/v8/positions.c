#include "runtime/v8/positions.h"

#include "bpf/v8.h"

/* Bytecodes 0 and 1 are prefixes, which make the operands of the next twice and four times as wide. V8 has a
 * table of sizes for each width. */
#define WIDTHS 3

static struct source_position unpack(uint64_t bits)
{
    return (struct source_position){bits >> 1 & 0x3fffffff, bits >> 31 & 0xffff};
}

static int64_t read_zigzag(struct reader *bytes)
{
    uint64_t value = reader_varint(bytes);

    return (int64_t)(value >> 1 ^ -(value & 1));
}

/* Each entry is two differences from the one before. The sign or the low bits of the first hold flags.
 * Offsets begin at -1, which stands for the entry to the function. */
void position_table_decode(position_table *table, struct reader bytes, unsigned offset_shift)
{
    uint64_t offset = 0, bits = 0;

    while (reader_left(&bytes) > 0) {
        int64_t step = offset_shift ? (int64_t)(reader_varint(&bytes) >> offset_shift) : read_zigzag(&bytes);

        offset += (uint64_t)(step < 0 ? ~step : step);
        bits += (uint64_t)read_zigzag(&bytes);
        vector_push(table, (struct position_entry){(uint32_t)(MAX(offset, 1) - 1), unpack(bits)});
    }
    if (bytes.failed || offset > UINT32_MAX)
        vector_free(table);
}

static void skip_bytecode(struct reader *bytecodes, struct reader sizes)
{
    size_t kinds = sizes.size / WIDTHS, kind = reader_u8(bytecodes), width = 0;

    if (kind + 1 < WIDTHS) {
        width = kind + 1;
        kind = reader_u8(bytecodes);
    }
    reader_seek(&sizes, kind < kinds ? width * kinds + kind : SIZE_MAX);
    reader_bytes(bytecodes, reader_u8(&sizes) - UINT64_C(1));
}

void position_table_to_baseline(position_table *table, struct reader bytecodes, struct reader code_sizes,
                                struct reader bytecode_sizes)
{
    uint64_t offset = reader_varint(&code_sizes); /* the prologue comes first */
    size_t done = 0;

    while (reader_left(&bytecodes) > 0) {
        skip_bytecode(&bytecodes, bytecode_sizes);
        for (; done < table->count && table->items[done].offset < bytecodes.position; done++)
            table->items[done].offset = (uint32_t)offset;
        offset += reader_varint(&code_sizes);
    }
    if (bytecodes.failed || code_sizes.failed || reader_left(&code_sizes) > 0 || done < table->count)
        vector_free(table);
}

struct source_position position_table_find(const position_table *table, uint32_t offset)
{
    size_t count = VECTOR_PARTITION(table, entry, entry->offset <= offset);

    return count > 0 ? table->items[count - 1].position : (struct source_position){0};
}

struct source_position position_of_inlined_call(struct reader places, uint32_t inlining)
{
    reader_seek(&places, (inlining - UINT64_C(1)) * V8_PLACE_SIZE);
    return unpack(reader_u64(&places));
}

uint32_t literal_of_inlined_call(struct reader places, uint32_t inlining)
{
    reader_seek(&places, (inlining - UINT64_C(1)) * V8_PLACE_SIZE + sizeof(uint64_t));
    return reader_u32(&places);
}
