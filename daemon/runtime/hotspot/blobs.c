#include "runtime/hotspot/blobs.h"

#include "base/hash.h"
#include "base/text.h"
#include "model/symbol.h"

#define FREE_SEGMENT 255
#define MAX_HOPS 4096
#define MAX_PLACES_SIZE MIB
#define MAX_FRAME_WORDS (64 * KIB)
#define MAX_SCOPE_SIZE 15

/* What the compiler noted about the instruction that ends at an offset in the code. */
struct code_place {
    uint32_t offset, scope;
};

struct scope {
    struct claim claim;
    const struct site *site;
};

static const struct code_heap *heap_at(const struct jvm *jvm, uint64_t address)
{
    for (const struct code_heap *heap = jvm->heaps; heap < jvm->heaps + MAX_CODE_HEAPS; heap++)
        if (address >= heap->start && address < heap->end)
            return heap;
    return NULL;
}

bool blob_may_be_at(const struct jvm *jvm, uint64_t address)
{
    return heap_at(jvm, address);
}

/* From JDK 25, what were pointers are offsets, and the tables have moved out of the blob. */
static void read_compiled(const struct tables *tables, struct peek *peek, struct blob_header *header)
{
    const uint64_t blob = header->range.start, base = tables->version >= 25 ? blob : 0;
    uint64_t immutable = base ? field_read(peek, tables, blob, NMETHOD_IMMUTABLE) : blob;
    uint64_t mutable = base ? field_read(peek, tables, blob, BLOB_MUTABLE) : blob;

    header->method = field_read(peek, tables, blob, NMETHOD_METHOD);
    header->compile_id = field_read(peek, tables, blob, NMETHOD_COMPILE_ID);
    header->osr_entry = field_read(peek, tables, blob, NMETHOD_OSR_ENTRY);
    header->stubs = blob + field_read(peek, tables, blob, NMETHOD_STUBS);
    header->deopts[0] = base + field_read(peek, tables, blob, NMETHOD_DEOPT);
    header->deopts[1] = base + field_read(peek, tables, blob, NMETHOD_DEOPT_HANDLE);
    header->original_pc = field_read(peek, tables, blob, NMETHOD_ORIGINAL_PC);
    header->scopes = (base ? immutable : 0) + field_read(peek, tables, blob, NMETHOD_SCOPES);
    header->metadata = mutable + field_read(peek, tables, blob, NMETHOD_METADATA);
    header->places = (struct range){immutable + field_read(peek, tables, blob, NMETHOD_PLACES),
                                    immutable + field_read(peek, tables, blob, NMETHOD_PLACES_END)};
    peek->failed |= !header->method; /* it is dead */
}

static bool read_header(struct jvm *jvm, struct peek *peek, uint64_t blob, struct blob_header *ret)
{
    const struct tables *tables = &jvm->tables;
    uint64_t code = (tables->version >= 25 ? blob : 0) + field_read(peek, tables, blob, BLOB_CODE);
    int64_t complete = (int64_t)field_read(peek, tables, blob, BLOB_FRAME_COMPLETE);
    uint64_t words = field_read(peek, tables, blob, BLOB_FRAME_WORDS);

    *ret = (struct blob_header){
        .range = {blob, blob + (uint32_t)field_read(peek, tables, blob, BLOB_SIZE)},
        .name = field_read(peek, tables, blob, BLOB_NAME),
        .frame_size = words <= MAX_FRAME_WORDS ? words * sizeof(uint64_t) : 0,
        .frame_complete = complete >= 0 ? code + (uint64_t)complete : 0,
        .code = code,
    };
    if (text_ends_with(library_text(&jvm->library, ret->name), "nmethod"))
        read_compiled(tables, peek, ret);
    peek->failed |= !field_read(peek, tables, blob - tables->sizes[TYPE_BLOCK], BLOCK_USED);
    return jvm_has_read(jvm, peek);
}

/* 0 if the address is in none. */
static uint64_t find_start(struct jvm *jvm, const struct code_heap *heap, uint64_t address)
{
    struct peek peek = jvm_peek(jvm);
    uint64_t segment = (address - heap->start) >> heap->shift;

    for (int hops = 0; hops < MAX_HOPS; hops++) {
        uint64_t back = peek_unsigned(&peek, heap->map + segment, 1);

        if (!jvm_has_read(jvm, &peek) || back == FREE_SEGMENT || back > segment)
            break;
        if (back == 0)
            return heap->start + (segment << heap->shift) + jvm->tables.sizes[TYPE_BLOCK];
        segment -= back;
    }
    return 0;
}

