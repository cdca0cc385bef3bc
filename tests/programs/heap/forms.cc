// Calls every form of allocation from a function of its own. Each allocates 30 blocks and leaks 10.
#include <initializer_list>
#include <malloc.h>
#include <new>
#include <thread>

#include "../workload.h"

struct Plain {
    char bytes[200];
};

struct alignas(256) Aligned {
    char bytes[512];
};

static void *volatile sink;

#define FORM(name, allocate, release)    \
    extern "C" OWN_FRAME void name(void) \
    {                                    \
        for (int i = 0; i < 30; i++) {   \
            auto *block = allocate;      \
            sink = block;                \
            if (i % 3 != 0)              \
                release;                 \
        }                                \
    }

extern "C" OWN_FRAME void *memalign_as_posix(size_t size)
{
    void *block;
    return posix_memalign(&block, 64, size) == 0 ? block : nullptr;
}

FORM(by_malloc, malloc(100), free(block))
FORM(by_calloc, calloc(11, 10), free(block))
FORM(by_realloc, realloc(sink = malloc(7), 120), free(block))
FORM(by_posix_memalign, memalign_as_posix(130), free(block))
FORM(by_aligned_alloc, aligned_alloc(64, 192), free(block))
FORM(by_valloc, valloc(150), free(block))
FORM(by_memalign, memalign(64, 160), free(block))
FORM(by_new, new Plain, delete block)
FORM(by_new_array, new char[210], delete[] block)
FORM(by_new_nothrow, new (std::nothrow) Plain, delete block)
FORM(by_new_aligned, new Aligned, delete block)

// A block that realloc fails to grow is still there, and new still throws.
extern "C" OWN_FRAME bool by_failing(void)
{
    volatile size_t huge = size_t{1} << 60;

    sink = malloc(170);
    if (realloc(sink, huge) || new (std::nothrow) char[huge])
        return false;
    try {
        sink = new char[huge];
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

int main()
{
    for (auto form :
         {by_malloc, by_calloc, by_realloc, by_posix_memalign, by_aligned_alloc, by_valloc, by_memalign})
        form();
    for (auto form : {by_new, by_new_array, by_new_nothrow, by_new_aligned})
        std::thread(form).join();
    return !by_failing();
}
