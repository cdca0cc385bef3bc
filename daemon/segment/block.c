#include "segment/block.h"

#include <assert.h>
#include <zstd.h>

#include "base/reader.h"

/* How a column is written. schema/segment.sql specifies each. */
enum coding {
    CONSTANT,
    PLAIN,
    DELTA,
    FRESH
};

/* Samples come in smaller blocks, because a query unpacks only those of its own time. */
static const struct layout {
    size_t rows_per_block;
    size_t column_count;
    enum coding codings[MAX_COLUMNS]; /* used unless the column is constant */
    size_t optional_columns;          /* the last ones, which blocks of an earlier format lack */
} layouts[BLOCK_KIND_COUNT] = {
    [BLOCK_STRINGS] = {BLOCK_MAX_ROWS, 1, {PLAIN}, 0},
    [BLOCK_FUNCTIONS] = {32 * KIB, 8, {FRESH, FRESH, FRESH, PLAIN, DELTA, PLAIN, PLAIN, PLAIN}, 1},
    [BLOCK_LOCATIONS] = {64 * KIB, 2, {PLAIN, DELTA}, 0},
    [BLOCK_LINES] = {32 * KIB, 5, {DELTA, PLAIN, FRESH, FRESH, PLAIN}, 0},
    [BLOCK_NODES] = {128 * KIB, 2, {FRESH, FRESH}, 0},
    [BLOCK_SAMPLES] = {16 * KIB, 9, {DELTA, PLAIN, PLAIN, PLAIN, FRESH, PLAIN, PLAIN, PLAIN, DELTA}, 0},
};

size_t block_column_count(enum block_kind kind)
{
    return layouts[kind].column_count;
}

static void rows_reserve(struct rows *rows, size_t count)
{
    size_t capacity = rows->capacity;

    for (size_t i = 0; count > rows->capacity && i < layouts[rows->kind].column_count; i++) {
        capacity = rows->capacity;
        rows->column[i] = vector_grow(rows->column[i], &capacity, count, sizeof(uint64_t));
    }
    rows->capacity = capacity;
}

void rows_free(struct rows *rows)
{
    for (size_t i = 0; i < layouts[rows->kind].column_count; i++)
        memory_resize(rows->column[i], rows->capacity * sizeof(uint64_t), 0);
    *rows = (struct rows){.kind = rows->kind};
}

void rows_add(struct rows *rows, const uint64_t *values)
{
    rows_reserve(rows, rows->count + 1);
    for (size_t i = 0; i < layouts[rows->kind].column_count; i++)
        rows->column[i][rows->count] = values[i];
    rows->count++;
}

void rows_get(const struct rows *rows, size_t index, uint64_t *values)
{
    for (size_t i = 0; i < layouts[rows->kind].column_count; i++)
        values[i] = rows->column[i][index];
}

static uint64_t magnitude(uint64_t difference)
{
    return difference >> 63 ? -difference : difference;
}

static uint64_t common_divisor(const uint64_t *values, size_t count)
{
    uint64_t divisor = 0;

    for (size_t i = 1; i < count && divisor != 1; i++)
        for (uint64_t other = magnitude(values[i] - values[i - 1]); other > 0;) {
            uint64_t remainder = divisor % other;

            divisor = other;
            other = remainder;
        }
    return divisor > 0 && divisor <= INT64_MAX ? divisor : 1;
}

static uint8_t *encode_deltas(const uint64_t *values, size_t count, uint8_t *out)
{
    int64_t divisor = (int64_t)common_divisor(values, count);

    out = put_varint(put_varint(out, values[0]), (uint64_t)divisor);
    for (size_t i = 1; i < count; i++) {
        int64_t step = (int64_t)(values[i] - values[i - 1]);

        if (divisor > 1)
            step /= divisor;
        out = put_varint(out, (uint64_t)step << 1 ^ (uint64_t)(step >> 63));
    }
    return out;
}

/* Returns the end of what it wrote. */
static uint8_t *encode_column(const uint64_t *values, size_t count, enum coding coding, uint8_t *out)
{
    uint64_t highest = 0;

    if (memcmp(values, values + 1, (count - 1) * sizeof(*values)) == 0)
        coding = CONSTANT;
    *out++ = (uint8_t)coding;
    if (coding == CONSTANT)
        return put_varint(out, values[0]);
    if (coding == DELTA)
        return encode_deltas(values, count, out);
    for (size_t i = 0; i < count; i++) {
        uint64_t value = values[i];

        out = put_varint(out, coding == PLAIN   ? value
                              : value > highest ? (value - highest) * 2 - 1
                                                : value * 2);
        highest = MAX(highest, value);
    }
    return out;
}

