/* The packed tables of a segment, as schema/segment.sql specifies them. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

enum block_kind {
    BLOCK_STRINGS,
    BLOCK_FUNCTIONS,
    BLOCK_LOCATIONS,
    BLOCK_LINES,
    BLOCK_NODES,
    BLOCK_SAMPLES,
    BLOCK_KIND_COUNT
};

enum {
    STRING_BYTE
};
enum {
    FUNCTION_NAME,
    FUNCTION_LINKAGE_NAME,
    FUNCTION_FILE,
    FUNCTION_LINE,
    FUNCTION_START,
    FUNCTION_SIZE,
    FUNCTION_LOCAL,
    FUNCTION_KIND
};
enum {
    LOCATION_BINARY,
    LOCATION_ADDRESS
};
enum {
    LINE_LOCATION,
    LINE_LEVEL,
    LINE_FUNCTION,
    LINE_FILE,
    LINE_NUMBER
};
enum {
    NODE_PARENT,
    NODE_LOCATION
};
enum {
    SAMPLE_TIME,
    SAMPLE_EVENT,
    SAMPLE_THREAD,
    SAMPLE_CPU,
    SAMPLE_STACK,
    SAMPLE_COUNT,
    SAMPLE_WEIGHT,
    SAMPLE_ACTION,
    SAMPLE_BLOCK,
    MAX_COLUMNS
};

/* A larger block is damage. */
#define BLOCK_MAX_ROWS (256 * KIB)

struct block {
    int64_t kind, first_row, row_count, first_time, last_time;
    struct buffer data;
};

typedef VECTOR(struct block) block_vector;

/* Some rows of one table, unpacked. A zeroed one with its kind set is empty. */
struct rows {
    enum block_kind kind;
    size_t count, capacity;
    uint64_t *column[MAX_COLUMNS];
};

size_t block_column_count(enum block_kind kind);
void rows_free(struct rows *rows);

/* values has one for each column. */
void rows_add(struct rows *rows, const uint64_t *values);
void rows_get(const struct rows *rows, size_t index, uint64_t *values);

/* Packs the rows of one table as they come, and numbers them. */
struct block_writer {
    struct rows rows;
    int64_t rows_packed;
};

#define BLOCK_WRITER(block_kind) ((struct block_writer){.rows.kind = (block_kind)})

enum packing {
    PACK_QUICKLY, /* for a commit */
    PACK_TIGHTLY, /* for good */
};

/* Keeps zstd's contexts between blocks, for one thread. A zeroed one is ready. */
struct block_codec {
    enum packing packing;
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    struct buffer plain;
};

void block_codec_free(struct block_codec *codec);

/* Adds a row, and a block to blocks whenever one is full. */
void block_writer_add(struct block_writer *writer, const uint64_t *values, struct block_codec *codec,
                      block_vector *blocks);
void block_writer_add_rows(struct block_writer *writer, const struct rows *more, struct block_codec *codec,
                           block_vector *blocks);

/* Packs the rows that are waiting, if any. */
void block_writer_flush(struct block_writer *writer, struct block_codec *codec, block_vector *blocks);

/* Replaces the contents of rows. False if the block is damaged. */
bool block_unpack(const struct block *block, struct block_codec *codec, struct rows *rows);

void block_vector_free(block_vector *blocks);

/* Any bytes as one zstd frame with a checksum. Both append. False if it is damaged, or holds more than limit.
 */
void frame_pack(const struct buffer *plain, struct buffer *packed);
bool frame_unpack(const struct buffer *packed, size_t limit, struct buffer *plain);
