#include "arch/arch.h"

#include "base/text.h"

static const struct arch *const known[] = {&arch_x86_64, &arch_i386, &arch_arm64};

const struct arch *arch_native(void)
{
#if defined(__x86_64__)
    return &arch_x86_64;
#elif defined(__aarch64__)
    return &arch_arm64;
#else
#error "perfconv does not run on this architecture"
#endif
}

const struct arch *arch_of_name(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (text_equal(known[i]->name, name))
            return known[i];
    return NULL;
}

const struct arch *arch_of_elf(uint16_t machine)
{
    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (known[i]->elf_machine == machine)
            return known[i];
    return NULL;
}

/* Higher bits are for vector registers, which vary with the processor. */
const struct arch *arch_of_perf_registers(uint64_t mask)
{
    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if ((uint32_t)known[i]->perf_tool_registers == (uint32_t)mask)
            return known[i];
    return NULL;
}

bool arch_narrow_copy(struct stack_copy *copy)
{
    const struct arch *wide = copy->arch, *narrow = wide->narrow;
    struct registers registers = {0};

    if (!narrow)
        return wide->word_size == sizeof(uint32_t);
    for (uint64_t mask = narrow->perf_registers; mask; mask &= mask - 1) {
        unsigned bit = (unsigned)__builtin_ctzll(mask);

        registers.value[narrow->register_from_perf(bit)] =
            (uint32_t)copy->registers.value[wide->register_from_perf(bit)];
    }
    copy->arch = narrow;
    copy->registers = registers;
    return true;
}
