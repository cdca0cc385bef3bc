/* A segment's blocks, through repacking, the cursor and every format. The input is the format, flags and a
 * clock offset, and then blocks of { kind:1 rows:2 size:2 bytes }. They are compressed here, since no changed
 * byte would get past zstd's checksum. */
#include <assert.h>
#include <zstd.h>

#include "segment/dictionary.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/store.h"
#include "upkeep/repack.h"

/* A constant column gives any number of rows for two bytes, and they would only slow the search. */
#define MAX_ROWS 4096

enum {
    FLAG_REPACK = 1,
    FLAG_NO_TIMES = 2,
    FLAG_WALL_CLOCK = 4,
    FLAG_ONE_BINARY = 8,
    FLAG_RUN_TIME = 16,
};

static struct buffer compress(struct reader plain)
{
    static ZSTD_CCtx *compressor;
    struct buffer packed = {0};
    size_t bound = ZSTD_compressBound(plain.size);

    if (!compressor)
        compressor = ZSTD_createCCtx();
    packed.size =
        ZSTD_compressCCtx(compressor, buffer_reserve(&packed, bound), bound, plain.data, plain.size, -100);
    return packed;
}

static void read_blocks(struct reader input, struct segment *segment)
{
    int64_t rows[BLOCK_KIND_COUNT] = {0};

    while (reader_left(&input) > 0 && segment->blocks.count < 32) {
        struct block block = {.kind = reader_u8(&input) % BLOCK_KIND_COUNT, .last_time = INT64_MAX / 2};
        size_t count = reader_u16(&input) % MAX_ROWS, size = reader_u16(&input);

        block.first_row = rows[block.kind] + 1;
        block.row_count = (int64_t)count;
        block.data = compress(reader_slice(&input, MIN(size, reader_left(&input))));
        rows[block.kind] += block.row_count;
        vector_push(&segment->blocks, block);
    }
}

static void repack(struct segment *segment)
{
    CLEANUP(dictionary_free) struct dictionary dictionary = {0};

    if (segment_repack(segment))
        assert(segment_is_consistent(segment) && dictionary_unpack(segment, &dictionary));
}

void fuzz_one(struct reader input)
{
    static const struct format *const formats[] = {
        &folded_format,   &heaptrack_format,  &eventlog_format, &pprof_format,
        &perfetto_format, &flamegraph_format, &heatmap_format,  &bolt_format,
        &sqlite_format,   &firefox_format,    &otlp_format,
    };
    CLEANUP(segment_free) struct segment segment = {0};
    CLEANUP(params_free) param_list params = {0};
    const struct format *format = formats[reader_u8(&input) % ARRAY_SIZE(formats)];
    uint8_t flags = reader_u8(&input);

    fuzz_segment_begin(&segment, flags & FLAG_RUN_TIME ? ADDRESS_RUN_TIME : ADDRESS_VIRTUAL);
    segment.info.has_times = !(flags & FLAG_NO_TIMES);
    segment.info.has_wall_clock = (flags & FLAG_WALL_CLOCK) != 0;
    segment.info.wall_offset = (int64_t)reader_u64(&input);
    read_blocks(input, &segment);
    if (!segment_is_consistent(&segment))
        return;
    if (flags & FLAG_REPACK)
        repack(&segment);
    if (flags & FLAG_ONE_BINARY)
        params_add(&params, "binary", "app");
    fuzz_export(&segment, format, &params, NULL);
}
