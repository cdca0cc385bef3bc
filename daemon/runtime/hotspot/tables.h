/* The layout of HotSpot's structures, from the tables that libjvm exports for debuggers. */
#pragma once

#include "binary/binary.h"
#include "runtime/target_memory.h"

/* A libjvm in one process. */
struct library {
    struct binary *binary;
    uint64_t bias;
    uint64_t fields_table, types_table; /* addresses in the file, of the pointers to them */
};

/* The constant text at an address of the process, from the file; "" if it is not there. */
const char *library_text(const struct library *library, uint64_t address);

enum field {
    VM_VERSION,
    VM_CODE_HEAPS,
    VM_INTERPRETER,
    VM_CALL_STUB_RETURN,
    VM_FLAGS,
    VM_FLAG_COUNT,
    VM_COUNTERS_START,
    VM_COUNTERS_TOP,
    VM_HEAP,
    HEAP_COLLECTIONS,
    FLAG_NAME,
    FLAG_VALUE,
    ARRAY_LENGTH,
    ARRAY_DATA,
    CODE_HEAP_MEMORY,
    CODE_HEAP_MAP,
    CODE_HEAP_SHIFT,
    SPACE_LOW,
    SPACE_HIGH,
    BLOCK_USED,
    QUEUE_BUFFER,
    QUEUE_END,
    CODELET_SIZE,
    CODELET_DESCRIPTION,
    BLOB_NAME,
    BLOB_SIZE,
    BLOB_CODE,
    BLOB_FRAME_COMPLETE,
    BLOB_FRAME_WORDS,
    NMETHOD_METHOD,
    NMETHOD_COMPILE_ID,
    NMETHOD_OSR_ENTRY,
    NMETHOD_STUBS,
    NMETHOD_DEOPT,
    NMETHOD_DEOPT_HANDLE,
    NMETHOD_ORIGINAL_PC,
    NMETHOD_PLACES,
    NMETHOD_PLACES_END,
    NMETHOD_SCOPES,
    NMETHOD_METADATA,
    PLACE_OFFSET,
    PLACE_SCOPE,
    METHOD_CONSTANT,
    CONSTANT_POOL,
    CONSTANT_WORDS,
    CONSTANT_FLAGS,
    CONSTANT_CODE_SIZE,
    CONSTANT_NAME,
    POOL_CLASS,
    CLASS_NAME,
    SYMBOL_LENGTH,
    SYMBOL_BODY,

    /* Only some versions have these. */
    POOL_FILE,
    CLASS_FILE,
    NMETHOD_IMMUTABLE,
    BLOB_MUTABLE,

    FIELD_COUNT
};

enum type {
    TYPE_BLOCK,
    TYPE_PLACE,
    TYPE_CONSTANT,
    TYPE_POOL,
    TYPE_FLAG,
    TYPE_COUNT
};

struct tables {
    struct {
        uint64_t offset; /* of a static field, its address */
        uint8_t size;    /* 0 if this version lacks it */
        bool is_signed;
    } fields[FIELD_COUNT];
    uint32_t sizes[TYPE_COUNT];
    int version;
};

/* False unless they are complete, and of a version that is known. */
bool tables_read(struct peek *peek, const struct library *library, struct tables *ret);

/* object is 0 for a static field. */
uint64_t field_read(struct peek *peek, const struct tables *tables, uint64_t object, enum field field);

/* Reads one of the numbers that HotSpot packs into one to five bytes. */
uint32_t packed_read(struct reader *reader, const struct tables *tables);
