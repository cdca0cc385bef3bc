#include "runtime/interpreter/loop.h"

#include "arm64/instruction.h"
#include "base/hash_map.h"

#define LARGEST_LOOP (512 * KIB)

/* Bytes that only look like a jump seldom agree on a function. */
#define LEAST_JUMPS 8

/* How far a jump leads that may begin at the position, if it is of the kind that reaches far; or 0. */
static int64_t far_jump_distance(const struct arch *arch, struct reader code)
{
    if (arch == &arch_arm64) {
        struct arm64_instruction instruction = arm64_instruction_at(code, 0);

        return code.position % ARM64_INSTRUCTION_SIZE == 0 && instruction.operation == ARM64_JUMP
                   ? instruction.amount
                   : 0;
    }

    const size_t start = code.position;
    const uint8_t opcode = reader_u8(&code);
    if (opcode != 0xe9 && (opcode != 0x0f || (reader_u8(&code) & 0xf0) != 0x80))
        return 0;

    int32_t distance = (int32_t)reader_u32(&code);
    return code.failed ? 0 : (int64_t)(code.position - start) + distance;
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
    for (; code.position < code.size; code.position++) {
        uint64_t target = start + code.position + (uint64_t)far_jump_distance(image->arch, code), size;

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
