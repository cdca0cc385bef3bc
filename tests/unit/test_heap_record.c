/* Parsing what a process writes into its heap ring. */
#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "heap/heap_record.h"

static int parse(struct heap_parser *parser, uint32_t type, const void *body, size_t size,
                 struct heap_record *ret)
{
    CLEANUP(buffer_free) struct buffer message = {0};
    struct heap_header header = {type, (uint32_t)(sizeof(header) + size), 0};

    buffer_add(&message, &header, sizeof(header));
    buffer_add(&message, body, size);
    return heap_record_parse(parser, message.data, message.size, ret);
}

static void estimates_are_unbiased_and_keep_real_sizes(void **state)
{
    static const uint64_t sizes[] = {16, 100000, 512 * KIB, 2 * MIB, GIB};
    struct heap_parser parser = {.pid = 7, .interval = HEAP_DEFAULT_INTERVAL};
    const uint64_t blocks = 40000;
    struct heap_record record;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        double probability = 1 - exp(-(double)sizes[i] / HEAP_DEFAULT_INTERVAL), total = 0;

        for (uint64_t block = 1; block <= blocks; block++) {
            struct heap_allocation allocation = {.block = block, .size = sizes[i]};

            assert_int_equal(parse(&parser, HEAP_ALLOCATION, &allocation, sizeof(allocation), &record), 0);
            assert_int_equal(record.allocation.weight, record.allocation.count * sizes[i]);
            total += (double)record.allocation.count;
        }
        assert_true(fabs(total * probability / (double)blocks - 1) < 0.01);
    }
}

static void a_sender_cannot_name_anothers_block(void **state)
{
    struct heap_parser one = {.pid = 7, .interval = 1}, other = {.pid = 8, .interval = 1};
    struct heap_record theirs, claimed;

    (void)state;
    assert_int_equal(parse(&one, HEAP_FREE, &(uint64_t){5}, 8, &theirs), 0);
    assert_int_equal(parse(&other, HEAP_FREE, &theirs.freed_block, 8, &claimed), 0);
    assert_int_not_equal(claimed.freed_block, theirs.freed_block);
}

static void malformed_messages_are_refused(void **state)
{
    static const uint64_t zeroes[HEAP_MAX_DEPTH + 3];
    struct heap_parser fresh = {.pid = 7}, parser = {.pid = 7, .interval = 1};
    struct heap_allocation huge = {.size = HEAP_MAX_BLOCK_SIZE + 1};
    struct heap_record record;

    (void)state;
    assert_int_equal(parse(&fresh, HEAP_FREE, zeroes, 8, &record), -EBADMSG);
    assert_int_equal(parse(&fresh, HEAP_BEGIN, zeroes, sizeof(struct heap_begin) + 1, &record), -EBADMSG);
    assert_int_equal(parse(&parser, HEAP_FREE, zeroes, 7, &record), -EBADMSG);
    assert_int_equal(parse(&parser, HEAP_FREE, zeroes, 9, &record), -EBADMSG);
    assert_int_equal(parse(&parser, HEAP_ALLOCATION, &huge, sizeof(huge), &record), -EBADMSG);
    assert_int_equal(parse(&parser, HEAP_MAPPING, zeroes, sizeof(struct heap_mapping), &record), -EBADMSG);
    assert_int_equal(parse(&parser, HEAP_STACK, zeroes, sizeof(zeroes), &record), -EBADMSG);
    assert_int_equal(parse(&parser, HEAP_STACK, zeroes, sizeof(zeroes) - 8, &record), 0);
    assert_int_equal(record.stack.chain.depth, HEAP_MAX_DEPTH);
    assert_int_equal(parse(&parser, 99, zeroes, 0, &record), -EBADMSG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(estimates_are_unbiased_and_keep_real_sizes),
        cmocka_unit_test(a_sender_cannot_name_anothers_block),
        cmocka_unit_test(malformed_messages_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
