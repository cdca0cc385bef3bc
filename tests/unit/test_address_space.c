/* Address spaces that share their chunks, against plain arrays of pages. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "process/address_space.h"

#include <cmocka.h>

#define PAGES 2000
#define SPACES 3

/* For each page, its offset in the file plus one; 0 if it is not mapped. */
struct model {
    uint64_t pages[PAGES];
};

static void assert_same(const struct address_space *space, const struct model *model)
{
    size_t count = 0;

    for (uint64_t page = 0; page < PAGES; page++) {
        const struct mapping *mapping = address_space_find(space, page);

        assert_int_equal(mapping ? mapping->offset + page - mapping->start + 1 : 0, model->pages[page]);
    }
    ADDRESS_SPACE_FOREACH(mapping, space)
        count++;
    assert_int_equal(count, space->count);
}

static void test_random_changes_affect_only_their_own_space(void **state)
{
    struct binary *binary = binary_create("code", ADDRESS_NONE, PROBLEM_NONE);
    struct address_space spaces[SPACES] = {0};
    static struct model models[SPACES];
    unsigned seed = 1;

    (void)state;
    for (uint64_t step = 0; step < 30000; step++) {
        size_t which = (size_t)rand_r(&seed) % SPACES, other = (which + 1) % SPACES;
        int choice = rand_r(&seed) % 1000;
        uint64_t size = 1 + (uint64_t)rand_r(&seed) % (step % 401 ? 4 : PAGES / 2);
        uint64_t start = (uint64_t)rand_r(&seed) % (PAGES - size + 1);
        bool maps = choice > 250;

        if (choice < 5) {
            address_space_copy(&spaces[other], &spaces[which]);
            models[other] = models[which];
        }
        if (maps)
            address_space_map(&spaces[which], (struct mapping){start, start + size, step * PAGES, binary});
        else
            address_space_unmap(&spaces[which], start, start + size);
        for (uint64_t page = 0; page < size; page++)
            models[which].pages[start + page] = maps ? step * PAGES + page + 1 : 0;
        if (step % 100 == 0)
            assert_same(&spaces[which], &models[which]);
    }
    for (size_t i = 0; i < SPACES; i++)
        address_space_clear(&spaces[i]);
    assert_int_equal(binary->mappings, 0);
    assert_int_equal(binary->references, 1);
    binary_release(binary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_changes_affect_only_their_own_space),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
