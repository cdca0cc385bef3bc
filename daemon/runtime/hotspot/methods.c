#include "runtime/hotspot/methods.h"

#include "base/buffer.h"
#include "base/hash.h"

#define MAX_SYMBOL (2 * KIB)
#define MAX_LINE_TABLE (64 * KIB)
#define HAS_LINE_TABLE 1
#define LONG_LINE_ENTRY 255

static void add_symbol(const struct jvm *jvm, struct peek *peek, uint64_t symbol, struct buffer *text)
{
    size_t size = MIN(field_read(peek, &jvm->tables, symbol, SYMBOL_LENGTH), MAX_SYMBOL);
    char *bytes = (char *)buffer_reserve(text, size + 1);

    if (peek_bytes(peek, symbol + jvm->tables.fields[SYMBOL_BODY].offset, bytes, size)) {
        peek->failed |= size == 0;
        text->size += strnlen(bytes, size);
    }
}

static void add_constant(const struct jvm *jvm, struct peek *peek, uint64_t pool, uint64_t index,
                         struct buffer *text)
{
    add_symbol(jvm, peek, peek_u64(peek, pool + jvm->tables.sizes[TYPE_POOL] + index * sizeof(uint64_t)),
               text);
}

/* A hidden class, such as a lambda's, has its address after its name, which would differ in each run. */
static void add_class(const struct jvm *jvm, struct peek *peek, uint64_t class, struct buffer *text)
{
    add_symbol(jvm, peek, field_read(peek, &jvm->tables, class, CLASS_NAME), text);

    char *name = buffer_text(text), *address = strstr(name, "+0x");
    if (address)
        text->size = (size_t)(address - name);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
}

static int32_t read_signed(struct reader *lines, const struct tables *tables)
{
    uint32_t number = packed_read(lines, tables);

    return (int32_t)(number >> 1 ^ -(number & 1));
}

/* Steps over an entry of a table of lines, each of which is a difference from the one before. */
static bool next_line(struct reader *lines, const struct tables *tables, uint32_t *bytecode, uint32_t *line)
{
    uint8_t byte = reader_u8(lines);

    *bytecode += byte == LONG_LINE_ENTRY ? (uint32_t)read_signed(lines, tables) : byte >> 3;
    *line += byte == LONG_LINE_ENTRY ? (uint32_t)read_signed(lines, tables) : byte & 7;
    return byte != 0 && !lines->failed;
}

/* The entries need not be in order. Of equal ones, the JVM takes the first if it is exact, else the last. */
static uint32_t line_of(const struct tables *tables, struct reader lines, uint32_t wanted)
{
    uint32_t bytecode = 0, line = 0, best_bytecode = 0, best_line = 0;

    while (next_line(&lines, tables, &bytecode, &line)) {
        if (bytecode == wanted)
            return line;
        if (bytecode < wanted && bytecode >= best_bytecode) {
            best_bytecode = bytecode;
            best_line = line;
        }
    }
    return best_line;
}

static void add_lines(const struct jvm *jvm, struct peek *peek, uint64_t constant, uint64_t start,
                      struct buffer *table)
{
    uint64_t end = constant + field_read(peek, &jvm->tables, constant, CONSTANT_WORDS) * sizeof(uint64_t);
    size_t size = MIN(end - start, MAX_LINE_TABLE);
    uint32_t bytecode = 0, line = 0;

    if (!(field_read(peek, &jvm->tables, constant, CONSTANT_FLAGS) & HAS_LINE_TABLE) || end < start ||
        !peek_bytes(peek, start, buffer_reserve(table, size + 1), size))
        return;
    for (struct reader lines = reader_of(table->data, size);
         next_line(&lines, &jvm->tables, &bytecode, &line);)
        table->size = lines.position;
}

static struct method *read_method(struct jvm *jvm, uint64_t address)
{
    const struct tables *tables = &jvm->tables;
    CLEANUP(buffer_free) struct buffer name = {0}, file = {0}, lines = {0};
    struct peek peek = jvm_peek(jvm);
    uint64_t constant = field_read(&peek, tables, address, METHOD_CONSTANT);
    uint64_t pool = field_read(&peek, tables, constant, CONSTANT_POOL);
    uint64_t class = field_read(&peek, tables, pool, POOL_CLASS);
    uint64_t file_index = tables->fields[POOL_FILE].size ? field_read(&peek, tables, pool, POOL_FILE)
                                                         : field_read(&peek, tables, class, CLASS_FILE);
    uint64_t start = constant + tables->sizes[TYPE_CONSTANT];
    struct range bytecode = {start, start + field_read(&peek, tables, constant, CONSTANT_CODE_SIZE)};

