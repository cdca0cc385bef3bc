#pragma once

#include <stdint.h>
#include <sys/random.h>

/* For salts and unique names. It never waits, so early in boot it is no secret fit for a key. */
static inline uint64_t random_number(void)
{
    uint64_t number = 0;

    (void)!getrandom(&number, sizeof(number), GRND_INSECURE);
    return number;
}
