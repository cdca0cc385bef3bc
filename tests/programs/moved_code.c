/* moved_code MILLISECONDS [wait]: replaces its code by a copy in anonymous memory, as loaders for huge pages
 * do, and then spends its time in enter -> a -> b. Built as a library, it does so when it is loaded. */
#include <link.h>
#include <sys/mman.h>

#include "workload.h"

#define PAGE 4096UL

OWN_FRAME static void b(void)
{
    BURN(1000000);
}

OWN_FRAME static void a(void)
{
    b();
}

static int move_own_code(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        unsigned long start = object->dlpi_addr + segment->p_vaddr;

        if (segment->p_type != PT_LOAD || (unsigned long)a - start >= segment->p_memsz)
            continue;

        char *code = (char *)(start & -PAGE); // NOLINT(performance-no-int-to-ptr)
        size_t length = (start % PAGE + segment->p_memsz + PAGE - 1) & -PAGE;
        char *copy =
            mmap(NULL, length, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        memcpy(copy, code, length);
        if (mremap(copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, code) != code ||
            mprotect(code, length, PROT_READ | PROT_EXEC) < 0)
            exit(1);
    }
    return 0;
}

__attribute__((constructor)) OWN_FRAME static void enter(int argc, char **argv)
{
    dl_iterate_phdr(move_own_code, NULL);

    long end = workload_begin(argc, argv);
    for (end += thread_milliseconds(); thread_milliseconds() < end;)
        a();
    exit(0);
}

int main(void)
{
    return 0;
}
