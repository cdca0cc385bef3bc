#include "process/address_space.h"

/* A change moves or copies at most one chunk's mappings. */
#define CHUNK_SIZE 128

/* Neighbouring mappings, at least one. It may change only while it has a single reference. */
struct mapping_chunk {
    unsigned references;
    VECTOR(struct mapping) mappings;
};

static void hold(const struct mapping *mapping)
{
    binary_hold(mapping->binary)->mappings++;
}

static void release(const struct mapping *mapping)
{
    mapping->binary->mappings--;
    binary_release(mapping->binary);
}

static struct mapping_chunk *chunk_create(const struct mapping *mappings, size_t count)
{
    struct mapping_chunk *chunk = NEW(struct mapping_chunk);

    chunk->references = 1;
    vector_splice(&chunk->mappings, 0, 0, mappings, count);
    VECTOR_FOREACH(mapping, &chunk->mappings)
        hold(mapping);
    return chunk;
}

static void chunk_release(struct mapping_chunk *chunk)
{
    if (--chunk->references > 0)
        return;
    VECTOR_FOREACH(mapping, &chunk->mappings)
        release(mapping);
    vector_free(&chunk->mappings);
    free(chunk);
}

static uint64_t chunk_end(const struct mapping_chunk *chunk)
{
    return chunk->mappings.items[chunk->mappings.count - 1].end;
}

uint64_t address_space_end(const struct address_space *space)
{
    return space->chunks.count > 0 ? chunk_end(space->chunks.items[space->chunks.count - 1]) : 0;
}

static size_t count_chunks_before(const struct address_space *space, uint64_t address)
{
    return VECTOR_PARTITION(&space->chunks, chunk, chunk_end(*chunk) <= address);
}

/* Replaces the mappings from first to end of one chunk. Returns how many chunks then stand in its place. */
static size_t splice(struct address_space *space, size_t index, size_t first, size_t end,
                     const struct mapping *added, size_t added_count)
{
    struct mapping_chunk *chunk = space->chunks.items[index], *parts[2] = {chunk};
    size_t count = chunk->mappings.count - (end - first) + added_count, part_count = 0;

    if (count > 0) {
        if (chunk->references > 1)
            parts[0] = chunk_create(chunk->mappings.items, chunk->mappings.count);
        else
            chunk->references++;
        for (size_t i = 0; i < added_count; i++)
            hold(&added[i]);
        for (size_t i = first; i < end; i++)
            release(&parts[0]->mappings.items[i]);
        vector_splice(&parts[0]->mappings, first, end - first, added, added_count);
        part_count = 1;
    }
    if (count >= CHUNK_SIZE) {
        parts[part_count++] = chunk_create(parts[0]->mappings.items + count / 2, count - count / 2);
        while (parts[0]->mappings.count > count / 2)
            release(&parts[0]->mappings.items[--parts[0]->mappings.count]);
    }
    space->count = space->count - (end - first) + added_count;
    vector_splice(&space->chunks, index, 1, parts, part_count);
    chunk_release(chunk);
    return part_count;
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end)
{
    for (size_t index = count_chunks_before(space, start); start < end && index < space->chunks.count;) {
        const struct mapping_chunk *chunk = space->chunks.items[index];
        size_t first = VECTOR_PARTITION(&chunk->mappings, old, old->end <= start);
        size_t after = VECTOR_PARTITION(&chunk->mappings, old, old->start < end);
        struct mapping rest[2];
        size_t count = 0;

        if (first >= after)
            return;

        /* What sticks out at either side stays. */
        if (chunk->mappings.items[first].start < start) {
            rest[count] = chunk->mappings.items[first];
            rest[count++].end = start;
        }
        if (chunk->mappings.items[after - 1].end > end) {
            rest[count] = chunk->mappings.items[after - 1];
            rest[count].offset += end - rest[count].start;
            rest[count++].start = end;
        }
        index += splice(space, index, first, after, rest, count);
    }
}

void address_space_map(struct address_space *space, struct mapping mapping)
{
    if (mapping.end <= mapping.start)
        return;

    hold(&mapping); /* what it covers may have the binary's last reference */
    address_space_unmap(space, mapping.start, mapping.end);
    if (space->chunks.count == 0) {
        vector_push(&space->chunks, chunk_create(&mapping, 1));
        space->count = 1;
    } else {
        size_t before = count_chunks_before(space, mapping.start),
               index = MIN(before, space->chunks.count - 1);
        size_t place =
            VECTOR_PARTITION(&space->chunks.items[index]->mappings, old, old->end <= mapping.start);

        splice(space, index, place, place, &mapping, 1);
    }
    release(&mapping);
}

void address_space_copy(struct address_space *space, const struct address_space *original)
{
    address_space_clear(space);
    VECTOR_FOREACH(chunk, &original->chunks) {
        (*chunk)->references++;
        vector_push(&space->chunks, *chunk);
    }
    space->count = original->count;
}

void address_space_clear(struct address_space *space)
{
    VECTOR_FOREACH(chunk, &space->chunks)
        chunk_release(*chunk);
    vector_free(&space->chunks);
    space->count = 0;
}

const struct mapping *address_space_next(const struct address_space *space, uint64_t address)
{
    size_t index = count_chunks_before(space, address);

    if (index == space->chunks.count)
        return NULL;

    const struct mapping_chunk *chunk = space->chunks.items[index];
    return chunk->mappings.items + VECTOR_PARTITION(&chunk->mappings, mapping, mapping->end <= address);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = address_space_next(space, address);

    return mapping && mapping->start <= address ? mapping : NULL;
}
