/* A stream of gzip or zstd, written to a descriptor. Functions return 0 or a negative errno value. */
#pragma once

#include "base/macros.h"

struct compressor;

/* Chosen by the end of the name; NULL if that asks for no compression. */
struct compressor *compressor_for_name(const char *name);
void compressor_destroy(struct compressor *compressor);

/* Data that is already in the chosen form, as pprof is gzip, passes through. */
int compressor_write(struct compressor *compressor, int fd, const void *data, size_t size);
int compressor_finish(struct compressor *compressor, int fd);
