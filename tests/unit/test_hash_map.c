#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/hash_map.h"

#include <cmocka.h>

#define KEYS 1000
#define SLOTS 2048 /* that a map has for so many */

/* Fills the map with keys that an unsalted one puts in its first slot. Returns the most slots in use in a
 * row, which is what a lookup may have to pass. */
static size_t longest_cluster(struct hash_map *map)
{
    size_t longest = 0, length = 0;

    for (uint64_t key = 0; map->count < KEYS; key++)
        if (hash_u64(key) % SLOTS == 0)
            hash_map_put(map, key);
    for (size_t slot = 0; slot < map->capacity; slot++) {
        length = map->entries[slot].used ? length + 1 : 0;
        longest = MAX(longest, length);
    }
    hash_map_free(map);
    return longest;
}

static void a_salt_scatters_keys_that_were_chosen_to_collide(void **state)
{
    struct hash_map plain = {0}, salted = {.salt = 0x5d0f3b6c91a7e248};

    (void)state;
    assert_int_equal(longest_cluster(&plain), KEYS);
    assert_in_range(longest_cluster(&salted), 1, KEYS / 10);
    assert_in_range(longest_cluster(&salted), 1, KEYS / 10); /* after it was freed */
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_salt_scatters_keys_that_were_chosen_to_collide)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
