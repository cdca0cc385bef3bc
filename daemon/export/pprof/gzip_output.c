#include "export/pprof/gzip_output.h"

#include <libdeflate.h>

/* libdeflate is several times as fast as zlib, but cannot stream. So a large file is a series of gzip
 * members, which readers take as one. */
#define MEMBER_SIZE (4 * MIB)
#define LEVEL 1

int gzip_create_compressor(struct libdeflate_compressor **ret, struct error *error)
{
    *ret = libdeflate_alloc_compressor(LEVEL);
    return *ret ? 0 : error_set(error, -ENOMEM, "cannot start compressing: out of memory");
}

void gzip_append(struct libdeflate_compressor *compressor, const struct buffer *plain,
                 struct buffer *compressed)
{
    size_t bound = libdeflate_gzip_compress_bound(compressor, plain->size);
    uint8_t *room = buffer_reserve(compressed, bound);

    compressed->size += libdeflate_gzip_compress(compressor, plain->data, plain->size, room, bound);
}

static void compress_member(struct gzip_output *gzip)
{
    gzip_append(gzip->compressor, &gzip->member, &gzip->compressed->buffer);
    gzip->member.size = 0;
}

static int deliver(void *context, const void *data, size_t size)
{
    struct gzip_output *gzip = context;
    struct error unused; /* the plain output's caller words the same failure */

    if (gzip->member.size >= MEMBER_SIZE)
        compress_member(gzip);
    buffer_add(&gzip->member, data, size);
    return output_drain(gzip->compressed, &unused);
}

int gzip_output_begin(struct gzip_output *gzip, struct output *compressed, struct error *error)
{
    *gzip = (struct gzip_output){
        .plain = {.deliver = deliver, .context = gzip},
        .compressed = compressed,
    };
    return gzip_create_compressor(&gzip->compressor, error);
}

int gzip_output_end(struct gzip_output *gzip, struct error *error)
{
    int r = output_flush(&gzip->plain, error);

    if (r >= 0)
        compress_member(gzip);
    return r;
}

void gzip_output_free(struct gzip_output *gzip)
{
    libdeflate_free_compressor(gzip->compressor);
    buffer_free(&gzip->member);
    buffer_free(&gzip->plain.buffer);
}
