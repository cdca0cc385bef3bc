#include "import/decoder.h"

#define ZLIB_CONST
#include <errno.h>
#include <iconv.h>
#include <limits.h>
#include <zlib.h>
#include <zstd.h>

#include "base/memory.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

struct decoder {
    const char *name;
    bool at_end;

    /* One of these is set. */
    z_stream *gzip;
    ZSTD_DStream *zstd;
    iconv_t utf16;
};

struct decoder *decoder_create_zstd(void)
{
    struct decoder *decoder = NEW(struct decoder);

    *decoder = (struct decoder){"zstd", .zstd = ZSTD_createDStream()};
    if (!decoder->zstd)
        abort();
    return decoder;
}

static struct decoder *create_gzip(void)
{
    struct decoder *decoder = NEW(struct decoder);

    *decoder = (struct decoder){"gzip", .gzip = NEW(z_stream)};
    if (inflateInit2(decoder->gzip, GZIP_WINDOW_BITS) != Z_OK)
        abort();
    return decoder;
}

static struct decoder *create_utf16(void)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");

    if ((intptr_t)converter == -1)
        return NULL;

    struct decoder *decoder = NEW(struct decoder);
    *decoder = (struct decoder){"UTF-16", .at_end = true, .utf16 = converter};
    return decoder;
}

struct decoder *decoder_detect(struct reader start)
{
    uint32_t magic = reader_u32(&start);

    if (magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
        return decoder_create_zstd();
    if ((uint16_t)magic == 0x8b1f)
        return create_gzip();
    if ((uint16_t)magic == 0xfeff || (uint16_t)magic == 0xfffe)
        return create_utf16();
    return NULL;
}

void decoder_destroy(struct decoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->gzip)
        inflateEnd(decoder->gzip);
    if (decoder->utf16)
        iconv_close(decoder->utf16);
    ZSTD_freeDStream(decoder->zstd);
    free(decoder->gzip);
    free(decoder);
}

const char *decoder_name(const struct decoder *decoder)
{
    return decoder->name;
}

bool decoder_is_at_end(const struct decoder *decoder)
{
    return decoder->at_end;
}

/* What is left of both sides of a step. */
struct transfer {
    const uint8_t *from;
    size_t available;
    uint8_t *to;
    size_t room;
};

static bool run_gzip(struct decoder *decoder, struct transfer *transfer)
{
    z_stream *stream = decoder->gzip;
    uInt offered = (uInt)MIN(transfer->available, UINT_MAX);

    if (decoder->at_end && offered == 0)
        return true;
    if (decoder->at_end) /* another member follows */
        inflateReset(stream);
    stream->next_in = transfer->from;
    stream->avail_in = offered;
    stream->next_out = transfer->to;
    stream->avail_out = (uInt)transfer->room;

    int result = inflate(stream, Z_NO_FLUSH);
    decoder->at_end = result == Z_STREAM_END;
    transfer->available -= offered - stream->avail_in;
    transfer->room = stream->avail_out;
    return result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR;
}

static bool run_zstd(struct decoder *decoder, struct transfer *transfer)
{
    ZSTD_inBuffer from = {transfer->from, transfer->available, 0};
    ZSTD_outBuffer to = {transfer->to, transfer->room, 0};
    size_t result = ZSTD_decompressStream(decoder->zstd, &to, &from);

    if (from.pos > 0 || to.pos > 0)
        decoder->at_end = result == 0;
    transfer->available -= from.pos;
    transfer->room -= to.pos;
    return !ZSTD_isError(result);
}

static bool run_utf16(const struct decoder *decoder, struct transfer *transfer)
{
    char *from = (char *)transfer->from, *to = (char *)transfer->to;

    return transfer->available == 0 ||
           iconv(decoder->utf16, &from, &transfer->available, &to, &transfer->room) != (size_t)-1 ||
           errno != EILSEQ;
}

int decoder_run(struct decoder *decoder, struct reader *source, size_t room, struct buffer *output)
{
    struct reader rest = *source;
    size_t available = reader_left(source);
    struct transfer transfer = {reader_bytes(&rest, available), available, buffer_reserve(output, room),
                                room};
    bool good = decoder->gzip   ? run_gzip(decoder, &transfer)
                : decoder->zstd ? run_zstd(decoder, &transfer)
                                : run_utf16(decoder, &transfer);

    reader_bytes(source, available - transfer.available);
    output->size += room - transfer.room;
    return good ? 0 : -EBADMSG;
}