static struct blob *read_blob(struct jvm *jvm, const struct code_heap *heap, uint64_t address)
{
    __auto_type blobs = &jvm->cache.blobs;
    uint64_t start = find_start(jvm, heap, address);
    struct peek peek = jvm_peek(jvm);
    struct blob_header header;

    if (!start || !read_header(jvm, &peek, start, &header) || !range_holds(header.range, address))
        return NULL;

    struct blob *blob = ARENA_NEW(&jvm->cache.memory, struct blob);
    *blob = (struct blob){header, library_text(&jvm->library, header.name), .first_seen = clock_monotonic(),
                          .last_seen = jvm->time};

    size_t first = VECTOR_PARTITION(blobs, other, (*other)->header.range.end <= start);
    size_t end = VECTOR_PARTITION(blobs, other, (*other)->header.range.start < header.range.end);
    vector_splice(blobs, first, end - first, &blob, 1);
    jvm->has_news = true;
    return blob;
}

/* While the answer is awaited it is taken to be there, so that the sample's other blobs are asked for too. */
static bool may_still_be_there(struct jvm *jvm, struct blob *blob)
{
    struct peek peek = jvm_peek(jvm);
    struct blob_header header;

    if (blob->last_seen >= jvm->time)
        return true;
    if (!read_header(jvm, &peek, blob->header.range.start, &header))
        return peek.waiting;
    if (memcmp(&header, &blob->header, sizeof(header)) != 0)
        return false;
    blob->last_seen = jvm->time;
    return true;
}

struct blob *blob_find(struct jvm *jvm, uint64_t address)
{
    __auto_type blobs = &jvm->cache.blobs;
    const struct code_heap *heap = heap_at(jvm, address);
    size_t index = heap ? VECTOR_PARTITION(blobs, blob, (*blob)->header.range.end <= address) : SIZE_MAX;

    if (index < blobs->count && range_holds(blobs->items[index]->header.range, address) &&
        may_still_be_there(jvm, blobs->items[index]))
        return blobs->items[index];
    return heap ? read_blob(jvm, heap, address) : NULL;
}

bool blob_is_proven(struct jvm *jvm, const struct blob *blob)
{
    if (blob->last_seen < jvm->time)
        return false;
    return blob->first_seen <= jvm->time ||
           (jvm_is_checked_until(jvm, blob->first_seen) && jvm->time >= freeing_code_since(&jvm->freeing));
}

/* Whether to read it now: there is no earlier reading that can still be proven, and no code is known to have
 * been freed since this sample. */
static bool claim_is_due(struct jvm *jvm, struct claim *claim)
{
    int64_t since = freeing_code_since(&jvm->freeing);

    if (!claim->is_proven && claim->sample_time < since)
        *claim = (struct claim){0};
    return !claim->read_at && jvm->time >= since;
}

static struct claim claim_now(struct jvm *jvm)
{
    jvm->has_news = true;
    return (struct claim){jvm->time, clock_monotonic(), false};
}

static bool claim_is_proven(struct jvm *jvm, struct claim *claim)
{
    if (!claim->is_proven && claim->read_at && jvm_is_checked_until(jvm, claim->read_at))
        claim->is_proven = claim->sample_time >= freeing_code_since(&jvm->freeing);
    return claim->is_proven;
}

