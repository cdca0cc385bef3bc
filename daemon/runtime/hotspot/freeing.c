#include "runtime/hotspot/freeing.h"

#include "base/text.h"
#include "runtime/variable_symbol.h"

#define MAX_COUNTER_MEMORY (256 * KIB)

/* If the sweeper's passes cannot be counted: it is taken not to make three, and the compiler to reuse the
 * place, within this time. */
#define SHORTEST_SWEEPS (100 * MILLISECOND)

/* As in the file hsperfdata, which jstat reads. */
#define FIRST_COUNTER_OFFSET 24

struct counter_head {
    uint32_t size, name_offset, length, kinds, value_offset;
};

/* The first collector is that of the young generation, which frees neither classes nor code. */
static void take_counter(const char *name, uint64_t address, struct freeing *freeing)
{
    const char *collector = text_after(name, "sun.gc.collector.");

    if (text_equal(name, "java.cls.unloadedClasses"))
        freeing->unloaded_classes = address;
    else if (collector && *collector >= '1' && *collector < '1' + MAX_COLLECTORS &&
             text_equal(collector + 1, ".invocations"))
        freeing->collectors[*collector - '1'] = address;
}

static void find_counters(struct peek *peek, const struct tables *tables, struct freeing *freeing)
{
    uint64_t start = field_read(peek, tables, 0, VM_COUNTERS_START);
    size_t size = MIN(field_read(peek, tables, 0, VM_COUNTERS_TOP) - start, MAX_COUNTER_MEMORY);
    AUTO_FREE uint8_t *bytes = xcalloc(size + 1, 1);
    struct reader all = reader_of(bytes, size);

    if (!peek_bytes(peek, start, bytes, size))
        return;
    reader_seek(&all, FIRST_COUNTER_OFFSET);
    reader_seek(&all, reader_u32(&all));
    while (reader_left(&all) > 0) {
        size_t position = all.position;
        struct counter_head head;

        reader_copy(&all, &head, sizeof(head));
        reader_seek(&all, position + head.name_offset);
        take_counter(reader_string(&all), start + position + head.value_offset, freeing);
        reader_seek(&all, position + MAX(head.size, sizeof(head)));
    }
}

/* The count of the sweeper's passes is not exported, but distributions leave libjvm its symbol table. */
static uint64_t find_sweeps(const struct library *library)
{
    struct variable_symbol sweeps = variable_symbol_find(library->binary, "_ZN14NMethodSweeper11_traversalsE",
                                                         sizeof(uint64_t), sizeof(uint64_t));

    return sweeps.size > 0 ? library->bias + sweeps.address : 0;
}

bool freeing_find(struct peek *peek, const struct library *library, const struct tables *tables,
                  struct freeing *ret)
{
    uint64_t heap = field_read(peek, tables, 0, VM_HEAP);

    *ret = (struct freeing){.has_sweeper = tables->version < 21};
    find_counters(peek, tables, ret);
    if (!ret->unloaded_classes || !(ret->collectors[0] || ret->collectors[1]))
        ret->heap = heap;
    peek->failed |= !heap;
    if (ret->has_sweeper && !peek->waiting && !peek->failed)
        ret->sweeps = find_sweeps(library);
    return !ret->heap;
}

static void note_count(uint64_t count, uint64_t *last, int64_t *since, int64_t now)
{
    if (count != *last)
        *since = now;
    *last = count;
}

/* Code that was on a stack outlasts the sweeper's next pass. */
static void note_sweeps(struct freeing *freeing, uint64_t count, int64_t now)
{
    if (count != freeing->sweep_count)
        freeing->sweeps_since = count == freeing->sweep_count + 1 ? freeing->sweep_seen : now;
    note_count(count, &freeing->sweep_count, &freeing->sweep_seen, now);
    if (freeing->has_sweeper && !freeing->sweeps)
        freeing->sweeps_since = now - SHORTEST_SWEEPS;
}

void freeing_check(struct freeing *freeing, struct peek *peek, const struct tables *tables)
{
    uint64_t classes, collections = 0;

    if (freeing->checked_until >= peek->since)
        return;

    uint64_t sweeps = freeing->sweeps ? peek_u64(peek, freeing->sweeps) : 0;
    if (freeing->heap) {
        classes = field_read(peek, tables, freeing->heap, HEAP_COLLECTIONS);
    } else {
        classes = peek_u64(peek, freeing->unloaded_classes);
        for (size_t i = 0; i < MAX_COLLECTORS; i++)
            collections += freeing->collectors[i] ? peek_u64(peek, freeing->collectors[i]) : 0;
    }
    if (peek->waiting || peek->failed)
        return;

    int64_t now = clock_monotonic();
    note_count(classes, &freeing->class_count, &freeing->classes_since, now);
    note_count(collections, &freeing->collection_count, &freeing->collections_since, now);
    note_sweeps(freeing, sweeps, now);
    freeing->checked_until = peek->since;
}
