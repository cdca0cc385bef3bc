/* A seeded property of column blocks: they give back their rows, or say that they are damaged. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/hash.h"
#include "segment/block.h"

static uint64_t pick(uint64_t count)
{
    static uint64_t draws;

    return hash_u64(hash_u64(++draws)) % count;
}

/* Ids, which some columns hold, have 32 bits. */
static uint64_t random_value(uint64_t style, uint64_t previous, bool is_wide)
{
    static const uint64_t edges[] = {0, 1, 127, 128, UINT32_MAX, INT64_MAX, (uint64_t)INT64_MIN, UINT64_MAX};
    uint64_t values[] = {previous,  previous + 1000 * pick(5), previous - pick(9),
                         pick(300), pick(UINT64_MAX),          edges[pick(ARRAY_SIZE(edges))]};

    return values[style % ARRAY_SIZE(values)] & (is_wide ? UINT64_MAX : UINT32_MAX);
}

static bool is_wide_column(enum block_kind kind, size_t column)
{
    return kind == BLOCK_SAMPLES
               ? column != SAMPLE_STACK
               : kind == BLOCK_LOCATIONS || (kind == BLOCK_FUNCTIONS && column >= FUNCTION_LINE);
}

static void blocks_give_back_their_rows_or_report_damage(void **state)
{
    (void)state;
    for (int round = 0; round < 300; round++) {
        enum block_kind kind = (enum block_kind)pick(BLOCK_KIND_COUNT);
        CLEANUP(block_codec_free)
        struct block_codec codec = {.packing = round % 2 ? PACK_QUICKLY : PACK_TIGHTLY};
        CLEANUP(rows_free) struct rows given = {.kind = kind}, found = {.kind = kind};
        CLEANUP(block_vector_free) block_vector blocks = {0};
        struct block_writer writer = BLOCK_WRITER(kind);
        uint64_t row[MAX_COLUMNS] = {0}, styles = pick(UINT64_MAX);
        size_t next = 0;

        for (uint64_t left = 1 + pick(round % 30 == 0 ? 50000 : 300); left > 0; left--) {
            for (size_t i = 0; i < block_column_count(kind); i++)
                row[i] = random_value(styles >> 6 * i, row[i], is_wide_column(kind, i));
            rows_add(&given, row);
            block_writer_add(&writer, row, &codec, &blocks);
        }
        block_writer_flush(&writer, &codec, &blocks);
        rows_free(&writer.rows);

        VECTOR_FOREACH(block, &blocks) {
            assert_int_equal(block->first_row, next + 1);
            for (int damaged = 0; damaged < 2; damaged++) {
                bool unpacked = block_unpack(block, &codec, &found);

                assert_true(unpacked || damaged);
                for (size_t i = 0; unpacked && i < block_column_count(kind); i++)
                    assert_memory_equal(found.column[i], given.column[i] + next,
                                        found.count * sizeof(uint64_t));
                block->data.data[pick(block->data.size)] ^= (uint8_t)(1 << pick(8));
            }
            next += (size_t)block->row_count;
        }
        assert_int_equal(next, given.count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(blocks_give_back_their_rows_or_report_damage)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
