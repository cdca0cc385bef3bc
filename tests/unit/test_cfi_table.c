/* The index of unwind tables that come without one. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>

#include "base/buffer.h"
#include "cfi/cfi_table.h"

#include <cmocka.h>

#define START 0x1000

/* Looks up the one function of a .debug_frame whose CIE has this many letters after its z. */
static int find_with_letters(size_t count)
{
    static const uint8_t rest[] = {0, 1, 0x78, 16, 0}; /* the NUL, alignments, return register, no data */
    CLEANUP(buffer_free) struct buffer frames = {0};
    struct cfi_entry entry;

    buffer_add_little_endian(&frames, 6 + count + sizeof(rest), 4);
    buffer_add_text(&frames, "\xff\xff\xff\xff\x01z");
    for (size_t i = 0; i < count; i++)
        buffer_add_byte(&frames, 'S');
    buffer_add(&frames, rest, sizeof(rest));

    buffer_add_little_endian(&frames, 21, 4);
    buffer_add_little_endian(&frames, 0, 4);
    buffer_add_little_endian(&frames, START, 8);
    buffer_add_little_endian(&frames, 16, 8);
    buffer_add_byte(&frames, 0);

    struct cfi_table *table =
        cfi_table_of_debug_frame((struct section_bytes){.bytes = reader_of(frames.data, frames.size)});
    int r = cfi_table_find(table, START, &entry);
    cfi_table_destroy(table);
    return r;
}

static void test_an_endless_augmentation_is_refused(void **state)
{
    (void)state;
    assert_int_equal(find_with_letters(8), 0);
    assert_int_equal(find_with_letters(1000), -ENOENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_endless_augmentation_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
