/* Somewhere that has ELF files by their build ID, such as a debuginfod server. */
#pragma once

#include "base/reader.h"

/* A zeroed source has no files. */
struct debug_source {
    /* Returns a descriptor of the binary or of its debug file, which the caller verifies; -EINPROGRESS if it
     * is worth asking again later; or another negative errno value. It must not wait for the network. */
    int (*open)(void *context, struct reader build_id);
    void *context;
};
