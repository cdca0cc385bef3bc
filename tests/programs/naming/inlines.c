/* outer() holds middle(), which holds innermost(). It is looked at, never run. */
#include "inlines.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

volatile int counter;

int outer(int count);
void discarded(void);

/* Long enough that, counted from address 0, its lines cover the code that is kept. */
void discarded(void)
{
#pragma GCC unroll 100
    for (int i = 0; i < 100; i++) {
        counter++;
        __asm__ volatile(".skip 100, 0x90");
    }
}

INLINED void middle(int count)
{
    for (int i = 0; i < count; i++) {
        if (__builtin_expect(counter == 7, 0))
            abort();
        innermost(); /* mark: middle */
        counter += i;
    }
}

__attribute__((noinline)) int outer(int count) /* mark: outer declared */
{
    middle(count); /* mark: outer */
    return counter;
}

int main(int argc, char **argv)
{
    puts(argv[0]);
    return outer((int)strlen(argv[argc - 1]));
}
