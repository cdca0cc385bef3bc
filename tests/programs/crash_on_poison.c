/* Preloaded into the daemon, it stands for a bug in libelf: opening a file named poison crashes. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *elf_begin(int fd, int command, void *parent)
{
    void *(*real)(int, int, void *) = dlsym(RTLD_NEXT, "elf_begin");
    char link[32], path[4096] = "";

    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof(path) - 1) > 0 && strstr(path, "/poison"))
        abort();
    return real(fd, command, parent);
}
