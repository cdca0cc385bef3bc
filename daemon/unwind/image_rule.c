#include "unwind/image_rule.h"

#include <errno.h>

#include "cfi/cfi_row.h"
#include "unwind/stepper.h"

/* How many words below the CFA a register is saved, or 0 if it is not as simple as that. */
static uint16_t depth_of(const struct cfi_rule *saved, int32_t word)
{
    bool is_simple = saved->kind == CFI_AT_OFFSET && saved->offset < 0 &&
                     saved->offset >= -word * UINT16_MAX && saved->offset % word == 0;

    return is_simple ? (uint16_t)(-saved->offset / word) : 0;
}

static struct rule compact(const struct arch *arch, const struct cfi_entry *entry, const struct cfi_row *row)
{
    const struct cfi_rule *return_address = &row->registers[entry->return_register];
    struct rule rule = {.cfa_offset = row->cfa.offset,
                        .kind = RULE_SIMPLE,
                        .from_fp = row->cfa.register_number == arch->fp,
                        .return_depth = depth_of(return_address, arch->word_size)};
    bool is_in_link = arch->link && entry->return_register == arch->link && cfi_rule_is_idle(return_address);

    if (return_address->kind == CFI_UNDEFINED)
        return (struct rule){.kind = RULE_ENTRY};
    if (entry->signal_frame || row->cfa.kind != CFI_IN_REGISTER ||
        (!rule.from_fp && row->cfa.register_number != arch->sp) || (rule.return_depth == 0 && !is_in_link) ||
        row->registers[arch->sp].kind != CFI_UNSPECIFIED)
        return (struct rule){.kind = RULE_GENERAL};

    for (size_t i = 0; i < arch->preserved_count; i++) {
        const struct cfi_rule *saved = &row->registers[arch->preserved[i]];

        rule.saved[i] = depth_of(saved, arch->word_size);
        if (rule.saved[i] == 0 && !cfi_rule_is_idle(saved))
            return (struct rule){.kind = RULE_GENERAL};
    }
    return rule;
}

/* On arm64, the tables of some versions of glibc's lazy binding forget what the PLT has pushed, and so have
 * the return address above the CFA. */
static void raise_cfa_above_link(const struct arch *arch, struct cfi_row *row)
{
    struct cfi_rule *link = &row->registers[arch->link];

    if (arch->link && link->kind == CFI_AT_OFFSET && link->offset == arch->word_size &&
        row->cfa.offset < INT16_MAX) {
        row->cfa.offset += 2 * arch->word_size;
        link->offset = -arch->word_size;
    }
}

static struct rule rule_of_entry(const struct arch *arch, const struct cfi_entry *entry, uint64_t address)
{
    struct cfi_row row;

    if (!cfi_row_at(entry, address, &row))
        return (struct rule){.kind = RULE_MALFORMED};
    raise_cfa_above_link(arch, &row);
    return compact(arch, entry, &row);
}

/* As makecontext() arranges it. */
static bool returns_to_a_start(const struct stepper *stepper, const struct image *image,
                               uint64_t return_address)
{
    struct cfi_entry entry;

    return stepper->follows_call && !stepper->follows_call(image_bytes_at(image, return_address)) &&
           image_find_cfi(image, return_address, &entry) == 0 && entry.start == return_address &&
           !entry.signal_frame;
}

/* A trampoline that calls a fiber's first function may have tables that fail to say so. */
static bool is_trampoline(const struct stepper *stepper, const struct image *image, uint64_t return_address,
                          struct rule rule)
{
    return rule.kind == RULE_SIMPLE && !rule.from_fp && rule.cfa_offset <= image->arch->word_size &&
           stepper->is_fiber_entry && stepper->is_fiber_entry(image_bytes_at(image, return_address));
}

struct rule image_rule_find(const struct image *image, uint64_t address, bool interrupted)
{
    const struct stepper *stepper = stepper_of(image->arch);
    struct cfi_entry entry;
    struct rule rule;

    if (stepper->find_overriding_rule && stepper->find_overriding_rule(image, address, interrupted, &rule))
        return rule;
    if (image->go && stepper->find_go_rule && stepper->find_go_rule(image, address, interrupted, &rule))
        return rule;

    int r = image_find_cfi(image, address, &entry);
    bool is_at_end = r == -ENOENT || (r == 0 && address + 1 == entry.start + entry.size);
    if (r == -ENOENT)
        rule = stepper->find_rule_without_tables(image, address, interrupted);
    else
        rule = r == 0 ? rule_of_entry(image->arch, &entry, address) : (struct rule){.kind = RULE_MALFORMED};

    if (interrupted || rule.kind == RULE_SIGNAL_RETURN || rule.kind == RULE_MALFORMED)
        return rule;
    if (is_at_end && returns_to_a_start(stepper, image, address + 1))
        return (struct rule){.kind = RULE_CONTEXT_ENTRY};
    return is_trampoline(stepper, image, address + 1, rule) ? (struct rule){.kind = RULE_ENTRY} : rule;
}