    add_class(jvm, &peek, class, &name);
    buffer_add_byte(&name, '.');
    add_constant(jvm, &peek, pool, field_read(&peek, tables, constant, CONSTANT_NAME), &name);
    if (file_index)
        add_constant(jvm, &peek, pool, file_index, &file);
    add_lines(jvm, &peek, constant, bytecode.end, &lines);
    if (!jvm_has_read(jvm, &peek))
        return NULL;

    struct arena *memory = &jvm->cache.memory;
    struct method *method = ARENA_NEW(memory, struct method);
    *method = (struct method){
        .name = arena_copy(memory, name.data, name.size),
        .file = file.size > 0 ? arena_copy(memory, file.data, file.size) : NULL,
        .hash = hash_bytes(name.data, name.size, hash_bytes(buffer_text(&file), file.size, jvm->secret)),
        .bytecode = bytecode,
        .lines = reader_of(arena_copy(memory, lines.data, lines.size), lines.size),
        .read_at = clock_monotonic(),
    };
    jvm->has_news = true;
    return method;
}

const struct method *method_find(struct jvm *jvm, uint64_t address)
{
    struct jvm_cache *cache = &jvm->cache;

    if (cache->methods_since != jvm->freeing.classes_since) {
        hash_map_free(&cache->methods);
        hash_map_free(&cache->lines);
        cache->methods_since = jvm->freeing.classes_since;
    }
    if (jvm->time < cache->methods_since)
        return NULL;

    struct method *method = hash_map_pointer(&cache->methods, address);
    if (!method && (method = read_method(jvm, address)))
        hash_map_put(&cache->methods, address)->pointer = method;
    return method;
}

bool method_is_known(const struct jvm *jvm, uint64_t address)
{
    return hash_map_find(&jvm->cache.methods, address);
}

struct site method_site(const struct jvm *jvm, const struct method *method, uint32_t bytecode,
                        const struct site *caller)
{
    uint32_t line = bytecode == NO_BYTECODE ? 0 : line_of(&jvm->tables, method->lines, bytecode);
    uint64_t number = hash_u64(hash_u64(method->hash + line) ^ (caller ? caller->number : 0));

    return (struct site){{method->name, .hash = 1, .line = line, .file = method->file,
                          .inlined_into = caller ? &caller->label : NULL, .kind = CODE_JVM},
                         number >> 1};
}

const struct site *stub_site(struct jvm *jvm, const char *name)
{
    struct hash_entry *entry = hash_map_put(&jvm->cache.lines, (uintptr_t)name);

    if (!entry->pointer) {
        struct method stub = {name, .hash = hash_text(name, jvm->secret)};
        struct site *site = entry->pointer = ARENA_NEW(&jvm->cache.memory, struct site);

        *site = method_site(jvm, &stub, NO_BYTECODE, NULL);
        site->label.kind = CODE_NATIVE;
        site->label.name = arena_copy(&jvm->cache.memory, name, MIN(strlen(name), MAX_SYMBOL));
    }
    return entry->pointer;
}

const struct site *method_interpreted_site(struct jvm *jvm, uint64_t address, uint64_t position)
{
    const struct method *method = method_find(jvm, address);

    if (!method || !jvm_is_checked_until(jvm, MAX(jvm->time, method->read_at)) ||
        jvm->freeing.classes_since != jvm->cache.methods_since)
        return NULL;

    /* An agent that redefines a class can free methods without unloading anything. */
    if (position && (position < method->bytecode.start || position > method->bytecode.end)) {
        if (method->read_at < jvm->time) {
            hash_map_remove(&jvm->cache.methods, address);
            method_find(jvm, address);
        }
        return NULL;
    }

    uint32_t bytecode = position ? (uint32_t)(position - method->bytecode.start) : NO_BYTECODE;
    struct hash_entry *entry = hash_map_put(&jvm->cache.lines, hash_u64((uintptr_t)method) ^ bytecode);
    if (!entry->pointer) {
        entry->pointer = ARENA_NEW(&jvm->cache.memory, struct site);
        *(struct site *)entry->pointer = method_site(jvm, method, bytecode, NULL);
    }
    return entry->pointer;
}
