#include "export/gzip_output.h"

#define STEP_SIZE (64 * KIB)

enum {
    GZIP_WRAPPER = 16, /* added to the window's bits */
    MEMORY_LEVEL = 8,  /* zlib's default */
};

static void compress_input(struct gzip_output *gzip, int flush)
{
    struct buffer *buffer = &gzip->compressed->buffer;

    do {
        gzip->stream.next_out = buffer_reserve(buffer, STEP_SIZE);
        gzip->stream.avail_out = STEP_SIZE;
        deflate(&gzip->stream, flush); /* cannot fail on a sound stream that has room to write */
        buffer->size += STEP_SIZE - gzip->stream.avail_out;
    } while (gzip->stream.avail_out == 0);
}

static int deliver(void *context, const void *data, size_t size)
{
    struct gzip_output *gzip = context;
    struct error unused; /* the plain output's caller words the same failure */
    int r = 0;

    for (size_t done = 0; r >= 0 && done < size; done += STEP_SIZE) {
        gzip->stream.next_in = (Bytef *)data + done;
        gzip->stream.avail_in = (uInt)MIN(size - done, STEP_SIZE);
        compress_input(gzip, Z_NO_FLUSH);
        r = output_drain(gzip->compressed, &unused);
    }
    return r;
}

int gzip_output_begin(struct gzip_output *gzip, struct output *compressed, struct error *error)
{
    *gzip = (struct gzip_output){.plain = {.deliver = deliver, .context = gzip}, .compressed = compressed};

    int r = deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER, MEMORY_LEVEL,
                         Z_DEFAULT_STRATEGY);
    return r == Z_OK ? 0 : error_set(error, -ENOMEM, "cannot start compressing: %s", zError(r));
}

int gzip_output_end(struct gzip_output *gzip, struct error *error)
{
    int r = output_flush(&gzip->plain, error);

    if (r >= 0)
        compress_input(gzip, Z_FINISH);
    return r;
}

void gzip_output_free(struct gzip_output *gzip)
{
    deflateEnd(&gzip->stream);
    buffer_free(&gzip->plain.buffer);
}
