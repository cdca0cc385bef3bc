#include "model/frame.h"

#include "base/hash.h"

struct code_label code_label_of(const char *name, uint64_t start, uint64_t size)
{
    uint32_t hash = (uint32_t)hash_text(name, 0);

    return (struct code_label){.name = name, .hash = MAX(hash, 1), .start = start, .size = size};
}
