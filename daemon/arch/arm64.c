#include <elf.h>

#include "arch/arch.h"
#include "arm64/instruction.h"

#define LANDING_PAD 0xd503245f /* bti c */
#define PAGE_OF_ADRP 4096

/* The code that binds lazily, before the first stub. It begins by pushing two registers. */
#define HEAD_SIZE 32
#define PUSH_X16_AND_LINK 0xa9bf7bf0

#define SHORT_STUB 16
#define LONG_STUB 24

static bool loads_page(uint32_t word)
{
    return (word & 0x9f00001f) == 0x90000010; /* adrp x16 */
}

static struct reader after_landing_pad(struct reader code)
{
    if (arm64_word_at(code, 0) == LANDING_PAD)
        reader_u32(&code);
    return code;
}

static size_t head_size(struct reader code)
{
    return arm64_word_at(after_landing_pad(code), 0) == PUSH_X16_AND_LINK ? HEAD_SIZE : 0;
}

/* With branch protection a stub is longer, even where it has only padding to show for it. */
static size_t stub_size(struct reader code)
{
    reader_bytes(&code, SHORT_STUB);
    return reader_left(&code) == 0 || loads_page(arm64_word_at(code, 0)) ? SHORT_STUB : LONG_STUB;
}

static struct plt_stub decode_stub(struct reader code, uint64_t section_address)
{
    code = after_landing_pad(code);

    const uint32_t word = arm64_word_at(code, 0);
    const struct arm64_instruction load = arm64_instruction_at(code, 1);
    if (!loads_page(word) || load.operation != ARM64_LOAD)
        return (struct plt_stub){0};

    int64_t pages = (int64_t)((int32_t)(word << 8) >> 13) * 4 + (word >> 29 & 3);
    uint64_t page = (section_address + code.position) / PAGE_OF_ADRP + (uint64_t)pages;
    return (struct plt_stub){.value = page * PAGE_OF_ADRP + (uint64_t)load.amount};
}

static const struct plt_format plt = {R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_IRELATIVE,
                                      stub_size,           decode_stub,        head_size};

static int number_of_perf_bit(unsigned bit)
{
    return bit <= ARM64_IP ? (int)bit : -1;
}

const struct arch arch_arm64 = {
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .ip = ARM64_IP,
    .sp = ARM64_SP,
    .fp = ARM64_FP,
    .link = ARM64_LINK,
    .signs_return_addresses = true,
    /* A call preserves five more, but the tables of no known code find a frame by those. */
    .preserved = {ARM64_FP, ARM64_X19, ARM64_X20, ARM64_X21, ARM64_X22, ARM64_X23},
    .preserved_count = 6,
    .perf_registers = 0x1ffffffff,
    .perf_tool_registers = 0x1ffffffff,
    .register_from_perf = number_of_perf_bit,
    .execve_function = "__arm64_sys_execve",
    .plt = &plt,
};