/* Returns whether the blob has them, if only unproven. */
static bool read_places(struct jvm *jvm, struct blob *blob)
{
    const struct tables *tables = &jvm->tables;
    const size_t size = blob->header.places.end - blob->header.places.start, each = tables->sizes[TYPE_PLACE];
    struct peek peek = jvm_peek(jvm);

    if (!claim_is_due(jvm, &blob->claim) || size > MAX_PLACES_SIZE || each < sizeof(struct code_place))
        return blob->claim.read_at;

    AUTO_FREE uint8_t *bytes = xcalloc(size + 1, 1);
    peek_bytes(&peek, blob->header.places.start, bytes, size);
    if (!jvm_has_read(jvm, &peek))
        return false;

    struct code_place *places = arena_allocate(&jvm->cache.memory, size / each * sizeof(*places));
    blob->place_count = 0;
    for (struct reader all = reader_of(bytes, size); reader_left(&all) >= each;) {
        struct reader offset = reader_slice(&all, each), scope = offset;

        reader_seek(&offset, tables->fields[PLACE_OFFSET].offset);
        reader_seek(&scope, tables->fields[PLACE_SCOPE].offset);
        places[blob->place_count] = (struct code_place){reader_u32(&offset), reader_u32(&scope)};
        blob->place_count += places[blob->place_count].scope != 0; /* the first and last are only bounds */
    }
    blob->places = places;
    blob->claim = claim_now(jvm);
    return true;
}

/* The first at or after an address, or NULL. */
static const struct code_place *find_place(const struct blob *blob, uint64_t address)
{
    const struct {
        const struct code_place *items;
        size_t count;
    } places = {blob->places, blob->place_count};
    size_t index = VECTOR_PARTITION(&places, place, blob->header.code + place->offset < address);

    return index < places.count ? &places.items[index] : NULL;
}

bool blob_may_have_call(struct jvm *jvm, struct blob *blob, uint64_t address)
{
    if (!read_places(jvm, blob) || blob->place_count == 0) /* as in the wrapper of a native method */
        return true;

    const struct code_place *place = find_place(blob, address);
    return place && blob->header.code + place->offset == address;
}

/* A scope is a method and an index in its bytecode, and leads to the scope that it was inlined into. */
static const struct site *read_scope(struct jvm *jvm, const struct blob *blob, uint32_t offset)
{
    struct {
        const struct method *method;
        uint32_t bytecode;
    } calls[SYMBOL_MAX_FRAMES];
    size_t count = 0;
    bool is_whole = true;

    if (offset == 0) {
        calls[count].bytecode = NO_BYTECODE;
        is_whole = (calls[count++].method = method_find(jvm, blob->header.method));
    }
    for (; offset != 0 && count < ARRAY_SIZE(calls); count++) {
        uint8_t bytes[MAX_SCOPE_SIZE];
        struct reader scope = reader_of(bytes, sizeof(bytes));
        struct peek peek = jvm_peek(jvm);

        peek_bytes(&peek, blob->header.scopes + offset, bytes, sizeof(bytes));
        if (!jvm_has_read(jvm, &peek))
            return NULL;
        offset = packed_read(&scope, &jvm->tables);

        uint64_t index = packed_read(&scope, &jvm->tables);
        uint64_t method = peek_u64(&peek, blob->header.metadata + (index - 1) * sizeof(uint64_t));
        uint32_t after = packed_read(&scope, &jvm->tables); /* 0 while the method is entered */

        calls[count].bytecode = after > 0 ? after - 1 : 0;
        is_whole &= jvm_has_read(jvm, &peek) && (calls[count].method = method_find(jvm, method));
    }
    if (!is_whole || offset != 0)
        return NULL;

    struct site *sites = arena_allocate(&jvm->cache.memory, count * sizeof(*sites));
    for (size_t i = count; i-- > 0;)
        sites[i] = method_site(jvm, calls[i].method, calls[i].bytecode, i + 1 < count ? &sites[i + 1] : NULL);
    return sites;
}

const struct site *blob_site(struct jvm *jvm, struct blob *blob, uint64_t address)
{
    if (address && !read_places(jvm, blob))
        return NULL;

    const struct code_place *place = address ? find_place(blob, address) : NULL;
    uint32_t offset = place ? place->scope : 0;
    struct hash_entry *entry = hash_map_put(&jvm->cache.scopes, hash_u64((uintptr_t)blob) ^ offset);
    struct scope *scope = entry->pointer = entry->pointer ?: ARENA_NEW(&jvm->cache.memory, struct scope);

    if (claim_is_due(jvm, &scope->claim) && (scope->site = read_scope(jvm, blob, offset)))
        scope->claim = claim_now(jvm);
    return claim_is_proven(jvm, &scope->claim) && (!address || claim_is_proven(jvm, &blob->claim))
               ? scope->site
               : NULL;
}
