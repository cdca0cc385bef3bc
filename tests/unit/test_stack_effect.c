/* Rules read from instructions: of the C library, against its tables, and of what V8 and HotSpot generate. */
#include <dlfcn.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "unwind/image_rule.h"
#include "x86_64/instruction.h"
#include "x86_64/stack_effect.h"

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
        struct rule written = is_call ? image_rule_find(image, address - 1, false) : (struct rule){0};
        if (!is_call || written.kind != RULE_SIMPLE || written.from_fp)
            continue;
        tally->calls++;
        if (stack_effect_rule(code, false, &inferred) && inferred.kind == RULE_INFERRED) {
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

/* 0 if the frame pointer is to be followed. */
static int32_t edge_frame_size(const char *bytes, size_t size)
{
    struct rule rule;

    return stack_effect_edge_rule(reader_of(bytes, size), true, &rule) ? rule.cfa_offset : 0;
}

#define EDGE(bytes) edge_frame_size(bytes, sizeof(bytes) - 1)
#define PUSH_BP "\x55"
#define POP_BP "\x5d"
#define SP_TO_BP "\x48\x8b\xec"
#define BP_TO_SP "\x48\x8b\xe5"
#define SAVE_BP_AT_16 "\x48\x89\x6c\x24\x10"
#define RAISE_BP_BY_16 "\x48\x83\xc5\x10"
#define LOWER_SP_BY_24 "\x48\x83\xec\x18"
#define RETURN "\xc3"

static void test_the_edges_of_generated_frames(void **state)
{
    (void)state;
    assert_int_equal(EDGE(PUSH_BP SP_TO_BP), 8);
    assert_int_equal(EDGE(SP_TO_BP), 16);
    assert_int_equal(EDGE(LOWER_SP_BY_24 SAVE_BP_AT_16 SP_TO_BP RAISE_BP_BY_16), 8);
    assert_int_equal(EDGE(SP_TO_BP RAISE_BP_BY_16), 32);
    assert_int_equal(EDGE(RAISE_BP_BY_16), 32);
    assert_int_equal(EDGE(POP_BP RETURN), 16);
    assert_int_equal(EDGE("\x7f\x03\xc2\x10\x00"), 8); /* jg; ret $16 */
}

static void test_the_body_of_a_generated_frame_is_no_edge(void **state)
{
    (void)state;
    assert_int_equal(EDGE(BP_TO_SP POP_BP RETURN), 0);
    assert_int_equal(EDGE("\x48\x8b\x2c\x24" RETURN), 0); /* mov (%rsp),%rbp */
    assert_int_equal(EDGE(PUSH_BP "\x48\x8b"), 0);

    /* Code without frame pointers uses BP for any number. */
    assert_false(stack_effect_edge_rule(reader_of(RAISE_BP_BY_16, 4), false, &(struct rule){0}));

    /* After a call, a jump or a trap, the next function may begin. */
    assert_int_equal(EDGE("\xff\xd0" PUSH_BP SP_TO_BP), 0);
    assert_int_equal(EDGE("\xeb\x80" PUSH_BP SP_TO_BP), 0);
    assert_int_equal(EDGE("\xcc" PUSH_BP SP_TO_BP), 0);
    assert_int_equal(EDGE("\x0f\x0b" PUSH_BP SP_TO_BP), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_frame_sizes_agree_with_the_compilers),
                                       cmocka_unit_test(test_the_edges_of_generated_frames),
                                       cmocka_unit_test(test_the_body_of_a_generated_frame_is_no_edge)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
