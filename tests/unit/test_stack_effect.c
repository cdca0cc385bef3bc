/* Rules read from instructions, against those that the compiler wrote into the C library's tables. */
#include <dlfcn.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "resolve/unwind/instruction.h"
#include "resolve/unwind/stack_effect.h"

#include <cmocka.h>

struct tally {
    size_t calls, inferred, right;
};

static void compare_after_calls(const struct image *image, uint64_t address, uint64_t end,
                                struct tally *tally)
{
    while (address < end) {
        struct reader code = image_bytes_at(image, address);
        size_t start = code.position;
        struct instruction instruction;
        struct rule inferred;
        bool is_call = instruction_decode(&code, &instruction) && instruction.opcode == 0xe8;

        address += MAX(code.position - start, 1);
        struct rule written = is_call ? rule_find(image, address - 1, false) : (struct rule){0};
        if (written.kind != RULE_SIMPLE || written.cfa_register != REGISTER_SP)
            continue;
        tally->calls++;
        if (stack_effect_rule(code, false, &inferred)) {
            tally->inferred++;
            tally->right += inferred.cfa_offset == written.cfa_offset;
        }
    }
}

static void test_frame_sizes_agree_with_the_compilers(void **state)
{
    struct tally tally = {0};
    Dl_info library;

    (void)state;
    assert_true(dladdr(stdout, &library));
    AUTO_CLOSE int fd = open(library.dli_fname, O_RDONLY | O_CLOEXEC);
    struct image *image = image_open(fd);
    assert_non_null(image);
    VECTOR_FOREACH(section, &image->code_sections)
        if (text_equal(section->name, ".text"))
            compare_after_calls(image, section->address, section->address + section->size, &tally);
    image_close(image);

    assert_true(tally.inferred > tally.calls * 3 / 4);
    assert_true(tally.right > tally.inferred * 98 / 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_frame_sizes_agree_with_the_compilers)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
