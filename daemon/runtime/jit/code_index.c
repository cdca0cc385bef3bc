/* A hash table, so that adding never sorts. An entry is filed under the cell in which it starts, of a grid
 * whose cells are at least its size. Whatever covers an address is thus in one of two cells of each grid. */
#include "runtime/jit/code_index.h"

#include "base/clock.h"
#include "base/hash.h"

#define ADDRESS_BITS 48
#define OFFSET_BITS 44
#define TIME_BITS 52
#define LATEST_TIME (((INT64_C(1) << TIME_BITS) - 1) * MICROSECOND)
#define SINCE_EVER UINT16_MAX

/* Bounds a lookup where code was replaced without end. */
#define MAX_STEPS 4096

struct __attribute__((packed)) code_entry {
    uint64_t start : ADDRESS_BITS;
    uint64_t doubt : 16;         /* milliseconds from earliest to latest, or SINCE_EVER */
    uint64_t latest : TIME_BITS; /* microseconds */
    uint64_t offset : OFFSET_BITS;
    uint32_t size, name_hash;
    uint32_t next; /* the bucket's next older entry, counted from 1 */
};

struct search {
    uint64_t address;
    int64_t first, last;
    uint32_t before;        /* the newest entry that was surely made by first */
    uint32_t during, after; /* the newest that may have been made in between; the oldest made later */
    bool during_differs, after_differs, exhausted;
};

static unsigned cell_bits(unsigned level)
{
    return 6 + 2 * level;
}

static uint32_t *bucket_of(const struct code_index *index, unsigned level, uint64_t cell)
{
    return &index->buckets.items[hash_u64(cell << 4 | level) & (index->buckets.count - 1)];
}

static struct code_entry *entry_of(const struct code_index *index, size_t number)
{
    return &index->entries.items[number - 1];
}

static int64_t latest_of(const struct code_entry *entry)
{
    return (int64_t)entry->latest * MICROSECOND;
}

static int64_t earliest_of(const struct code_entry *entry)
{
    return entry->doubt == SINCE_EVER ? 0 : latest_of(entry) - (int64_t)entry->doubt * MILLISECOND;
}

static void link_entry(struct code_index *index, size_t number)
{
    struct code_entry *entry = entry_of(index, number);
    unsigned level = 0;

    while (entry->size > UINT64_C(1) << cell_bits(level))
        level++;
    uint32_t *bucket = bucket_of(index, level, (uint64_t)entry->start >> cell_bits(level));
    entry->next = *bucket;
    *bucket = (uint32_t)number;
    index->levels |= 1U << level;
}

static void relink(struct code_index *index)
{
    size_t count = 64;

    while (2 * count <= index->entries.count)
        count *= 2;
    vector_free(&index->buckets);
    vector_at(&index->buckets, count - 1);
    index->levels = 0;
    for (size_t number = 1; number <= index->entries.count; number++)
        link_entry(index, number);
}

bool code_index_add(struct code_index *index, const struct code_piece *piece)
{
    if (piece->start >> ADDRESS_BITS || piece->size > UINT32_MAX || piece->offset >> OFFSET_BITS)
        return false;

    int64_t latest = MIN(MAX(piece->latest, 0), LATEST_TIME);
    int64_t doubt = (latest - MIN(MAX(piece->earliest, 0), latest) + MILLISECOND - 1) / MILLISECOND;
    vector_push(&index->entries, (struct code_entry){piece->start, (uint64_t)MIN(doubt, SINCE_EVER),
                                                     (uint64_t)(latest / MICROSECOND), piece->offset,
                                                     (uint32_t)piece->size, piece->name_hash, 0});
    if (index->entries.count >= 2 * index->buckets.count)
        relink(index);
    else
        link_entry(index, index->entries.count);
    return true;
}

static void consider_later(const struct code_index *index, struct search *search, uint32_t number)
{
    const struct code_entry *entry = entry_of(index, number);
    const struct code_entry *known = search->after ? entry_of(index, search->after) : NULL;

    /* Lines that were written together may describe any time before. */
    if (known && known->latest == entry->latest)
        search->after_differs |= known->name_hash != entry->name_hash;
    else if (!known || number < search->after)
        search->after_differs = false;
    if (!known || number < search->after)
        search->after = number;
}

static void search_bucket(const struct code_index *index, struct search *search, uint32_t number)
{
    size_t floor = search->first > index->withdrawal ? index->withdrawn : 0;

    for (int steps = 0; number > MAX(search->before, floor); number = entry_of(index, number)->next) {
        const struct code_entry *entry = entry_of(index, number);

        if (++steps > MAX_STEPS) {
            search->exhausted = true;
            return;
        }
        if (search->address - (uint64_t)entry->start >= entry->size)
            continue;
        if (latest_of(entry) <= search->first) {
            search->before = number;
        } else if (earliest_of(entry) <= search->last) {
            if (search->during)
                search->during_differs |= entry_of(index, search->during)->name_hash != entry->name_hash;
            search->during = MAX(search->during, number);
        } else {
            consider_later(index, search, number);
        }
    }
}

enum code_verdict code_index_find(const struct code_index *index, uint64_t address, int64_t first,
                                  int64_t last, struct code_piece *ret)
{
    struct search search = {address, first, .last = last};

    for (unsigned level = 0; index->levels >> level; level++)
        if (index->levels >> level & 1) {
            search_bucket(index, &search, *bucket_of(index, level, address >> cell_bits(level)));
            search_bucket(index, &search, *bucket_of(index, level, (address >> cell_bits(level)) - 1));
        }

    uint32_t number = search.during ?: search.before ?: search.after;
    if (number == 0)
        return CODE_UNKNOWN;

    const struct code_entry *entry = entry_of(index, number);
    if (search.exhausted || search.during_differs || (number == search.after && search.after_differs) ||
        (search.before && entry_of(index, search.before)->name_hash != entry->name_hash))
        return CODE_AMBIGUOUS;
    if (entry->name_hash == 0)
        return CODE_UNKNOWN;
    *ret = (struct code_piece){entry->start,     entry->size,        entry->offset,
                               entry->name_hash, earliest_of(entry), latest_of(entry)};
    return search.before ? CODE_CERTAIN : search.during ? CODE_POSSIBLE : CODE_LATER;
}

void code_index_drop_oldest(struct code_index *index, size_t count)
{
    if (count == 0)
        return;
    index->entries.count -= count;
    index->withdrawn -= MIN(index->withdrawn, count);
    memmove(index->entries.items, index->entries.items + count,
            index->entries.count * sizeof(struct code_entry));
    index->entries.items =
        memory_resize(index->entries.items, index->entries.capacity * sizeof(struct code_entry),
                      index->entries.count * sizeof(struct code_entry));
    index->entries.capacity = index->entries.count;
    relink(index);
}

void code_index_withdraw(struct code_index *index, int64_t time)
{
    code_index_drop_oldest(index, index->withdrawn);
    index->withdrawn = index->entries.count;
    index->withdrawal = time;
}

void code_index_free(struct code_index *index)
{
    vector_free(&index->entries);
    vector_free(&index->buckets);
    *index = (struct code_index){0};
}
