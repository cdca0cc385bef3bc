/* What `record --heap` needs for a command to run with libperfconv-heap.so, and to feed a private daemon. */
#pragma once

#include "base/params.h"

/* A zeroed one means that the heap is not recorded. */
struct preload {
    char *socket;              /* for the daemon to create, and to remove */
    string_vector environment; /* NAME=VALUE, for the command alone */
};

/* From the options heap and heap-interval. */
int preload_prepare(const param_list *options, struct preload *ret, struct error *error);
void preload_free(struct preload *preload);
