#include "process/address_space.h"

static void hold(const struct mapping *mapping)
{
    binary_hold(mapping->binary)->mappings++;
}

static void release(const struct mapping *mapping)
{
    mapping->binary->mappings--;
    binary_release(mapping->binary);
}

void address_space_map(struct address_space *space, struct mapping mapping)
{
    size_t first = VECTOR_PARTITION(&space->mappings, old, old->end <= mapping.start);
    size_t end = VECTOR_PARTITION(&space->mappings, old, old->start < mapping.end);
    struct mapping pieces[3];
    size_t count = 0;

    if (mapping.end <= mapping.start)
        return;

    /* The mappings from first to end give way to the new one, but for what sticks out at either side. */
    if (first < end && space->mappings.items[first].start < mapping.start) {
        pieces[count] = space->mappings.items[first];
        pieces[count++].end = mapping.start;
    }
    pieces[count++] = mapping;
    if (first < end && space->mappings.items[end - 1].end > mapping.end) {
        pieces[count] = space->mappings.items[end - 1];
        pieces[count].offset += mapping.end - pieces[count].start;
        pieces[count++].start = mapping.end;
    }

    for (size_t i = 0; i < count; i++)
        hold(&pieces[i]);
    for (size_t i = first; i < end; i++)
        release(&space->mappings.items[i]);
    vector_splice(&space->mappings, first, end - first, pieces, count);
}

void address_space_copy(struct address_space *space, const struct address_space *original)
{
    address_space_clear(space);
    vector_reserve(&space->mappings, original->mappings.count);
    VECTOR_FOREACH(mapping, &original->mappings) {
        hold(mapping);
        vector_push(&space->mappings, *mapping);
    }
}

void address_space_clear(struct address_space *space)
{
    VECTOR_FOREACH(mapping, &space->mappings)
        release(mapping);
    vector_free(&space->mappings);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t after = VECTOR_PARTITION(&space->mappings, mapping, mapping->start <= address);

    return after > 0 && address < space->mappings.items[after - 1].end ? &space->mappings.items[after - 1]
                                                                       : NULL;
}
