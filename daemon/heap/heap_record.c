#include "heap/heap_record.h"

#include <errno.h>
#include <math.h>

#include "base/hash.h"
#include "base/reader.h"

/* A pid has 22 bits. Putting it above a sender's own number keeps each sender to its own blocks. */
#define BLOCK_NUMBER_BITS 42

static uint64_t read_block(const struct heap_parser *parser, struct reader *reader)
{
    return (uint64_t)parser->pid << BLOCK_NUMBER_BITS |
           reader_u64(reader) % (UINT64_C(1) << BLOCK_NUMBER_BITS);
}

static void read_name(struct reader *reader, char name[static HEAP_NAME_SIZE])
{
    reader_copy(reader, name, HEAP_NAME_SIZE);
    name[HEAP_NAME_SIZE - 1] = '\0';
}

static bool read_text(struct reader *reader, const char **ret)
{
    bool fits = reader_left(reader) <= HEAP_MAX_TEXT;

    *ret = reader_string(reader);
    return fits;
}

static bool parse_begin(struct heap_parser *parser, struct reader *reader, struct heap_record *ret)
{
    ret->type = HEAP_RECORD_BEGIN;
    parser->interval = reader_u64(reader);
    ret->begin.own_pid = (uint32_t)reader_u64(reader);
    read_name(reader, ret->begin.name);
    return read_text(reader, &ret->begin.command_line) && parser->interval >= 1 &&
           parser->interval <= HEAP_MAX_INTERVAL;
}

static bool parse_mapping(struct reader *reader, struct heap_record *ret)
{
    struct heap_mapping mapping;

    reader_copy(reader, &mapping, sizeof(mapping));
    ret->type = HEAP_RECORD_MAPPING;
    ret->mapping = (struct mmap_record){.start = mapping.start,
                                        .size = mapping.size,
                                        .offset = mapping.offset,
                                        .device = mapping.device,
                                        .inode = mapping.inode};
    return read_text(reader, &ret->mapping.path) && *ret->mapping.path &&
           mapping.size <= UINT64_MAX - mapping.start;
}

static bool parse_stack(struct heap_parser *parser, struct reader *reader, struct heap_record *ret)
{
    size_t depth = 0;

    ret->type = HEAP_RECORD_STACK;
    ret->stack.key = reader_u64(reader);
    ret->stack.cut = reader_u64(reader) != 0;
    while (reader_left(reader) > 0 && depth < HEAP_MAX_DEPTH)
        parser->addresses[depth++] = reader_u64(reader);

    /* A chain begins with an instruction's address, which here is the call of the allocator. */
    parser->addresses[0]--;
    ret->stack.chain = (struct call_chain){parser->addresses, depth};
    return true;
}

/* A block that is chosen with probability p stands for 1 / p like it. Rounding that at random keeps it
 * unbiased, and leaves weight / count the block's real size. Every daemon rounds one block the same way. */
static uint64_t estimate_count(uint64_t size, uint64_t interval, uint64_t block)
{
    if (interval == 1)
        return 1;

    double probability = -expm1(-(double)MAX(size, 1) / (double)interval);
    return (uint64_t)(1 / probability + (double)(hash_u64(hash_u64(block)) >> 32) * 0x1p-32);
}

static bool parse_allocation(const struct heap_parser *parser, struct reader *reader, struct heap_record *ret)
{
    ret->type = HEAP_RECORD_ALLOCATION;
    ret->allocation.block = read_block(parser, reader);
    uint64_t size = reader_u64(reader);
    ret->allocation.stack = reader_u64(reader);
    ret->allocation.tid = (uint32_t)reader_u64(reader);
    read_name(reader, ret->allocation.thread_name);

    if (size > HEAP_MAX_BLOCK_SIZE)
        return false;
    ret->allocation.count = estimate_count(size, parser->interval, ret->allocation.block);
    ret->allocation.weight = ret->allocation.count * size;
    return true;
}

static bool parse_body(struct heap_parser *parser, uint32_t type, struct reader *reader,
                       struct heap_record *ret)
{
    if (parser->interval == 0)
        return type == HEAP_BEGIN && parse_begin(parser, reader, ret);

    switch (type) {
    case HEAP_MAPPING:
        return parse_mapping(reader, ret);
    case HEAP_READ_MAPPINGS:
        ret->type = HEAP_RECORD_READ_MAPPINGS;
        return true;
    case HEAP_STACK:
        return parse_stack(parser, reader, ret);
    case HEAP_FORGET_STACKS:
        ret->type = HEAP_RECORD_FORGET_STACKS;
        return true;
    case HEAP_ALLOCATION:
    case HEAP_EARLIER:
        ret->allocation.earlier = type == HEAP_EARLIER;
        return parse_allocation(parser, reader, ret);
    case HEAP_FREE:
        ret->type = HEAP_RECORD_FREE;
        ret->freed_block = read_block(parser, reader);
        return true;
    default:
        return false;
    }
}

int heap_record_parse(struct heap_parser *parser, const void *message, size_t size, struct heap_record *ret)
{
    struct reader reader = reader_of(message, size);
    struct heap_header header;

    reader_copy(&reader, &header, sizeof(header));
    return header.size == size && parse_body(parser, header.type, &reader, ret) && !reader.failed &&
                   reader_left(&reader) == 0
               ? 0
               : -EBADMSG;
}
