/* The table is a sorted list of (code offset, record offset) pairs. A function's record points to streams
 * of (value change, code length) pairs, which give the stack pointer, file, line and inlined call for each
 * of its instructions. */
#include "binary/go_table.h"

#include "base/memory.h"
#include "binary/go_module.h"

#define STREAM_INLINED_CALL 2
#define DATA_INLINED_CALLS 3
#define MAX_INLINE_DEPTH 1024
#define MAX_STREAM_SIZE MIB
#define CALLS_TO_VERIFY 32
#define FUNCTIONS_TO_VERIFY 4096

struct go_table {
    struct reader names, units, files, values, functions;
    struct reader data; /* empty if it was not found, which costs the inlined frames */
    uint64_t text;
    size_t function_count;
    uint8_t quantum; /* the unit of code lengths */
    bool has_start_lines;
};

struct function {
    uint64_t start, size;
    uint32_t name, unit, start_line;
    uint32_t sp_stream, file_stream, line_stream, call_stream;
    uint32_t calls; /* offset in data, or UINT32_MAX */
    uint8_t flags;
};

struct inlined_call {
    uint32_t name, start_line;
    uint32_t parent_offset; /* of an instruction whose position is that of the call */
};

static uint32_t u32_at(struct reader reader, uint64_t index)
{
    reader_bytes(&reader, index * 4);
    return reader_u32(&reader);
}

/* NULL unless a string starts exactly there. */
static const char *string_at(struct reader strings, uint32_t offset)
{
    reader_seek(&strings, offset > 0 ? offset - 1 : 0);
    if (offset > 0 && reader_u8(&strings) != 0)
        return NULL;

    const char *text = reader_string(&strings);
    return text[0] != '\0' ? text : NULL;
}

static bool read_function(const struct go_table *table, size_t index, struct function *ret)
{
    struct reader record = table->functions;
    uint32_t offset = u32_at(table->functions, 2 * index);

    ret->start = table->text + offset;
    ret->size = u32_at(table->functions, 2 * index + 2) - offset;
    reader_seek(&record, u32_at(table->functions, 2 * index + 1));

    bool consistent = reader_u32(&record) == offset;
    ret->name = reader_u32(&record);
    reader_bytes(&record, 8); /* the size of the arguments, and the offset of deferreturn */
    ret->sp_stream = reader_u32(&record);
    ret->file_stream = reader_u32(&record);
    ret->line_stream = reader_u32(&record);

    uint64_t stream_count = reader_u32(&record);
    ret->unit = reader_u32(&record);
    ret->start_line = table->has_start_lines ? reader_u32(&record) : 0;
    reader_u8(&record); /* funcID */
    ret->flags = reader_u8(&record);
    reader_u8(&record);

    uint8_t data_count = reader_u8(&record);
    ret->call_stream = stream_count > STREAM_INLINED_CALL ? u32_at(record, STREAM_INLINED_CALL) : 0;
    ret->calls =
        data_count > DATA_INLINED_CALLS ? u32_at(record, stream_count + DATA_INLINED_CALLS) : UINT32_MAX;
    return consistent && !record.failed;
}

