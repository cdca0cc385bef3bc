#include "runtime/interpreter/loop.h"

#include "base/hash_map.h"

#define LARGEST_LOOP (512 * KIB)

/* Bytes that only look like a jump seldom agree on a function. */
#define LEAST_JUMPS 8

/* Whether an x86 jump with a 32-bit distance may begin here, and how long its opcode is. */
static size_t jump_opcode_size(const uint8_t *code)
{
    return code[0] == 0xe9 ? 1 : code[0] == 0x0f && (code[1] & 0xf0) == 0x80 ? 2 : 0;
}

/* The other part is the function into whose middle this one jumps most. */
struct loop loop_find(const struct image *image, uint64_t address)
{
    CLEANUP(hash_map_free) struct hash_map jumps = {0}; /* by the start of the function */
    struct loop loop = {0};
    uint64_t start = image_function_start(image, address, &loop.parts[0].size), most = LEAST_JUMPS - 1;
    struct reader segment = image_bytes_at(image, start);
    struct reader code = reader_slice(&segment, MIN(loop.parts[0].size, LARGEST_LOOP));

    loop.parts[0].start = start;
    for (size_t i = 0; i + 2 + sizeof(int32_t) <= code.size; i++) {
        size_t opcode = jump_opcode_size(code.data + i);

        if (opcode == 0)
            continue;
        reader_seek(&code, i + opcode);

        uint64_t target = start + i + opcode + sizeof(int32_t) + (uint64_t)(int32_t)reader_u32(&code), size;
        if (target - start < loop.parts[0].size)
            continue;

        uint64_t function = image_function_start(image, target, &size);
        if (function != target && ++hash_map_put(&jumps, function)->number > most) {
            most++;
            loop.parts[1].start = function;
            loop.parts[1].size = size;
        }
    }
    return loop;
}
