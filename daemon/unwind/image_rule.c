#include "unwind/image_rule.h"

#include <errno.h>

#include "cfi/cfi_row.h"
#include "unwind/stepper.h"

/* How many words below the CFA a register is saved, or 0 if it is not as simple as that. */
static uint8_t depth_of(const struct cfi_rule *saved, int32_t word)
{
    bool is_simple = saved->kind == CFI_AT_OFFSET && saved->offset < 0 &&
                     saved->offset >= -word * UINT8_MAX && saved->offset % word == 0;

    return is_simple ? (uint8_t)(-saved->offset / word) : 0;
}

static struct rule compact(const struct arch *arch, const struct cfi_entry *entry, const struct cfi_row *row)
{
    const struct cfi_rule *return_address = &row->registers[entry->return_register];
    struct rule rule = {.cfa_offset = row->cfa.offset,
                        .kind = RULE_SIMPLE,
                        .from_fp = row->cfa.register_number == arch->fp,
                        .return_depth = depth_of(return_address, arch->word_size)};

    if (return_address->kind == CFI_UNDEFINED)
        return (struct rule){.kind = RULE_ENTRY};
    if (entry->signal_frame || row->cfa.kind != CFI_IN_REGISTER ||
        (!rule.from_fp && row->cfa.register_number != arch->sp) || rule.return_depth == 0 ||
        row->registers[arch->sp].kind != CFI_SAME)
        return (struct rule){.kind = RULE_GENERAL};

    for (size_t i = 0; i < arch->preserved_count; i++) {
        const struct cfi_rule *saved = &row->registers[arch->preserved[i]];

        rule.saved[i] = depth_of(saved, arch->word_size);
        if (rule.saved[i] == 0 && saved->kind != CFI_SAME && saved->kind != CFI_UNDEFINED)
            return (struct rule){.kind = RULE_GENERAL};
    }
    return rule;
}

struct rule image_rule_find(const struct image *image, uint64_t address, bool interrupted)
{
    const struct stepper *stepper = stepper_of(image->arch);
    struct cfi_entry entry;
    struct cfi_row row;
    struct rule rule;

    if (image->go && stepper->find_go_rule(image, address, interrupted, &rule))
        return rule;

    int r = image_find_cfi(image, address, &entry);
    if (r == -ENOENT)
        return stepper->find_rule_without_tables(image, address, interrupted);
    if (r < 0 || !cfi_row_at(&entry, address, &row))
        return (struct rule){.kind = RULE_MALFORMED};
    return compact(image->arch, &entry, &row);
}
