/* Where a format writes: append to the buffer, and call output_drain() now and then. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct output {
    struct buffer buffer;
    /* Takes bytes, waiting while the reader is behind. Fails with -ECANCELED once the reader has gone. */
    int (*deliver)(void *context, const void *data, size_t size);
    void *context;
};

/* Delivers the buffer if it has grown large, so it is cheap to call for every sample. */
int output_drain(struct output *output, struct error *error);

/* Appends and drains piece by piece, so that much data is never in memory twice. */
int output_copy(struct output *output, const uint8_t *data, size_t size, struct error *error);

/* Delivers what is left. Formats leave this to their caller. */
int output_flush(struct output *output, struct error *error);
