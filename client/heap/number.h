/* In place of strtoul(), which glibc 2.38 and later link to a name that other C libraries lack. */
#pragma once

#include "base/macros.h"

/* Steps over spaces, and then digits in base 10 or 16. Gives UINT64_MAX for a number that is larger. */
static inline uint64_t take_number(const char **text, unsigned base)
{
    uint64_t value = 0;

    while (**text == ' ')
        ++*text;
    for (;; ++*text) {
        const char letter = **text;
        const unsigned digit = letter >= '0' && letter <= '9'   ? (unsigned)(letter - '0')
                               : letter >= 'a' && letter <= 'f' ? (unsigned)(letter - 'a' + 10)
                                                                : base;

        if (digit >= base)
            return value;
        value = value > (UINT64_MAX - digit) / base ? UINT64_MAX : value * base + digit;
    }
}
