/* Headers that would have libelf allocate far more than the file takes. */
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "binary/image.h"

#include <cmocka.h>

struct start_of_file {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr first_section; /* holds the count, when the header's is 0 */
};

static bool opens_with_sections(size_t count)
{
    const struct start_of_file start = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_phoff = offsetof(struct start_of_file, segment),
                   .e_phnum = 1,
                   .e_shoff = offsetof(struct start_of_file, first_section)},
        .segment = {.p_type = PT_LOAD},
        .first_section = {.sh_size = count},
    };
    AUTO_CLOSE int fd = memfd_create("sparse", MFD_CLOEXEC);

    assert_int_equal(file_write_all(fd, &start, sizeof(start)), 0);
    assert_int_equal(ftruncate(fd, (off_t)(sizeof(start) + count * sizeof(Elf64_Shdr))), 0);

    struct image *image = image_open(fd);
    bool opened = image != NULL;
    image_close(image);
    return opened;
}

static void test_a_sparse_file_of_countless_sections_is_refused(void **state)
{
    (void)state;
    assert_true(opens_with_sections(1000));
    assert_false(opens_with_sections(1000000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_sparse_file_of_countless_sections_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
