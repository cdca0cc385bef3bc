/* Perf maps and jitdump files. The input is the format, where the first write ends, and the file, which is
 * read while half written, when whole, and after it has been replaced by its own second half. */
#include <unistd.h>

#include "runtime/jit/jit_file.h"
#include "tests/fuzz/harness.h"

/* Where tests/programs/jit.c, which writes the seeds, has its code. */
#define CODE_ADDRESS UINT64_C(0x200000000)

static void look_up(const struct jit_file *file, uint64_t address, int64_t first, int64_t last)
{
    CLEANUP(arena_free) struct arena text = {0};
    struct code_piece piece;
    struct code_label label;

    if (code_index_find(&file->index, address, first, last, &piece) >= CODE_LATER &&
        jit_file_label(file, &piece, address, &text, &label)) {
        fuzz_touch(label.name);
        fuzz_touch(label.file);
    }
}

static void follow(struct jit_file *file)
{
    jit_file_look(file);
    while (jit_file_is_behind(file))
        jit_file_read(file);
    for (uint64_t i = 0; i < 4; i++) {
        look_up(file, CODE_ADDRESS + i * 256 + 5, INT64_MAX, INT64_MAX);
        look_up(file, CODE_ADDRESS + i * 256, 0, file->latest);
    }
    look_up(file, 0, 0, 0);
    look_up(file, UINT64_MAX, file->latest, file->latest);
}

void fuzz_one(struct reader input)
{
    struct jit_file file;

    jit_file_init(&file, reader_u8(&input) % (JIT_DUMP + 1), 0);

    size_t cut = reader_u16(&input);
    struct reader rest = input, first_write = reader_slice(&rest, MIN(cut, reader_left(&rest)));

    jit_file_attach(&file, fuzz_file(first_write));
    follow(&file);
    close(fuzz_file(input));
    follow(&file);
    jit_file_attach(&file, fuzz_file(rest));
    follow(&file);
    jit_file_free(&file);
}
