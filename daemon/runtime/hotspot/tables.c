#include "runtime/hotspot/tables.h"

#include "base/text.h"

#define MAX_ROWS 2048
#define USUAL_ROWS 1000
#define MAX_OFFSET (4 * KIB)

/* The rows of the two tables, which are alike in all known versions. */
struct field_row {
    uint64_t type, name, value_type, is_static, offset, address;
};

struct type_row {
    uint64_t name, parent, kinds[2], size;
};

/* A field that was renamed or moved has several rows. No known version has two of them. */
static const struct {
    enum field field;
    const char *type, *name;
} field_names[] = {
    {VM_VERSION, "Abstract_VM_Version", "_vm_major_version"},
    {VM_CODE_HEAPS, "CodeCache", "_heaps"},
    {VM_INTERPRETER, "AbstractInterpreter", "_code"},
    {VM_CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address"},
    {VM_FLAGS, "JVMFlag", "flags"},
    {VM_FLAG_COUNT, "JVMFlag", "numFlags"},
    {VM_COUNTERS_START, "PerfMemory", "_start"},
    {VM_COUNTERS_TOP, "PerfMemory", "_top"},
    {VM_HEAP, "Universe", "_collectedHeap"},
    {HEAP_COLLECTIONS, "CollectedHeap", "_total_collections"},
    {FLAG_NAME, "JVMFlag", "_name"},
    {FLAG_VALUE, "JVMFlag", "_addr"},
    {ARRAY_LENGTH, "GenericGrowableArray", "_len"},
    {ARRAY_LENGTH, "GrowableArrayBase", "_len"},
    {ARRAY_DATA, "GrowableArray<int>", "_data"},
    {CODE_HEAP_MEMORY, "CodeHeap", "_memory"},
    {CODE_HEAP_MAP, "CodeHeap", "_segmap"},
    {CODE_HEAP_SHIFT, "CodeHeap", "_log2_segment_size"},
    {SPACE_LOW, "VirtualSpace", "_low_boundary"},
    {SPACE_HIGH, "VirtualSpace", "_high_boundary"},
    {BLOCK_USED, "HeapBlock::Header", "_used"},
    {QUEUE_BUFFER, "StubQueue", "_stub_buffer"},
    {QUEUE_END, "StubQueue", "_queue_end"},
    {CODELET_SIZE, "InterpreterCodelet", "_size"},
    {CODELET_DESCRIPTION, "InterpreterCodelet", "_description"},
    {BLOB_NAME, "CodeBlob", "_name"},
    {BLOB_SIZE, "CodeBlob", "_size"},
    {BLOB_CODE, "CodeBlob", "_code_begin"},
    {BLOB_CODE, "CodeBlob", "_code_offset"},
    {BLOB_FRAME_COMPLETE, "CodeBlob", "_frame_complete_offset"},
    {BLOB_FRAME_WORDS, "CodeBlob", "_frame_size"},
    {BLOB_MUTABLE, "CodeBlob", "_mutable_data"},
    {NMETHOD_METHOD, "CompiledMethod", "_method"},
    {NMETHOD_METHOD, "nmethod", "_method"},
    {NMETHOD_COMPILE_ID, "nmethod", "_compile_id"},
    {NMETHOD_OSR_ENTRY, "nmethod", "_osr_entry_point"},
    {NMETHOD_STUBS, "nmethod", "_stub_offset"},
    {NMETHOD_DEOPT, "CompiledMethod", "_deopt_handler_begin"},
    {NMETHOD_DEOPT, "nmethod", "_deopt_handler_offset"},
    {NMETHOD_DEOPT_HANDLE, "CompiledMethod", "_deopt_mh_handler_begin"},
    {NMETHOD_DEOPT_HANDLE, "nmethod", "_deopt_mh_handler_offset"},
    {NMETHOD_ORIGINAL_PC, "nmethod", "_orig_pc_offset"},
    {NMETHOD_PLACES, "nmethod", "_scopes_pcs_offset"},
    {NMETHOD_PLACES_END, "nmethod", "_dependencies_offset"},
    {NMETHOD_PLACES_END, "nmethod", "_scopes_data_offset"},
    {NMETHOD_SCOPES, "CompiledMethod", "_scopes_data_begin"},
    {NMETHOD_SCOPES, "nmethod", "_scopes_data_offset"},
    {NMETHOD_METADATA, "nmethod", "_metadata_offset"},
    {NMETHOD_METADATA, "CodeBlob", "_relocation_size"},
    {NMETHOD_IMMUTABLE, "nmethod", "_immutable_data"},
    {PLACE_OFFSET, "PcDesc", "_pc_offset"},
    {PLACE_SCOPE, "PcDesc", "_scope_decode_offset"},
    {METHOD_CONSTANT, "Method", "_constMethod"},
    {CONSTANT_POOL, "ConstMethod", "_constants"},
    {CONSTANT_WORDS, "ConstMethod", "_constMethod_size"},
    {CONSTANT_FLAGS, "ConstMethod", "_flags"},
    {CONSTANT_FLAGS, "ConstMethod", "_flags._flags"},
    {CONSTANT_CODE_SIZE, "ConstMethod", "_code_size"},
    {CONSTANT_NAME, "ConstMethod", "_name_index"},
    {POOL_CLASS, "ConstantPool", "_pool_holder"},
    {POOL_FILE, "ConstantPool", "_source_file_name_index"},
    {CLASS_FILE, "InstanceKlass", "_source_file_name_index"},
    {CLASS_NAME, "Klass", "_name"},
    {SYMBOL_LENGTH, "Symbol", "_length"},
    {SYMBOL_BODY, "Symbol", "_body"},
};

static const char *const type_names[TYPE_COUNT] = {[TYPE_BLOCK] = "HeapBlock",
                                                   [TYPE_PLACE] = "PcDesc",
                                                   [TYPE_CONSTANT] = "ConstMethod",
                                                   [TYPE_POOL] = "ConstantPool",
                                                   [TYPE_FLAG] = "JVMFlag"};

/* Any other type is as wide as a pointer. */
static const struct {
    const char *name;
    uint8_t size;
    bool is_signed;
} narrow_types[] = {{"bool", 1, false},   {"u2", 2, false}, {"unsigned short", 2, false},
                    {"int16_t", 2, true}, {"u4", 4, false}, {"unsigned int", 4, false},
                    {"int", 4, true}};

const char *library_text(const struct library *library, uint64_t address)
{
    const struct image *image = library->binary->image;
    struct reader bytes = image ? image_bytes_at(image, address - library->bias) : (struct reader){0};

    return reader_string(&bytes);
}

uint64_t field_read(struct peek *peek, const struct tables *tables, uint64_t object, enum field field)
{
    size_t size = tables->fields[field].size;
    uint64_t value = peek_unsigned(peek, object + tables->fields[field].offset, size);
    uint64_t sign = tables->fields[field].is_signed ? UINT64_C(1) << (8 * size - 1) : 0;

    return (value ^ sign) - sign;
}

uint32_t packed_read(struct reader *reader, const struct tables *tables)
{
    const unsigned unused_values = tables->version >= 21, first_to_go_on = 192;
    uint32_t sum = 0;

    for (unsigned i = 0; i < 5; i++) {
        unsigned byte = reader_u8(reader);

        sum += (byte - unused_values) << 6 * i;
        if (byte < first_to_go_on)
            break;
    }
    return sum;
}

static void take_field(const struct library *library, const struct field_row *row, struct tables *tables)
{
    const char *type = library_text(library, row->type), *name = library_text(library, row->name);
    bool is_static = (uint32_t)row->is_static;

    for (size_t i = 0; i < ARRAY_SIZE(field_names); i++) {
        __auto_type field = &tables->fields[field_names[i].field];

        if (!text_equal(name, field_names[i].name) || !text_equal(type, field_names[i].type) ||
            (!is_static && row->offset > MAX_OFFSET))
            continue;
        field->offset = is_static ? row->address : row->offset;
        field->size = sizeof(uint64_t);
        field->is_signed = false;
        for (size_t j = 0; j < ARRAY_SIZE(narrow_types); j++)
            if (text_equal(library_text(library, row->value_type), narrow_types[j].name)) {
                field->size = narrow_types[j].size;
                field->is_signed = narrow_types[j].is_signed;
            }
    }
}

static void take_type(const struct library *library, const struct type_row *row, struct tables *tables)
{
    for (enum type type = 0; type < TYPE_COUNT; type++)
        if (text_equal(library_text(library, row->name), type_names[type]) && row->size <= MAX_OFFSET)
            tables->sizes[type] = (uint32_t)row->size;
}

static bool is_complete(const struct tables *tables)
{
    for (enum field field = 0; field < POOL_FILE; field++)
        if (!tables->fields[field].size)
            return false;
    for (enum type type = 0; type < TYPE_COUNT; type++)
        if (!tables->sizes[type])
            return false;
    return (tables->fields[POOL_FILE].size || tables->fields[CLASS_FILE].size) &&
           (tables->version < 25 ||
            (tables->fields[NMETHOD_IMMUTABLE].size && tables->fields[BLOB_MUTABLE].size));
}

bool tables_read(struct peek *peek, const struct library *library, struct tables *ret)
{
    uint64_t fields = peek_u64(peek, library->bias + library->fields_table);
    uint64_t types = peek_u64(peek, library->bias + library->types_table);
    struct field_row field;
    struct type_row type;

    *ret = (struct tables){0};
    peek_ahead(peek, fields, USUAL_ROWS * sizeof(field));
    peek_ahead(peek, types, USUAL_ROWS * sizeof(type));
    for (size_t i = 0;
         i < MAX_ROWS && peek_bytes(peek, fields + i * sizeof(field), &field, sizeof(field)) && field.type;
         i++)
        take_field(library, &field, ret);
    for (size_t i = 0;
         i < MAX_ROWS && peek_bytes(peek, types + i * sizeof(type), &type, sizeof(type)) && type.name; i++)
        take_type(library, &type, ret);
    ret->version = (int)field_read(peek, ret, 0, VM_VERSION);
    return !peek->waiting && !peek->failed && is_complete(ret) &&
           (ret->version == 11 || ret->version == 17 || ret->version == 21 || ret->version == 25);
}
