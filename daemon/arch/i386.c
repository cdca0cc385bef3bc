#include <elf.h>

#include "arch/arch.h"
#include "arch/i386.h"

/* perf numbers the registers of both kinds of x86 alike. */
static int number_of_perf_bit(unsigned bit)
{
    static const int numbers[] = {I386_AX, I386_BX, I386_CX, I386_DX, I386_SI,
                                  I386_DI, I386_BP, I386_SP, I386_IP};

    return bit < ARRAY_SIZE(numbers) ? numbers[bit] : -1;
}

const struct arch arch_i386 = {
    .name = "i686",
    .elf_machine = EM_386,
    .word_size = 4,
    .ip = I386_IP,
    .sp = I386_SP,
    .fp = I386_BP,
    .preserved = {I386_BP, I386_BX, I386_SI, I386_DI},
    .preserved_count = 4,
    .perf_registers = 0x1ff,       /* AX to IP */
    .perf_tool_registers = 0xffff, /* also the flags and the segments */
    .register_from_perf = number_of_perf_bit,
};