static bool find_function(const struct go_table *table, uint64_t address, struct function *ret)
{
    size_t low = 0, high = table->function_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (table->text + u32_at(table->functions, 2 * middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && read_function(table, low - 1, ret) && address - ret->start < ret->size;
}

/* A stream's value at an offset into its function; negative if it has none there. */
static int32_t value_at(const struct go_table *table, uint32_t stream, uint64_t offset)
{
    struct reader pairs = table->values;
    uint32_t value = UINT32_MAX;
    uint64_t end = 0;

    if (stream == 0)
        return -1;
    reader_seek(&pairs, stream);
    while (pairs.position - stream < MAX_STREAM_SIZE) {
        uint32_t change = (uint32_t)reader_varint(&pairs);

        if (pairs.failed || (change == 0 && end > 0))
            break;
        value += change >> 1 ^ -(change & 1);
        end += reader_varint(&pairs) * table->quantum;
        if (offset < end)
            return (int32_t)value;
    }
    return -1;
}

static bool read_call(const struct go_table *table, const struct function *function, uint64_t index,
                      struct inlined_call *ret)
{
    struct reader record = table->data;

    reader_seek(&record, function->calls + index * (table->has_start_lines ? 16 : 20));
    reader_bytes(&record, table->has_start_lines ? 4 : 12);
    ret->name = reader_u32(&record);
    ret->parent_offset = reader_u32(&record);
    ret->start_line = table->has_start_lines ? reader_u32(&record) : 0;
    return !record.failed && ret->parent_offset < function->size && string_at(table->names, ret->name);
}

/* Whether table->data makes sense of the first functions that have inlined calls. */
static bool data_is_right(const struct go_table *table)
{
    size_t verified = 0;
    bool varied = false;

    for (size_t i = 0; i < MIN(table->function_count, FUNCTIONS_TO_VERIFY) && verified < CALLS_TO_VERIFY;
         i++) {
        struct function function;
        struct inlined_call call;

        if (!read_function(table, i, &function) || function.calls == UINT32_MAX)
            continue;
        if (!read_call(table, &function, 0, &call))
            return false;
        varied |= call.name != 0;
        verified++;
    }
    return varied;
}

static struct reader part_of(const struct go_module *module, size_t word)
{
    struct reader table = module->table;

    reader_seek(&table, module->header[word]);
    return reader_slice(&table, word == GO_HEADER_FUNCTIONS
                                    ? reader_left(&table)
                                    : module->header[word + 1] - module->header[word]);
}

struct go_table *go_table_open(Elf *elf)
{
    struct go_module module;

    if (!go_module_find(elf, &module))
        return NULL;

    struct go_table table = {
        .names = part_of(&module, GO_HEADER_NAMES),
        .units = part_of(&module, GO_HEADER_UNITS),
        .files = part_of(&module, GO_HEADER_FILES),
        .values = part_of(&module, GO_HEADER_VALUES),
        .functions = part_of(&module, GO_HEADER_FUNCTIONS),
        .text = module.text,
        .function_count = module.header[GO_HEADER_FUNCTION_COUNT],
        .quantum = (uint8_t)(module.header[0] >> 48),
        .has_start_lines = (uint32_t)module.header[0] == GO_MAGIC_1_20,
    };
    for (size_t i = 0; i < ARRAY_SIZE(module.data_candidates) && table.data.size == 0; i++) {
        table.data = module.data_candidates[i];
        if (!data_is_right(&table))
            table.data = (struct reader){0};
    }
    return xmemdup(&table, sizeof(table));
}

void go_table_close(struct go_table *table)
{
    free(table);
}

bool go_table_find_function(const struct go_table *table, uint64_t address, struct go_function *ret)
{
    struct function function;

    if (!find_function(table, address, &function))
        return false;

    /* The stream ends with the function, so padding and C code in between have no value. */
    int32_t sp_delta = value_at(table, function.sp_stream, address - function.start);
    *ret = (struct go_function){string_at(table->names, function.name), function.start, (uint32_t)sp_delta,
                                function.flags};
    return sp_delta >= 0 && ret->name;
}

static const char *file_at(const struct go_table *table, const struct function *function, uint64_t offset)
{
    int32_t number = value_at(table, function->file_stream, offset);

    return number < 0 ? NULL
                      : string_at(table->files, u32_at(table->units, (uint64_t)function->unit + number));
}

static struct symbol_frame frame_at(const struct go_table *table, const struct function *function,
                                    uint64_t offset, uint32_t name, uint32_t start_line)
{
    int32_t line = value_at(table, function->line_stream, offset);
    const char *file = file_at(table, function, offset);

    return (struct symbol_frame){
        .name = string_at(table->names, name),
        .file = file,
        .line = (uint32_t)MAX(line, 0),
        .declared_file = file,
        .declared_line = start_line,
    };
}

bool go_table_find_symbol(const struct go_table *table, uint64_t address, struct symbol *ret)
{
    struct function function;
    struct inlined_call call;

    if (!find_function(table, address, &function) || !string_at(table->names, function.name))
        return false;

    uint64_t offset = address - function.start;
    if (value_at(table, function.sp_stream, offset) < 0)
        return false;
    ret->frame_count = 0;
    ret->problem = PROBLEM_NONE;
    ret->start = function.start;
    ret->size = function.size;
    ret->local = 0;

    /* A call's parent comes before it in the list, which keeps a damaged one from looping. */
    for (int32_t depth = 0, limit = INT32_MAX; depth < MAX_INLINE_DEPTH; depth++) {
        int32_t index = value_at(table, function.call_stream, offset);

        if (index < 0)
            break;
        if (index >= limit || !read_call(table, &function, (uint64_t)index, &call)) {
            ret->problem = PROBLEM_DEBUG_DATA_MALFORMED;
            break;
        }
        if (ret->frame_count < SYMBOL_MAX_FRAMES - 1)
            ret->frames[ret->frame_count++] = frame_at(table, &function, offset, call.name, call.start_line);
        offset = call.parent_offset;
        limit = index;
    }

    struct symbol_frame *real = &ret->frames[ret->frame_count++];
    *real = frame_at(table, &function, offset, function.name, function.start_line);
    real->linkage_name = real->name;
    return true;
}