static size_t longest_column(size_t count)
{
    const size_t longest_varint = 10;

    return (count + 2) * longest_varint;
}

static void decode_column(struct reader *in, size_t count, uint64_t *values)
{
    struct reader reader = *in; /* a local, so that the compiler knows values cannot alias it */
    uint8_t coding = reader_u8(&reader);
    uint64_t previous = coding == CONSTANT || coding == DELTA ? reader_varint(&reader) : 0;

    if (coding == CONSTANT) {
        for (size_t i = 0; i < count; i++)
            values[i] = previous;
    } else if (coding == PLAIN) {
        for (size_t i = 0; i < count; i++)
            values[i] = reader_varint(&reader);
    } else if (coding == DELTA) {
        uint64_t divisor = reader_varint(&reader);

        values[0] = previous;
        for (size_t i = 1; i < count; i++) {
            uint64_t code = reader_varint(&reader);

            values[i] = previous += (code >> 1 ^ -(code & 1)) * divisor;
        }
    } else if (coding == FRESH) {
        for (size_t i = 0; i < count; i++) {
            uint64_t code = reader_varint(&reader);

            previous += code & 1 ? code / 2 + 1 : 0;
            values[i] = code & 1 ? previous : code / 2;
        }
    } else {
        reader_fail(&reader);
    }
    *in = reader;
}

static ZSTD_CCtx *compressor_of(struct block_codec *codec)
{
    bool tight = codec->packing == PACK_TIGHTLY;

    if (!codec->compressor) {
        codec->compressor = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_checksumFlag, 1);

        ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_hashLog, tight ? 17 : 12);
        ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_minMatch, tight ? 4 : 6);
    }

    /* A negative level does without entropy tables, which for a small block cost more time than all else. */
    ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_compressionLevel,
                           tight                         ? 9
                           : codec->plain.size < 2 * KIB ? -1
                                                         : 1);
    return codec->compressor;
}

/* Ending a zstd block at each column's end gives every column entropy tables of its own. */
static void compress(struct block_codec *codec, const size_t *ends, size_t count, struct buffer *out)
{
    const size_t worth_a_block = codec->packing == PACK_TIGHTLY ? 256 : 2 * KIB;
    const size_t bound = ZSTD_compressBound(codec->plain.size) + 64;
    AUTO_FREE uint8_t *packed = xmalloc(bound);
    ZSTD_outBuffer output = {packed, bound, 0};
    ZSTD_inBuffer input = {codec->plain.data, 0, 0};

    ZSTD_CCtx_setPledgedSrcSize(compressor_of(codec), codec->plain.size);
    for (size_t i = 0; i < count; i++) {
        bool last = i + 1 == count;

        input.size = ends[i];
        if (last || input.size - input.pos >= worth_a_block) {
            size_t left =
                ZSTD_compressStream2(codec->compressor, &output, &input, last ? ZSTD_e_end : ZSTD_e_flush);

            assert(left == 0);
            (void)left;
        }
    }
    buffer_add(out, packed, output.pos);
}

/* Ids that are nearly all close to the one before, as in a sorted table, are smaller as differences. */
static enum coding choose_coding(const struct block_codec *codec, const struct rows *rows, size_t column)
{
    enum coding usual = layouts[rows->kind].codings[column];
    const uint64_t *values = rows->column[column];
    size_t near = 0;

    if (usual != FRESH || codec->packing != PACK_TIGHTLY)
        return usual;
    for (size_t i = 1; i < rows->count; i++)
        near += magnitude(values[i] - values[i - 1]) < 64;
    return near > rows->count / 16 * 15 ? DELTA : usual;
}

