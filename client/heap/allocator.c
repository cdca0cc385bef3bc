/* libperfconv-heap.so: the functions of C's allocator. docs/heap.md describes the whole.
 *
 * An allocation that is not sampled costs a subtraction, and its release one look at a table; both then jump
 * to the real function. */
#include "client/heap/allocator.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "client/heap/glibc.h"

static void find_then_free(void *pointer);

/* A thread's first allocation is never skipped, so these are found before a fast path needs them. */
static struct {
    void *(*malloc)(size_t size);
    void (*free)(void *pointer);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *pointer, size_t size);
    int (*posix_memalign)(void **ret, size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*pvalloc)(size_t size);
} real = {.free = find_then_free};

/* glibc's dlsym() allocates only when it fails, and glibc itself has all of these. Threads that race here
 * store the same values. */
static void find_real(void)
{
    static atomic_bool found;

    if (atomic_load_explicit(&found, memory_order_acquire))
        return;
    real.malloc = dlsym(RTLD_NEXT, "malloc");
    real.free = dlsym(RTLD_NEXT, "free");
    real.calloc = dlsym(RTLD_NEXT, "calloc");
    real.realloc = dlsym(RTLD_NEXT, "realloc");
    real.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
    real.aligned_alloc = dlsym(RTLD_NEXT, "aligned_alloc");
    real.memalign = dlsym(RTLD_NEXT, "memalign");
    real.valloc = dlsym(RTLD_NEXT, "valloc");
    real.pvalloc = dlsym(RTLD_NEXT, "pvalloc");
    found = true;
}

static void find_then_free(void *pointer)
{
    find_real();
    real.free(pointer);
}

void *allocator_find_foreign(const char *name)
{
    struct dl_find_object allocator, other;
    uint64_t distance = sampler_distance;

    /* A failure allocates its message, which is not the program's doing. The second call frees it. */
    find_real();
    sampler_distance = UINT64_MAX;
    void *next = dlsym(RTLD_NEXT, name);
    while (!next && dlerror())
        continue;
    sampler_distance = distance;

    bool is_allocators = has_recent_glibc() && _dl_find_object((void *)real.malloc, &allocator) == 0 &&
                         _dl_find_object(next, &other) == 0 && allocator.dlfo_link_map == other.dlfo_link_map;
    return is_allocators ? NULL : next;
}

static void *allocated(void *pointer, size_t size, struct walk_start caller)
{
    if (!sampler_skips(size))
        sampler_allocated(pointer, size, caller);
    return pointer;
}

void *allocator_allocate(size_t size, size_t alignment, struct walk_start caller)
{
    void *pointer = NULL;

    if (alignment == 0)
        pointer = real.malloc(size);
    else if (real.posix_memalign(&pointer, MAX(alignment, sizeof(pointer)), size) != 0)
        pointer = NULL;
    return allocated(pointer, size, caller);
}

/* The slow halves are separate functions so that the fast ones need no frame. The library is always built
 * with optimization, so they are jumped to, and their caller is the program. */
#define SLOW_HALF __attribute__((noinline)) static

SLOW_HALF void *malloc_slowly(size_t size)
{
    find_real();
    return allocated(real.malloc(size), size, CALLER);
}

EXPORTED void *malloc(size_t size)
{
    return sampler_skips(size) ? real.malloc(size) : malloc_slowly(size);
}

SLOW_HALF void *calloc_slowly(size_t count, size_t size)
{
    find_real();
    return allocated(real.calloc(count, size), count * size, CALLER);
}

/* If the product overflows, the real one fails. */
EXPORTED void *calloc(size_t count, size_t size)
{
    return sampler_skips(count * size) ? real.calloc(count, size) : calloc_slowly(count, size);
}

SLOW_HALF void free_slowly(void *pointer)
{
    sampler_remove(pointer);
    real.free(pointer);
}

void allocator_free(void *pointer)
{
    if (__builtin_expect(ledger_may_have(pointer), 0))
        free_slowly(pointer);
    else
        real.free(pointer);
}

/* The sized forms, of C23, only add a hint. */
EXPORTED void free(void *pointer) __attribute__((alias("allocator_free")));
EXPORTED void free_sized(void *pointer, size_t size);
EXPORTED void free_aligned_sized(void *pointer, size_t alignment, size_t size);

void free_sized(void *pointer, size_t size)
{
    (void)size;
    free(pointer);
}

void free_aligned_sized(void *pointer, size_t alignment, size_t size)
{
    (void)alignment;
    (void)size;
    free(pointer);
}

/* Counts as the release of one block and the allocation of another. */
SLOW_HALF void *realloc_slowly(void *pointer, size_t size)
{
    struct block old;
    bool was_sampled = ledger_may_have(pointer) && sampler_take(pointer, &old);

    find_real();
    void *moved = real.realloc(pointer, size);
    if (was_sampled)
        sampler_settle(&old, moved || size == 0);
    return allocated(moved, size, CALLER);
}

EXPORTED void *realloc(void *pointer, size_t size)
{
    return !ledger_may_have(pointer) && sampler_skips(size) ? real.realloc(pointer, size)
                                                            : realloc_slowly(pointer, size);
}

EXPORTED void *reallocarray(void *pointer, size_t count, size_t size)
{
    size_t total;

    if (!__builtin_mul_overflow(count, size, &total))
        return realloc(pointer, total); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
    errno = ENOMEM;
    return NULL;
}

EXPORTED int posix_memalign(void **ret, size_t alignment, size_t size)
{
    find_real();
    int r = real.posix_memalign(ret, alignment, size);

    allocated(r == 0 ? *ret : NULL, size, CALLER);
    return r;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    find_real();
    return allocated(real.aligned_alloc(alignment, size), size, CALLER);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    find_real();
    return allocated(real.memalign(alignment, size), size, CALLER);
}

EXPORTED void *valloc(size_t size)
{
    find_real();
    return allocated(real.valloc(size), size, CALLER);
}

EXPORTED void *pvalloc(size_t size)
{
    find_real();
    return allocated(real.pvalloc(size), size, CALLER);
}
