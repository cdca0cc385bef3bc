/* C++'s new and delete, by their mangled names.
 *
 * The C++ library's own call malloc() and free(), and each other, which a program that replaces only some
 * of them relies on; so those are just jumped to. An allocator such as jemalloc brings operators that pass
 * malloc() by. For those, ours do the work, and leave only failure to theirs, which can throw. */
#include <dlfcn.h>
#include <stdlib.h>

#include "client/heap/allocator.h"

/* No operator has more arguments, and passing too many in registers does no harm. */
typedef void *(*new_function)(size_t size, size_t second, size_t third);
typedef void (*delete_function)(void *pointer, size_t second, size_t third);

enum {
    ALIGNED = 1,
    NOTHROW = 2,
};

struct operator_state {
    const char *name;
    _Atomic(void *) forward; /* the next definition, if it is to do the work */
    atomic_bool looked_up;
};

/* There is no next definition if the C++ library came with dlopen(), to a program that is not C++. */
static void *look_up(struct operator_state *state)
{
    if (!state->looked_up) {
        state->forward = allocator_find_foreign(state->name);
        state->looked_up = true;
    }
    return state->forward;
}

static void *fail(const char *name, unsigned form, size_t size, size_t second, size_t third)
{
    static const char *const libraries[] = {"libstdc++.so.6", "libc++abi.so.1", "libc++.so.1"};
    new_function next = dlsym(RTLD_NEXT, name);

    for (size_t i = 0; !next && i < ARRAY_SIZE(libraries); i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);

        next = library ? dlsym(library, name) : NULL;
    }
    if (!next && !(form & NOTHROW))
        abort();
    return next ? next(size, second, third) : NULL;
}

__attribute__((noinline)) static void *new_slowly(size_t size, size_t second, size_t third,
                                                  struct operator_state *state, unsigned form)
{
    new_function next = look_up(state);

    if (next)
        return next(size, second, third);

    void *pointer = allocator_allocate(MAX(size, 1), form & ALIGNED ? second : 0, CALLER);
    return pointer ? pointer : fail(state->name, form, size, second, third);
}

__attribute__((noinline)) static void delete_slowly(void *pointer, size_t second, size_t third,
                                                    struct operator_state *state)
{
    delete_function next = look_up(state);

    if (next)
        next(pointer, second, third);
    else
        allocator_free(pointer);
}

/* Looked up before main() rather than at first use, where dlsym() would clear what dlerror() has to tell. */
#define DEFINE_STATE(symbol)                                        \
    static struct operator_state state##symbol = {.name = #symbol}; \
    __attribute__((constructor)) static void find##symbol(void)     \
    {                                                               \
        look_up(&state##symbol);                                    \
    }

#define DEFINE_NEW(symbol, form)                                                                         \
    DEFINE_STATE(symbol)                                                                                 \
    EXPORTED void *symbol(size_t size, size_t second, size_t third);                                     \
    void *symbol(size_t size, size_t second, size_t third)                                               \
    {                                                                                                    \
        new_function next = state##symbol.forward;                                                       \
        return next ? next(size, second, third) : new_slowly(size, second, third, &state##symbol, form); \
    }

#define DEFINE_DELETE(symbol)                                                                        \
    DEFINE_STATE(symbol)                                                                             \
    EXPORTED void symbol(void *pointer, size_t second, size_t third);                                \
    void symbol(void *pointer, size_t second, size_t third)                                          \
    {                                                                                                \
        delete_function next = state##symbol.forward;                                                \
        next ? next(pointer, second, third) : delete_slowly(pointer, second, third, &state##symbol); \
    }

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
DEFINE_NEW(_Znwm, 0)
DEFINE_NEW(_Znam, 0)
DEFINE_NEW(_ZnwmRKSt9nothrow_t, NOTHROW)
DEFINE_NEW(_ZnamRKSt9nothrow_t, NOTHROW)
DEFINE_NEW(_ZnwmSt11align_val_t, ALIGNED)
DEFINE_NEW(_ZnamSt11align_val_t, ALIGNED)
DEFINE_NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, ALIGNED | NOTHROW)
DEFINE_NEW(_ZnamSt11align_val_tRKSt9nothrow_t, ALIGNED | NOTHROW)

DEFINE_DELETE(_ZdlPv)
DEFINE_DELETE(_ZdaPv)
DEFINE_DELETE(_ZdlPvm)
DEFINE_DELETE(_ZdaPvm)
DEFINE_DELETE(_ZdlPvRKSt9nothrow_t)
DEFINE_DELETE(_ZdaPvRKSt9nothrow_t)
DEFINE_DELETE(_ZdlPvSt11align_val_t)
DEFINE_DELETE(_ZdaPvSt11align_val_t)
DEFINE_DELETE(_ZdlPvmSt11align_val_t)
DEFINE_DELETE(_ZdaPvmSt11align_val_t)
DEFINE_DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t)
DEFINE_DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
