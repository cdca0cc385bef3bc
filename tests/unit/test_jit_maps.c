/* The parsers of perf maps and jitdump, and the index of what they say. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/hash.h"
#include "runtime/jit/code_index.h"
#include "runtime/jit/jitdump.h"
#include "runtime/jit/perf_map.h"

#include <cmocka.h>

static int parse(const char *text, struct perf_map_line *line)
{
    struct reader reader = reader_of(text, strlen(text));

    return perf_map_parse_line(&reader, line);
}

static void test_a_line_is_taken_only_when_whole_and_well_formed(void **state)
{
    struct perf_map_line line;

    (void)state;
    assert_int_equal(parse("0x00007F10 0x20  void A.b(int) \r\n", &line), 1);
    assert_int_equal(line.start, 0x7f10);
    assert_int_equal(line.size, 0x20);
    assert_int_equal(line.name_size, strlen("void A.b(int) "));
    assert_int_equal(parse("10 20 half", &line), -EAGAIN);
    assert_int_equal(parse("10 0 empty\n", &line), 0);
    assert_int_equal(parse("10 20\n", &line), -EBADMSG);
    assert_int_equal(parse("10 2g name\n", &line), -EBADMSG);
    assert_int_equal(parse("10000000000000000 1 name\n", &line), -EBADMSG);
}

static void test_random_bytes_yield_only_text_from_within_them(void **state)
{
    static const uint8_t alphabet[] = {0, 0, 0, 0, 1, 2, 64, 0xff, ' ', '\n', 'a', '0', 'x'};
    uint64_t random = 1;

    (void)state;
    for (int round = 0; round < 100000; round++) {
        size_t size = 1 + hash_u64(random++) % 120;
        AUTO_FREE char *bytes = xmalloc(size);
        struct reader reader = reader_of(bytes, size);
        struct jitdump_record record;
        struct perf_map_line line;
        const char *file;

        for (size_t i = 0; i < size; i++)
            bytes[i] = (char)alphabet[hash_u64(random++) % (i < 4 ? 6 : sizeof(alphabet))];
        if (jitdump_parse_record(reader, &record) == 0 && *record.name)
            assert_true(record.name + strlen(record.name) < bytes + size);
        if (jitdump_find_line(reader, random, &file) && file)
            assert_true(file + strlen(file) < bytes + size);
        for (int r; (r = perf_map_parse_line(&reader, &line)) != -EAGAIN;)
            assert_true(r <= 0 || line.name + line.name_size < bytes + size);
    }
}

/* Piece n is made at second n, which the index is told only to within two. */
static void test_the_index_gives_the_piece_of_that_time_or_none(void **state)
{
    static struct code_piece pieces[2000];
    struct code_index index = {0};
    uint64_t random = 1;
    int certain = 0;

    (void)state;
    for (uint32_t n = 1; n < ARRAY_SIZE(pieces); n++) {
        uint64_t size = 1 + hash_u64(random++) % (n % 50 ? 300 : 30000);

        pieces[n] =
            (struct code_piece){hash_u64(random++) % 50000, size, n, n, (n - 1) * SECOND, (n + 1) * SECOND};
        assert_true(code_index_add(&index, &pieces[n]));
    }
    for (int round = 0; round < 20000; round++) {
        uint64_t address = hash_u64(random++) % 50000;
        uint32_t now = (uint32_t)(hash_u64(random++) % ARRAY_SIZE(pieces)), right = now;
        struct code_piece found;

        while (right > 0 && address - pieces[right].start >= pieces[right].size)
            right--;
        enum code_verdict verdict =
            code_index_find(&index, address, now * SECOND + 1, now * SECOND + 1, &found);
        if (right > 0 && verdict != CODE_AMBIGUOUS) {
            assert_true(verdict >= CODE_POSSIBLE);
            assert_int_equal(found.name_hash, right);
            certain++;
        }
    }
    assert_true(certain > 17000);
    code_index_free(&index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_line_is_taken_only_when_whole_and_well_formed),
        cmocka_unit_test(test_random_bytes_yield_only_text_from_within_them),
        cmocka_unit_test(test_the_index_gives_the_piece_of_that_time_or_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
