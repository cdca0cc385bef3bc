/* An output that compresses into another, for formats that are gzip files by definition. */
#pragma once

#include "export/output.h"

struct gzip_output {
    struct output plain; /* write here */
    struct output *compressed;
    struct libdeflate_compressor *compressor;
    struct buffer member; /* plain bytes, until there are enough for a gzip member */
};

/* gzip must not move afterwards. Free it whatever the result. */
int gzip_output_begin(struct gzip_output *gzip, struct output *compressed, struct error *error);

/* Ends the stream. Flushing the compressed output is left to the caller. */
int gzip_output_end(struct gzip_output *gzip, struct error *error);
void gzip_output_free(struct gzip_output *gzip);

/* Without an output, for data that is whole in memory: gzip_append() adds it as one gzip member. */
int gzip_create_compressor(struct libdeflate_compressor **ret, struct error *error);
void gzip_append(struct libdeflate_compressor *compressor, const struct buffer *plain,
                 struct buffer *compressed);
