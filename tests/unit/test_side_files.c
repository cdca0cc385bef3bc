/* The parsers of map files and of V8's JSON, on whole, cut and scrambled input. Each input is copied to a
 * block of its exact size, so that a sanitizer sees any read past its end. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "export/heatmap/linker_map.h"
#include "export/turbolizer/turbo_json.h"

#define SCRAMBLES 5000

static const char gnu_map[] = "Discarded input sections\r\n"
                              " .text.gone     0x0000000000000000       0x10 a.o\r\n"
                              "Linker script and memory map\r\n"
                              ".a_long_output_section\r\n"
                              "                0x0000000000001000       0x40\r\n"
                              " *(.text.hot .text.hot.*)\r\n"
                              " *fill*         0x0000000000001000       0x10 \r\n"
                              " ** fill        0x0000000000001000       0x10\r\n"
                              " .text          0x0000000000001010        0x0 empty.o\r\n"
                              " .text.hot.long_name\r\n"
                              "                0x0000000000001010       0x30 my dir/a.o\r\n"
                              "                                         0x38 (size before relaxing)\r\n"
                              "                0x0000000000001010                compute\r\n"
                              " .wraps         0xffffffffffffff00     0x1000 a.o\r\n";

static const char lld_map[] = "     VMA      LMA     Size Align Out     In      Symbol\n"
                              "    1000     1000       40    16 .a_long_output_section\n"
                              "    1010     1010       30    16         b:(c).a(a.o):(.text.hot.long_name)\n"
                              "    1010     1010       30     1                 compute\n";

static const char turbo[] =
    "{\"phases\": [{\"type\":\"graph\",\"data\":{\"a\":[1.5,null,\"\\u0041\"]}},"
    "{\"data\":\"Instructions (size = 5)\\n0x10 0 55 push\\n ;; note\\n0x11 1 c3 ret\\n"
    "\\nRelocInfo\\n0x12 entry\\n\",\"type\":\"disassembly\"}]}";

static void each_dialect_gives_the_same_map(void **state)
{
    const char *texts[] = {gnu_map, lld_map};
    struct error error;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        CLEANUP(linker_map_free) struct linker_map map = {0};

        assert_int_equal(linker_map_parse(texts[i], strlen(texts[i]), &map, &error), 0);
        assert_int_equal(map.outputs.count, 1);
        assert_true(map_name_is(map.outputs.items[0].name, ".a_long_output_section"));
        assert_int_equal(map.outputs.items[0].size, 0x40);
        assert_int_equal(map.inputs.count, 1);
        assert_true(map_name_is(map.inputs.items[0].name, ".text.hot.long_name"));
        assert_int_equal(map.inputs.items[0].address, 0x1010);
        assert_int_equal(map.inputs.items[0].size, 0x30);
        assert_int_equal(map.symbols.count, 1);
        assert_true(map_name_is(map.symbols.items[0].name, "compute"));
    }
}

static void the_tables_after_the_code_are_no_instructions(void **state)
{
    CLEANUP(turbo_json_free) struct turbo_json json = {0};
    struct error error;

    (void)state;
    assert_int_equal(turbo_json_parse(turbo, strlen(turbo), &json, &error), 0);
    assert_int_equal(json.instructions.count, 2);
    assert_int_equal(json.instructions.items[1].address, 0x11);
    assert_int_equal(json.counts_start, strlen(turbo) - 1);
}

static void parse_both_ways(const char *data, size_t size)
{
    CLEANUP(linker_map_free) struct linker_map map = {0};
    CLEANUP(turbo_json_free) struct turbo_json json = {0};
    struct error error;
    int r = linker_map_parse(data, size, &map, &error);

    assert_true(r == 0 || r == -EBADMSG);
    VECTOR_FOREACH(input, &map.inputs) {
        assert_true(input->output < map.outputs.count && input->address + input->size > input->address);
        assert_true(input->name.text >= data && input->name.text + input->name.size <= data + size);
    }
    r = turbo_json_parse(data, size, &json, &error);
    assert_true(r == -EBADMSG || (r == 0 && json.counts_start <= json.counts_end && json.counts_end < size));
}

static void damaged_files_are_read_within_bounds(void **state)
{
    static const char bytes[] = " \n\r0xf:()*\\\"{}[],u\0\xff";
    const char *texts[] = {gnu_map, lld_map, turbo};
    unsigned seed = 1;

    (void)state;
    for (size_t round = 0; round < SCRAMBLES * ARRAY_SIZE(texts); round++) {
        const char *text = texts[round % ARRAY_SIZE(texts)];
        size_t size = round % 2 ? strlen(text) : 1 + (size_t)rand_r(&seed) % strlen(text);
        AUTO_FREE char *copy = xmemdup(text, size);

        for (int changes = rand_r(&seed) % 4; changes > 0; changes--)
            copy[(size_t)rand_r(&seed) % size] = bytes[(size_t)rand_r(&seed) % sizeof(bytes)];
        parse_both_ways(copy, size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_dialect_gives_the_same_map),
        cmocka_unit_test(the_tables_after_the_code_are_no_instructions),
        cmocka_unit_test(damaged_files_are_read_within_bounds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
