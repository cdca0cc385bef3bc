/* arm64_rules LIBRARY STRIDE: compares the rules that are read from instructions with the library's own
 * tables, at every STRIDE-th instruction. Prints how many it tried, how many gave a rule, and how many of
 * those agree. */
#include <fcntl.h>
#include <stdio.h>

#include "arm64/instruction.h"
#include "arm64/machine_code.h"
#include "arm64/stack_effect.h"
#include "base/file.h"
#include "unwind/image_rule.h"

struct tally {
    size_t tried, inferred, right;
};

/* Between the saving of the return address and the first call, both its places are right. */
static bool agree(struct rule inferred, struct rule written)
{
    return inferred.cfa_offset == written.cfa_offset &&
           (inferred.return_depth == written.return_depth || inferred.return_depth == 0);
}

static void compare(const struct image *image, uint64_t address, struct tally *tally)
{
    struct reader code = image_bytes_at(image, address);
    bool interrupted = !arm64_follows_call(code);
    struct rule written = image_rule_find(image, address - !interrupted, interrupted), inferred;

    if (written.kind != RULE_SIMPLE || written.from_fp)
        return;
    tally->tried++;
    if (arm64_infer_rule(code, interrupted, &inferred) && inferred.kind == RULE_INFERRED &&
        !inferred.from_fp) {
        tally->inferred++;
        tally->right += agree(inferred, written);
    }
}

int main(int argc, char **argv)
{
    AUTO_CLOSE int fd = argc == 3 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    struct image *image = fd >= 0 ? image_open(fd) : NULL;
    uint64_t stride = image ? ARM64_INSTRUCTION_SIZE * strtoull(argv[2], NULL, 10) : 0;
    struct tally tally = {0};

    if (stride == 0 || image->arch != &arch_arm64) {
        fputs("usage: arm64_rules LIBRARY STRIDE\n", stderr);
        image_close(image);
        return 2;
    }
    VECTOR_FOREACH(section, &image->code_sections)
        for (uint64_t offset = 0; offset < section->size; offset += stride)
            compare(image, section->address + offset, &tally);
    image_close(image);
    printf("%zu %zu %zu\n", tally.tried, tally.inferred, tally.right);
    return 0;
}
