/* An instruction that a test can find by its bytes, in a function that is always inlined. */
#pragma once

#define INLINED static inline __attribute__((always_inline))

INLINED void innermost(void) /* mark: innermost declared */
{
    __asm__ volatile("movl $0x5eed0001, %%eax" ::: "eax"); /* mark: innermost */
}
