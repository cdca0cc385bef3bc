#include <elf.h>

#include "arch/arch.h"
#include "x86_64/registers.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define BOUND_PREFIX "\xf2"
#define JUMP_THROUGH_SLOT "\xff\x25"
#define PUSH_NUMBER "\x68"
#define LOAD_R11 "\x41\xbb"

/* Steps over these bytes if they come next. */
static bool accept_bytes(struct reader *code, const char *bytes)
{
    size_t size = strlen(bytes);

    if (reader_left(code) < size || memcmp(code->data + code->position, bytes, size) != 0)
        return false;
    code->position += size;
    return true;
}

/* sh_entsize is often 0. A short stub is a jump and padding; a long one has more, or starts otherwise. */
static size_t stub_size(struct reader code)
{
    accept_bytes(&code, BOUND_PREFIX);
    return accept_bytes(&code, JUMP_THROUGH_SLOT) && reader_bytes(&code, 4) &&
                   (accept_bytes(&code, "\x66\x90") || accept_bytes(&code, "\x90"))
               ? 8
               : 16;
}

static struct plt_stub decode_stub(struct reader code, uint64_t section_address)
{
    accept_bytes(&code, ENDBR64);
    /* With indirect branch tracking, the half that binds lazily has only its relocation's number. */
    if (accept_bytes(&code, PUSH_NUMBER))
        return (struct plt_stub){.is_numbered = true, .value = reader_u32(&code)};
    if (accept_bytes(&code, LOAD_R11))
        reader_u32(&code);
    accept_bytes(&code, BOUND_PREFIX);
    if (!accept_bytes(&code, JUMP_THROUGH_SLOT))
        return (struct plt_stub){0};

    int32_t distance = (int32_t)reader_u32(&code);
    return (struct plt_stub){.value = section_address + code.position + (uint64_t)distance};
}

static const struct plt_format plt = {R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE, stub_size,
                                      .decode_stub = decode_stub};

static int number_of_perf_bit(unsigned bit)
{
    static const int first[] = {X86_64_AX, X86_64_BX, X86_64_CX, X86_64_DX, X86_64_SI,
                                X86_64_DI, X86_64_BP, X86_64_SP, X86_64_IP};

    if (bit < ARRAY_SIZE(first))
        return first[bit];
    return bit >= 16 && bit < 24 ? X86_64_R8 + (int)bit - 16 : -1;
}

const struct arch arch_x86_64 = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .narrow = &arch_i386,
    .ip = X86_64_IP,
    .sp = X86_64_SP,
    .fp = X86_64_BP,
    .preserved = {X86_64_BX, X86_64_BP, X86_64_R12, X86_64_R13, X86_64_R14, X86_64_R15},
    .preserved_count = 6,
    .perf_registers = 0xff01ff,      /* AX to IP, and R8 to R15 */
    .perf_tool_registers = 0xff0fff, /* also the flags, CS and SS */
    .register_from_perf = number_of_perf_bit,
    .execve_function = "__x64_sys_execve",
    .plt = &plt,
};
