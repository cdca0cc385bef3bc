#include "runtime/jit/jitdump.h"

#include <errno.h>

#include "base/text.h"

#define MAGIC 0x4a695444
#define FLAG_CPU_COUNTER 1
#define RECORD_HEADER_SIZE 16

/* V8 signs the header's padding, and counts in the ELF header that `perf inject` puts before the code. */
#define V8_PADDING 0xdeadbeef
#define V8_LINE_BIAS 0x40

#define SAME_FILE "\xff"

int jitdump_parse_header(struct reader bytes, struct jitdump_header *ret)
{
    uint32_t magic = reader_u32(&bytes);

    reader_u32(&bytes); /* version */
    ret->size = reader_u32(&bytes);
    reader_u32(&bytes); /* machine */
    ret->line_bias = reader_u32(&bytes) == V8_PADDING ? V8_LINE_BIAS : 0;
    reader_bytes(&bytes, 12); /* pid, time */
    ret->has_times = !(reader_u64(&bytes) & FLAG_CPU_COUNTER);
    if (bytes.failed)
        return -EAGAIN;
    return magic == MAGIC && ret->size >= JITDUMP_HEADER_SIZE ? 0 : -EBADMSG;
}

static void parse_body(struct reader *body, struct jitdump_record *record)
{
    if (record->type == JITDUMP_LINES) {
        record->address = reader_u64(body);
        record->lines = reader_slice(body, reader_left(body));
    } else if (record->type == JITDUMP_LOAD || record->type == JITDUMP_MOVE) {
        reader_bytes(body, 16); /* pid, tid, and the address that is repeated */
        if (record->type == JITDUMP_MOVE)
            record->old_address = reader_u64(body);
        record->address = reader_u64(body);
        record->code_size = reader_u64(body);
        reader_u64(body); /* index */
        if (record->type == JITDUMP_LOAD)
            record->name = reader_string(body);
    }
}

int jitdump_parse_record(struct reader bytes, struct jitdump_record *ret)
{
    *ret = (struct jitdump_record){.type = reader_u32(&bytes), .name = ""};
    ret->size = reader_u32(&bytes);
    ret->time = reader_u64(&bytes);
    if (bytes.failed)
        return -EAGAIN;
    if (ret->size < RECORD_HEADER_SIZE) {
        ret->size = 0;
        return -EBADMSG;
    }

    struct reader body = reader_slice(&bytes, MIN(ret->size - RECORD_HEADER_SIZE, reader_left(&bytes)));
    parse_body(&body, ret);
    if (!body.failed)
        return 0;
    return ret->size > bytes.size ? -EAGAIN : -EBADMSG;
}

uint32_t jitdump_find_line(struct reader lines, uint64_t address, const char **file)
{
    const char *current = NULL;
    uint64_t nearest = 0;
    uint32_t found = 0;

    *file = NULL;
    for (uint64_t count = reader_u64(&lines); count > 0; count--) {
        uint64_t start = reader_u64(&lines);
        uint32_t line = reader_u32(&lines);

        reader_u32(&lines); /* column */
        const char *name = reader_string(&lines);
        if (lines.failed) {
            *file = NULL;
            return 0;
        }
        if (!text_equal(name, SAME_FILE))
            current = name;
        if (start <= address && start >= nearest) {
            nearest = start;
            found = line;
            *file = current;
        }
    }
    return found;
}
