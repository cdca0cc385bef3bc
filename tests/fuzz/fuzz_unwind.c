/* Unwinding. The input is a walk's registers and stack, as 16-bit words, and then an ELF file. */
#include <assert.h>

#include "tests/fuzz/harness.h"
#include "unwind/unwinder.h"

#define CODE_ADDRESS UINT64_C(0x555500000000)
#define GENERATED_ADDRESS UINT64_C(0x200000000)
#define STACK_ADDRESS UINT64_C(0x7ffc00000000)
#define OTHER_STACK_ADDRESS UINT64_C(0xc000000000)
#define STACK_WORDS 64
#define LEAVES 24

/* Random 64-bit words would never point at anything. */
static uint64_t read_word(struct reader *input)
{
    uint16_t word = reader_u16(input);
    const uint64_t bases[] = {CODE_ADDRESS, STACK_ADDRESS,       GENERATED_ADDRESS, 0,
                              CODE_ADDRESS, OTHER_STACK_ADDRESS, INT64_MAX,         -UINT64_C(0x2000)};

    return bases[word >> 13] + (word & 0x1fff);
}

static void walk(const struct address_space *space, const struct stack_copy *copy, struct binary *unknown)
{
    static struct unwinder *unwinder;
    frame_vector frames = {0};
    uint64_t size;

    if (!unwinder)
        unwinder = unwinder_create();
    unwinder_walk(unwinder, space, copy, NULL, unknown, &frames);
    assert(frames.count >= 1 && frames.count <= TRACE_MAX_DEPTH);
    if (frames.items[0].binary->image)
        image_function_start(frames.items[0].binary->image, frames.items[0].address, &size);
    vector_free(&frames);
}

void fuzz_one(struct reader input)
{
    uint64_t words[STACK_WORDS];
    struct stack_copy copy = {&arch_x86_64, .stack = {STACK_ADDRESS, (const uint8_t *)words, sizeof(words)}};
    struct address_space space = {0};
    uint8_t stride = reader_u8(&input);

    copy.other = (struct memory_copy){OTHER_STACK_ADDRESS, copy.stack.bytes, reader_u8(&input)};
    copy.code = (struct memory_copy){0, copy.stack.bytes, 64};
    copy.resume_ip = read_word(&input);
    copy.resume_sp = read_word(&input);
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        copy.registers.value[i] = read_word(&input);
    for (size_t i = 0; i < STACK_WORDS; i++)
        words[i] = read_word(&input);

    /* The name is one that the unwinder treats specially. */
    struct binary *binary = binary_of_file("/bin/python", fuzz_file(input));
    struct binary *generated = binary_create("[jit]", ADDRESS_RUN_TIME, PROBLEM_NO_SYMBOL);
    generated->generated = true;
    binary_load(binary);
    if (binary->image && binary->image->arch == &arch_arm64)
        copy.arch = &arch_arm64;
    address_space_map(&space, (struct mapping){CODE_ADDRESS, CODE_ADDRESS + MIB, 0, binary});
    address_space_map(&space, (struct mapping){GENERATED_ADDRESS, GENERATED_ADDRESS + MIB, 0, generated});
    for (int i = 0; i < LEAVES; i++, copy.registers.value[copy.arch->ip] += stride)
        walk(&space, &copy, generated);
    address_space_clear(&space);
    binary_release(generated);
    binary_release(binary);
}
