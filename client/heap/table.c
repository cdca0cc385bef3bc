#include "client/heap/table.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/hash.h"

#define FIRST_CAPACITY 256

/* System calls are made directly, here and elsewhere: allocators and sanitizers wrap libc's functions, and
 * some of those are points at which a thread can be cancelled. */
void *pages_allocate(size_t size)
{
    long pages = syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);

    if (pages == -1)
        return NULL;
    syscall(SYS_madvise, pages, size, MADV_DONTFORK);
    if (size >= 4 * MIB)
        syscall(SYS_madvise, pages, size, MADV_HUGEPAGE);
    return (void *)pages; // NOLINT(performance-no-int-to-ptr)
}

void pages_free(void *pages, size_t size)
{
    if (pages)
        syscall(SYS_munmap, pages, size);
}

static uint64_t *key_at(const struct table *table, size_t index)
{
    return table_slot(table, index);
}

/* Blocks that are close in memory tend to come and go together, so they are kept close here. */
static size_t home_of(uint64_t key)
{
    return hash_u64(key / 512) + key % 512 / 32;
}

/* The slot that has the key, or the empty one where it would go. */
static uint64_t *probe(const struct table *table, uint64_t key)
{
    size_t mask = table->capacity - 1, index = home_of(key) & mask;

    while (*key_at(table, index) != key && *key_at(table, index) != 0)
        index = (index + 1) & mask;
    return key_at(table, index);
}

void *table_find(const struct table *table, uint64_t key)
{
    uint64_t *slot = table->count > 0 ? probe(table, key) : NULL;

    return slot && *slot ? slot : NULL;
}

static bool grow(struct table *table)
{
    struct table larger = *table;

    larger.capacity = MAX(2 * table->capacity, FIRST_CAPACITY);
    larger.entries = pages_allocate(larger.capacity * larger.entry_size);
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (*key_at(table, i))
            memcpy(probe(&larger, *key_at(table, i)), key_at(table, i), table->entry_size);
    table_free(table);
    *table = larger;
    return true;
}

void *table_put(struct table *table, uint64_t key)
{
    if (table->count >= table->capacity / 2 && !grow(table))
        return NULL;

    uint64_t *slot = probe(table, key);
    table->count += *slot == 0;
    *slot = key;
    return slot;
}

/* Moves back those entries after it that a search could no longer reach. */
void table_remove(struct table *table, void *entry)
{
    size_t mask = table->capacity - 1, hole = (size_t)((uint8_t *)entry - table->entries) / table->entry_size;

    for (size_t next = (hole + 1) & mask; *key_at(table, next); next = (next + 1) & mask)
        if (((next - home_of(*key_at(table, next))) & mask) >= ((next - hole) & mask)) {
            memcpy(key_at(table, hole), key_at(table, next), table->entry_size);
            hole = next;
        }
    memset(key_at(table, hole), 0, table->entry_size);
    table->count--;
}

void table_free(struct table *table)
{
    pages_free(table->entries, table->capacity * table->entry_size);
    *table = (struct table){.entry_size = table->entry_size};
}

void table_prefetch(const struct table *table, uint64_t key)
{
    if (table->capacity > 0)
        prefetch(key_at(table, home_of(key) & (table->capacity - 1)));
}
