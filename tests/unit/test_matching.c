/* Which functions and scripts of its two sides diff takes for the same. */
#include <setjmp.h>
#include <stdarg.h>

#include "query/analyze/matching.h"

#include <cmocka.h>

struct place {
    const char *name; /* FILE+0xSTART if start is not 0 */
    uint64_t start;
    const char *file, *build_id;
};

/* NULL if they do not match. The result lasts until the next call. */
static const char *common_name(struct place base, struct place current)
{
    static char name[100];
    const struct place *places[] = {&base, &current};
    struct stored_binary binaries[SIDE_COUNT];
    struct function functions[SIDE_COUNT];
    struct subject subjects[SIDE_COUNT];
    struct cost_tree trees[SIDE_COUNT];
    struct matching matching;

    for (int i = 0; i < SIDE_COUNT; i++) {
        const struct place *place = places[i];

        binaries[i] = (struct stored_binary){.path = place->file,
                                             .name = place->file,
                                             .build_id = place->build_id,
                                             .address_kind = ADDRESS_VIRTUAL};
        functions[i] = (struct function){
            .name = place->name, .start = place->start, .named = place->start == 0, .binary = &binaries[i]};
        subjects[i] = (struct subject){.function = &functions[i], .binary = &binaries[i]};
        trees[i] = (struct cost_tree){.subjects = {&subjects[i], 1, 1}};
    }
    matching_build(trees, &matching);

    bool matched = matching.matches.count == 1;
    strncpy(name, matching.matches.items[0].name, sizeof(name) - 1);
    matching_free(&matching);
    return matched ? name : NULL;
}

static const char *common_function(const char *base, const char *current)
{
    return common_name((struct place){base, 0, "old", "aa"}, (struct place){current, 0, "new", "bb"});
}

static void names_match_without_what_compilers_append(void **state)
{
    (void)state;
    assert_string_equal(common_function("parse.isra.0", "parse.constprop.3.cold"), "parse");
    assert_string_equal(common_function("a::b(int) [clone .part.0]", "a::b(int)"), "a::b(int)");
    assert_string_equal(common_function("m::f::h0123456789abcdef", "m::f::hfedcba9876543210"), "m::f");
    assert_null(common_function("m::hash", "m::head"));
    assert_null(common_function("main.run.func1", "main.run.func2"));
}

/* paths is a list of "-PATH" for the base, "+PATH" for the selection and "=PATH" for both. The result has a
 * letter for each, the same for one file, and lasts until the next call. */
static const char *same_files(const char *const *paths)
{
    static char letters[10];
    CLEANUP(moved_files_free) struct moved_files moved = {0};
    size_t count = 0;

    for (; paths[count]; count++) {
        if (paths[count][0] != '+')
            moved_files_add(&moved, paths[count] + 1, SIDE_BASE);
        if (paths[count][0] != '-')
            moved_files_add(&moved, paths[count] + 1, SIDE_CURRENT);
    }
    moved_files_pair(&moved);
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;

        while (first < i &&
               moved_files_identify(&moved, paths[first] + 1) != moved_files_identify(&moved, paths[i] + 1))
            first++;
        letters[i] = (char)('a' + first);
    }
    letters[count] = '\0';
    return letters;
}

#define SAME_FILES(...) same_files((const char *const[]){__VA_ARGS__, NULL})

static void scripts_match_in_a_folder_that_moved(void **state)
{
    (void)state;
    assert_string_equal(SAME_FILES("-/srv/blue/app.py", "+/opt/shop/green/app.py"), "aa");
    assert_string_equal(SAME_FILES("-app.py", "+/srv/app.py"), "aa");
    assert_string_equal(SAME_FILES("-/old/cart/views.py", "-/old/user/views.py", "+/new/user/views.py",
                                   "+/new/cart/views.py"),
                        "abba");
    assert_string_equal(SAME_FILES("-/old/app.py", "-/old/lib/app.py", "+/new/lib/app.py", "+/new/app.py"),
                        "abba");
    assert_string_equal(SAME_FILES("-/r/1/app.py", "-/r/2/app.py", "+/r/3/app.py"), "aaa");
    assert_string_equal(SAME_FILES("=/r/shop-1.9/app.py", "+/r/shop-1.10/app.py"), "aa");
}

static void other_scripts_stay_apart(void **state)
{
    (void)state;
    assert_string_equal(SAME_FILES("-/srv/jobs.py", "+/srv/mail.py"), "ab");
    assert_string_equal(SAME_FILES("=/srv/cart/views.py", "+/srv/user/views.py"), "ab");
    assert_string_equal(SAME_FILES("=/srv/v1/views.py", "=/srv/v2/views.py"), "ab");
    assert_string_equal(SAME_FILES("-/old/cart/views.py", "+/new/cart/views.py", "+/new/user/views.py"),
                        "aac");
    assert_string_equal(SAME_FILES("=/v1/views.py", "=/v2/views.py", "+/v3/views.py"), "aba");
}

static void addresses_match_only_within_one_build(void **state)
{
    struct place first = {"a+0x10", 0x10, "a", "aa"};

    (void)state;
    assert_string_equal(common_name(first, (struct place){"b+0x10", 0x10, "b", "aa"}), "b+0x10");
    assert_null(common_name(first, (struct place){"a+0x20", 0x20, "a", "aa"}));
    assert_string_equal(common_name(first, (struct place){"a+0x20", 0x20, "a", "bb"}), "a+[unnamed]");
    assert_string_equal(common_name(first, (struct place){"b+0x20", 0x20, "b", "bb"}), "[unnamed]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_match_without_what_compilers_append),
        cmocka_unit_test(scripts_match_in_a_folder_that_moved),
        cmocka_unit_test(other_scripts_stay_apart),
        cmocka_unit_test(addresses_match_only_within_one_build),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
