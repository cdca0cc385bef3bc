#include "client/compressor.h"

#define ZLIB_CONST
#include <errno.h>
#include <zlib.h>
#include <zstd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#define GZIP_MAGIC "\x1f\x8b\x08"
#define GZIP_WINDOW (MAX_WBITS + 16) /* zlib's way of asking for a gzip header */
#define GZIP_MEMORY_LEVEL 8

struct compressor {
    ZSTD_CCtx *zstd; /* NULL for gzip */
    z_stream gzip;
    bool begun, passes_through;
    uint8_t block[128 * KIB];
};

struct compressor *compressor_for_name(const char *name)
{
    bool zstd = text_ends_with(name, ".zst");

    if (!zstd && !text_ends_with(name, ".gz"))
        return NULL;

    struct compressor *compressor = NEW(struct compressor);
    if (zstd ? !(compressor->zstd = ZSTD_createCCtx())
             : deflateInit2(&compressor->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
                            GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        abort(); /* out of memory, as in xmalloc() */
    if (zstd)
        ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_checksumFlag, 1);
    return compressor;
}

void compressor_destroy(struct compressor *compressor)
{
    if (!compressor)
        return;
    if (compressor->zstd)
        ZSTD_freeCCtx(compressor->zstd);
    else
        deflateEnd(&compressor->gzip);
    free(compressor);
}

static int write_zstd(struct compressor *compressor, int fd, const void *data, size_t size, bool last)
{
    ZSTD_inBuffer input = {data, size, 0};

    for (;;) {
        ZSTD_outBuffer output = {compressor->block, sizeof(compressor->block), 0};
        size_t left =
            ZSTD_compressStream2(compressor->zstd, &output, &input, last ? ZSTD_e_end : ZSTD_e_continue);
        int r = ZSTD_isError(left) ? -ENOMEM : file_write_all(fd, output.dst, output.pos);

        if (r < 0 || (last ? left == 0 : input.pos == input.size))
            return r;
    }
}

static int write_gzip(struct compressor *compressor, int fd, const void *data, size_t size, bool last)
{
    z_stream *stream = &compressor->gzip;
    int r;

    stream->next_in = data;
    stream->avail_in = (uInt)size;
    do {
        stream->next_out = compressor->block;
        stream->avail_out = sizeof(compressor->block);
        if (deflate(stream, last ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_ERROR)
            return -EIO;
        r = file_write_all(fd, compressor->block, sizeof(compressor->block) - stream->avail_out);
    } while (r >= 0 && stream->avail_out == 0);
    return r;
}

int compressor_write(struct compressor *compressor, int fd, const void *data, size_t size)
{
    if (!compressor->begun && !compressor->zstd && size >= strlen(GZIP_MAGIC))
        compressor->passes_through = memcmp(data, GZIP_MAGIC, strlen(GZIP_MAGIC)) == 0;
    compressor->begun = true;
    if (compressor->passes_through)
        return file_write_all(fd, data, size);
    return (compressor->zstd ? write_zstd : write_gzip)(compressor, fd, data, size, false);
}

int compressor_finish(struct compressor *compressor, int fd)
{
    if (compressor->passes_through)
        return 0;
    return (compressor->zstd ? write_zstd : write_gzip)(compressor, fd, NULL, 0, true);
}
