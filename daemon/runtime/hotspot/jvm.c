#include "runtime/hotspot/jvm.h"

#include "base/text.h"

#define MAX_FLAGS 4096
#define MAX_INTERPRETER_SIZE MIB
#define MAX_SEGMENT_SHIFT 16

static void read_heaps(struct jvm *jvm, struct peek *peek)
{
    const struct tables *tables = &jvm->tables;
    uint64_t array = field_read(peek, tables, 0, VM_CODE_HEAPS);
    uint64_t count = field_read(peek, tables, array, ARRAY_LENGTH);
    uint64_t data = field_read(peek, tables, array, ARRAY_DATA);

    memset(jvm->heaps, 0, sizeof(jvm->heaps));
    peek->failed |= count == 0 || count > MAX_CODE_HEAPS;
    for (size_t i = 0; i < count && !peek->failed; i++) {
        uint64_t heap = peek_u64(peek, data + i * sizeof(uint64_t));
        uint64_t memory = heap + tables->fields[CODE_HEAP_MEMORY].offset;

        jvm->heaps[i] = (struct code_heap){
            field_read(peek, tables, memory, SPACE_LOW), field_read(peek, tables, memory, SPACE_HIGH),
            field_read(peek, tables, heap + tables->fields[CODE_HEAP_MAP].offset, SPACE_LOW),
            (unsigned)field_read(peek, tables, heap, CODE_HEAP_SHIFT)};
        peek->failed |= jvm->heaps[i].shift > MAX_SEGMENT_SHIFT;
    }
}

static void extend(struct range *range, struct range part)
{
    *range = (struct range){range->start ?: part.start, part.end};
}

/* The interpreter is a queue of pieces of code, each of which says what it is for. */
static void read_interpreter(struct jvm *jvm, struct peek *peek)
{
    const struct tables *tables = &jvm->tables;
    uint64_t queue = field_read(peek, tables, 0, VM_INTERPRETER);
    uint64_t start = field_read(peek, tables, queue, QUEUE_BUFFER);
    uint64_t size = MIN(field_read(peek, tables, queue, QUEUE_END), MAX_INTERPRETER_SIZE);
    const char *purpose = "";

    jvm->interpreter = (struct range){start, start + size};
    jvm->method_entries = jvm->unwinding = (struct range){0};
    peek_ahead(peek, start, size);
    for (struct range piece = {start, start}; piece.end < start + size && !peek->waiting && !peek->failed;) {
        piece = (struct range){piece.end, piece.end + field_read(peek, tables, piece.end, CODELET_SIZE)};
        purpose = library_text(&jvm->library, field_read(peek, tables, piece.start, CODELET_DESCRIPTION));
        peek->failed |= piece.end < piece.start + 2 * sizeof(uint64_t);
        if (strstr(purpose, "method entry point"))
            extend(&jvm->method_entries, piece);
        else if (text_equal(purpose, "exception handling"))
            jvm->unwinding = piece;
    }
    peek->failed |= !text_equal(purpose, "deoptimization entry points"); /* which are made last */
}

static bool is_flag_set(const struct jvm *jvm, struct peek *peek, const char *name)
{
    const struct tables *tables = &jvm->tables;
    uint64_t flags = field_read(peek, tables, 0, VM_FLAGS);
    size_t count = MIN(field_read(peek, tables, 0, VM_FLAG_COUNT), MAX_FLAGS),
           size = tables->sizes[TYPE_FLAG];

    for (uint64_t flag = flags; flag < flags + count * size && !peek->failed; flag += size)
        if (text_equal(library_text(&jvm->library, field_read(peek, tables, flag, FLAG_NAME)), name))
            return peek_unsigned(peek, field_read(peek, tables, flag, FLAG_VALUE), 1);
    return false;
}

enum jvm_start jvm_start(struct jvm *jvm)
{
    struct peek peek = jvm_peek(jvm);

    if (!tables_read(&peek, &jvm->library, &jvm->tables))
        return peek.waiting ? JVM_WAITING : peek.failed ? JVM_NOT_READY : JVM_UNKNOWN;

    /* Each part has its own peek, so that one that has failed for want of an answer does not stop the others.
     */
    struct peek heaps = peek, interpreter = peek, flags = peek;
    read_heaps(jvm, &heaps);
    read_interpreter(jvm, &interpreter);
    jvm->describes_all_code = is_flag_set(jvm, &flags, "DebugNonSafepoints");
    jvm->call_stub_return = field_read(&peek, &jvm->tables, 0, VM_CALL_STUB_RETURN);

    bool is_shenandoah = is_flag_set(jvm, &flags, "UseShenandoahGC");
    peek.waiting |= heaps.waiting || interpreter.waiting || flags.waiting;
    peek.failed |= heaps.failed || interpreter.failed || flags.failed;

    bool has_counters = freeing_find(&peek, &jvm->library, &jvm->tables, &jvm->freeing);
    if (peek.waiting || peek.failed)
        return peek.waiting ? JVM_WAITING : JVM_NOT_READY;

    /* Shenandoah counts its collections only in the performance counters. */
    return is_shenandoah && !has_counters ? JVM_UNKNOWN : JVM_READY;
}

bool jvm_is_checked_until(struct jvm *jvm, int64_t time)
{
    struct peek peek = {jvm->memory, .since = time};

    freeing_check(&jvm->freeing, &peek, &jvm->tables);
    return jvm_has_read(jvm, &peek);
}

size_t jvm_cache_size(const struct jvm_cache *cache)
{
    return cache->memory.size + cache->blobs.capacity * sizeof(void *) +
           (cache->scopes.capacity + cache->methods.capacity + cache->lines.capacity) *
               sizeof(struct hash_entry);
}

void jvm_cache_free(struct jvm_cache *cache)
{
    arena_free(&cache->memory);
    vector_free(&cache->blobs);
    hash_map_free(&cache->scopes);
    hash_map_free(&cache->methods);
    hash_map_free(&cache->lines);
}
