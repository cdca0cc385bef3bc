/* What the library needs of glibc in particular. LD_PRELOAD is inherited, so a program on another C library
 * can meet it too. That must still start, and is then left alone. */
#pragma once

#include <dlfcn.h>
#include <sys/single_threaded.h>

#include "base/macros.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#ifndef DLFO_STRUCT_HAS_EH_DBASE /* before 2.35; the library may still meet a later one */
struct dl_find_object {
    unsigned long long dlfo_flags;
    void *dlfo_map_start, *dlfo_map_end, *dlfo_link_map, *dlfo_eh_frame;
    unsigned long long reserved[7];
};

int _dl_find_object(void *address, struct dl_find_object *ret);
#endif

#pragma weak _dl_find_object
#pragma weak __libc_single_threaded

extern void *__libc_stack_end __attribute__((weak));

/* clone(), by the name that sanitizers do not wrap. */
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...) __attribute__((weak));

/* What pthread_atfork() calls. */
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *library)
    __attribute__((weak));
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* 2.35 or later, for _dl_find_object(). The older way to find unwind tables, dl_iterate_phdr(), takes the
 * loader's lock, which can deadlock inside malloc(). */
static inline bool has_recent_glibc(void)
{
    return __register_atfork && _dl_find_object;
}

static inline void call_in_forked_children(void (*function)(void))
{
    if (has_recent_glibc())
        __register_atfork(NULL, NULL, function, NULL);
}
