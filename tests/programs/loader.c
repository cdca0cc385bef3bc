/* loader MILLISECONDS keep|close LIBRARY...: calls `enter` in each library, from main -> visit, under the
 * thread name of the library's file. Prints where each was loaded. */
#include <dlfcn.h>
#include <sys/prctl.h>

#include "workload.h"

OWN_FRAME static void visit(void (*enter)(long), long milliseconds)
{
    enter(milliseconds);
}

int main(int argc, char **argv)
{
    for (int i = 3; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);

        if (!library)
            return 1;
        prctl(PR_SET_NAME, strrchr(argv[i], '/') + 1);
        printf("%p\n", dlsym(library, "enter"));
        visit((void (*)(long))dlsym(library, "enter"), strtol(argv[1], NULL, 10));
        if (strcmp(argv[2], "close") == 0)
            dlclose(library);
    }
    return 0;
}
