#include "process/moved_code.h"

#include <unistd.h>

#include "base/text.h"

static void map_overlap(struct process *process, struct mapping code, const struct mapping *memory)
{
    uint64_t start = MAX(code.start, memory->start);

    address_space_map(&process->space, (struct mapping){start, MIN(code.end, memory->end),
                                                        code.offset + (start - code.start), code.binary});
}

/* The segment that a mapping of the file is of. Segments may share a page, and then only the very first is
 * certain, if it has not been replaced. */
static const struct image_segment *find_segment(const struct image *image, const struct mmap_record *mapping,
                                                const struct mapping *memory)
{
    const struct image_segment *found = NULL;
    size_t count = 0;

    if (mapping->offset == 0 && mapping->start < memory->start)
        return image->segments.items;
    VECTOR_FOREACH(segment, &image->segments)
        if (segment->is_code == !mapping->is_data && mapping->offset < segment->offset + segment->size &&
            mapping->offset + (uint64_t)getpagesize() > segment->offset) {
            found = segment;
            count++;
        }
    return count == 1 ? found : NULL;
}

/* While a file is loaded, nothing else can be where its code belongs. */
static void map_by_neighbour(struct process *process, const struct mapping *memory,
                             const struct mmap_record *neighbour, struct binary *binary)
{
    binary_load(binary);

    const struct image_segment *known = binary->image ? find_segment(binary->image, neighbour, memory) : NULL;
    if (!known)
        return;

    uint64_t bias = neighbour->start + (known->offset - neighbour->offset) - known->address;
    VECTOR_FOREACH(segment, &binary->image->segments)
        if (segment->is_code)
            map_overlap(process,
                        (struct mapping){bias + segment->address, bias + segment->address + segment->size,
                                         segment->offset, binary},
                        memory);
}

/* The executable cannot have been unloaded. A library may have been, and only /proc can tell. */
void moved_code_map(struct process *process, struct mapping memory, const struct mmap_record *mmap,
                    struct binary *neighbour)
{
    VECTOR(struct mapping) kept = {0};

    for (const struct mapping *old = address_space_next(&process->space, memory.start);
         old && old->start < memory.end; old = address_space_next(&process->space, old->end)) {
        if (old->binary->generated || old->binary == memory.binary)
            continue;
        if (process->facts.executable && text_equal(old->binary->path, process->facts.executable))
            vector_push(&kept, (struct mapping){old->start, old->end, old->offset, binary_hold(old->binary)});
        else if (!neighbour)
            process->followed_since = 0;
    }

    address_space_map(&process->space, memory);
    VECTOR_FOREACH(code, &kept) {
        map_overlap(process, *code, &memory);
        binary_release(code->binary);
    }
    vector_free(&kept);
    if (neighbour)
        map_by_neighbour(process, &memory, mmap->neighbour, neighbour);
}
