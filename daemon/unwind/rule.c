#include "unwind/rule.h"

#include <errno.h>

#include "cfi/cfi_row.h"
#include "unwind/go_rule.h"
#include "unwind/x86_64/machine_code.h"
#include "unwind/x86_64/stack_effect.h"

/* Programs and dynamic loaders begin with a few instructions of assembly, often without tables. */
#define ENTRY_CODE_SIZE 96

static struct rule compact(const struct cfi_entry *entry, const struct cfi_row *row)
{
    static const uint8_t preserved[] = PRESERVED_REGISTERS;
    const struct cfi_rule *return_address = &row->registers[REGISTER_IP];
    struct rule rule = {row->cfa.offset, row->cfa.register_number, RULE_SIMPLE, {0}};

    if (return_address->kind == CFI_UNDEFINED)
        return (struct rule){.kind = RULE_ENTRY};
    if (entry->signal_frame || row->cfa.kind != CFI_IN_REGISTER || rule.cfa_register >= REGISTER_COUNT ||
        return_address->kind != CFI_AT_OFFSET || return_address->offset != -8 ||
        row->registers[REGISTER_SP].kind != CFI_SAME)
        return (struct rule){.kind = RULE_GENERAL};

    for (size_t i = 0; i < ARRAY_SIZE(preserved); i++) {
        const struct cfi_rule *saved = &row->registers[preserved[i]];

        if (saved->kind == CFI_AT_OFFSET && saved->offset < 0 && saved->offset >= -8 * UINT8_MAX &&
            saved->offset % 8 == 0)
            rule.saved[i] = (uint8_t)(-saved->offset / 8);
        else if (saved->kind != CFI_SAME && saved->kind != CFI_UNDEFINED)
            return (struct rule){.kind = RULE_GENERAL};
    }
    return rule;
}

/* As makecontext() arranges it. */
static bool returns_to_a_start(const struct image *image, uint64_t return_address)
{
    struct cfi_entry entry;
    int32_t distance;

    return image_find_cfi(image, return_address, &entry) == 0 && entry.start == return_address &&
           !machine_code_follows_call(image_bytes_at(image, return_address), &distance);
}

struct rule rule_find(const struct image *image, uint64_t address, bool interrupted)
{
    struct cfi_entry entry;
    struct cfi_row row;
    struct rule rule;

    if (image->go) {
        rule = machine_code_rule(image_bytes_at(image, address), interrupted);
        if (rule.kind == RULE_SIGNAL_RETURN || go_rule_find(image->go, address, &rule))
            return rule;
    }

    int r = image_find_cfi(image, address, &entry);

    if (r == 0 && cfi_row_at(&entry, address, &row))
        return compact(&entry, &row);
    if (r != -ENOENT)
        return (struct rule){.kind = RULE_MALFORMED};
    if (image->entry_point > 0 && address - image->entry_point < ENTRY_CODE_SIZE &&
        machine_code_is_entry(image_bytes_at(image, image->entry_point), address - image->entry_point))
        return (struct rule){.kind = RULE_ENTRY};

    struct reader code = image_bytes_at(image, address);
    rule = machine_code_rule(code, interrupted);
    if (rule.kind == RULE_FRAME_POINTER && !interrupted && returns_to_a_start(image, address + 1))
        return (struct rule){.kind = RULE_CONTEXT_ENTRY};
    reader_bytes(&code, interrupted ? 0 : 1);
    if (rule.kind == RULE_FRAME_POINTER)
        stack_effect_rule(code, interrupted, &rule);
    return rule;
}
