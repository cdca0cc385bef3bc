/* Puts a file of the source tree into the program. The Makefile must name it as a prerequisite. */
#pragma once

/* Defines `const char name[]` as the file's contents and a NUL. path is relative to the top of the tree. */
#define EMBED_TEXT(name, path)                                                               \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")))