void block_writer_flush(struct block_writer *writer, struct block_codec *codec, block_vector *blocks)
{
    struct rows *rows = &writer->rows;
    const struct layout *layout = &layouts[rows->kind];
    struct block block = {rows->kind, writer->rows_packed + 1, (int64_t)rows->count, 0, 0, {0}};
    size_t ends[MAX_COLUMNS];

    if (rows->count == 0)
        return;
    for (size_t i = 0; rows->kind == BLOCK_SAMPLES && i < rows->count; i++) {
        int64_t time = (int64_t)rows->column[SAMPLE_TIME][i];

        block.first_time = i == 0 ? time : MIN(block.first_time, time);
        block.last_time = i == 0 ? time : MAX(block.last_time, time);
    }
    codec->plain.size = 0;
    for (size_t i = 0; i < layout->column_count; i++) {
        uint8_t *end = encode_column(rows->column[i], rows->count, choose_coding(codec, rows, i),
                                     buffer_reserve(&codec->plain, longest_column(rows->count)));

        ends[i] = codec->plain.size = (size_t)(end - codec->plain.data);
    }
    compress(codec, ends, layout->column_count, &block.data);
    vector_push(blocks, block);
    writer->rows_packed += block.row_count;
    rows->count = 0;
}

void block_writer_add(struct block_writer *writer, const uint64_t *values, struct block_codec *codec,
                      block_vector *blocks)
{
    rows_add(&writer->rows, values);
    if (writer->rows.count == layouts[writer->rows.kind].rows_per_block)
        block_writer_flush(writer, codec, blocks);
}

void block_writer_add_rows(struct block_writer *writer, const struct rows *more, struct block_codec *codec,
                           block_vector *blocks)
{
    struct rows *rows = &writer->rows;
    const struct layout *layout = &layouts[rows->kind];

    for (size_t done = 0, count; done < more->count; done += count) {
        count = MIN(more->count - done, layout->rows_per_block - rows->count);
        rows_reserve(rows, rows->count + count);
        for (size_t i = 0; i < layout->column_count; i++)
            memcpy(rows->column[i] + rows->count, more->column[i] + done, count * sizeof(uint64_t));
        rows->count += count;
        if (rows->count == layout->rows_per_block)
            block_writer_flush(writer, codec, blocks);
    }
}

bool block_unpack(const struct block *block, struct block_codec *codec, struct rows *rows)
{
    size_t count = (size_t)block->row_count, columns = layouts[rows->kind].column_count;
    unsigned long long size = ZSTD_getFrameContentSize(block->data.data, block->data.size);

    rows->count = 0;
    if (block->kind != rows->kind || count == 0 || count > BLOCK_MAX_ROWS ||
        size > columns * longest_column(count))
        return false;
    if (!codec->decompressor)
        codec->decompressor = ZSTD_createDCtx();
    codec->plain.size = 0;
    if (ZSTD_decompressDCtx(codec->decompressor, buffer_reserve(&codec->plain, size), size, block->data.data,
                            block->data.size) != size)
        return false;

    struct reader reader = reader_of(codec->plain.data, size);
    rows_reserve(rows, count);
    for (size_t i = 0; i < columns; i++)
        if (reader_left(&reader) > 0 || i < columns - layouts[rows->kind].optional_columns)
            decode_column(&reader, count, rows->column[i]);
        else
            memset(rows->column[i], 0, count * sizeof(uint64_t));
    if (reader.failed || reader_left(&reader) > 0)
        return false;
    rows->count = count;
    return true;
}

void block_codec_free(struct block_codec *codec)
{
    ZSTD_freeCCtx(TAKE(codec->compressor));
    ZSTD_freeDCtx(TAKE(codec->decompressor));
    buffer_free(&codec->plain);
}

void block_vector_free(block_vector *blocks)
{
    VECTOR_FOREACH(block, blocks)
        buffer_free(&block->data);
    vector_free(blocks);
}

void frame_pack(const struct buffer *plain, struct buffer *packed)
{
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    size_t bound = ZSTD_compressBound(plain->size);

    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(compressor, buffer_reserve(packed, bound), bound, plain->data, plain->size);
    packed->size += ZSTD_isError(size) ? 0 : size;
    ZSTD_freeCCtx(compressor);
}

bool frame_unpack(const struct buffer *packed, size_t limit, struct buffer *plain)
{
    unsigned long long size = ZSTD_getFrameContentSize(packed->data, packed->size);

    if (size > limit ||
        ZSTD_decompress(buffer_reserve(plain, size), size, packed->data, packed->size) != size)
        return false;
    plain->size += size;
    return true;
}
