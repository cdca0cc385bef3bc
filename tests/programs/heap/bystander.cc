// bystander KIND: does something that a preloaded allocator could upset, and exits with 0 if all went well.
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <sys/mman.h>

static void *volatile sink;

static bool dlerror_outlasts_new()
{
    sink = dlopen("/nonexistent.so", RTLD_NOW);
    sink = new char[100];
    return dlerror() != nullptr;
}

// Leaks 10 MB from code that has no file and no name.
extern "C" __attribute__((noinline)) bool generated_code_allocates()
{
    static const char call_second_argument[] = "\x55\x48\x89\xe5\xff\xd6\x5d\xc3";
    void *code = mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memcpy(code, call_second_argument, sizeof(call_second_argument));
    sink = reinterpret_cast<void *(*)(size_t, void *(*)(size_t))>(code)(10000000, malloc);
    return sink != nullptr;
}

int main(int argc, char **argv)
{
    return argc == 2 &&
                   (strcmp(argv[1], "dlerror") == 0 ? dlerror_outlasts_new() : generated_code_allocates())
               ? 0
               : 1;
}
