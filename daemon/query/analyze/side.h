/* The two selections of a comparison. */
#pragma once

enum side {
    SIDE_BASE,
    SIDE_CURRENT,
    SIDE_COUNT
};

#define BOTH_SIDES (1U << SIDE_BASE | 1U << SIDE_CURRENT)
