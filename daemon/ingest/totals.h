/* What became of the samples since a recorder began. Unlike the sums of a store, these only grow. */
#pragma once

#include "model/problem.h"

struct sample_totals {
    uint64_t stored;
    uint64_t problems[PROBLEM_COUNT];
};
