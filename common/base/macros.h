/* The macros that any file may need. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* These evaluate their arguments twice. */
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* -1, 0 or 1, for qsort(). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Calls function(&variable) when the variable goes out of scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))

/* Defines function##p, the form of a destructor that CLEANUP() can call. */
#define DEFINE_CLEANUP(type, function)             \
    static inline void function##p(type *variable) \
    {                                              \
        if (*variable)                             \
            function(*variable);                   \
    }

/* Moves a pointer out of a variable, so that the variable's cleanup leaves it alone. */
#define TAKE(variable)                            \
    ({                                            \
        __typeof__(variable) taken_ = (variable); \
        (variable) = NULL;                        \
        taken_;                                   \
    })

/* GCC takes a function that only prefetches for one without effects, and drops its calls. The empty assembly
 * prevents that. */
static inline void prefetch(const void *address)
{
    __builtin_prefetch(address);
    __asm__ volatile("");
}
