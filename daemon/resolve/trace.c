#include "resolve/trace.h"

#include "base/hash.h"

struct code_label code_label_of(const char *name, uint64_t start, uint64_t size)
{
    uint32_t hash = (uint32_t)hash_bytes(name, strlen(name), 0);

    return (struct code_label){.name = name, .hash = MAX(hash, 1), .start = start, .size = size};
}

struct frame frame_hold(const struct frame *frame, struct arena *labels)
{
    struct frame held = {binary_hold(frame->binary), frame->address, frame->label};

    for (const struct code_label **link = &held.label; *link;) {
        struct code_label *label = ARENA_NEW(labels, struct code_label);

        *label = **link;
        if (label->name)
            label->name = arena_copy(labels, label->name, strlen(label->name));
        if (label->file)
            label->file = arena_copy(labels, label->file, strlen(label->file));
        *link = label;
        link = &label->inlined_into;
    }
    return held;
}
