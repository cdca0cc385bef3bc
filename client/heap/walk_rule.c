#include "client/heap/walk_rule.h"

#include <dwarf.h>

#include "client/heap/cpu.h"
#include "client/heap/glibc.h"
#include "client/heap/peek.h"

/* The tables of loaded code are trusted not to lead outside it, as they are when an exception is thrown. */
static struct section_bytes loaded_section(uint64_t address)
{
    return (struct section_bytes){reader_of(pointer_to(address), 2 * GIB), .address = address};
}

/* GCC's way with frames that need more alignment than the stack has. */
static bool is_realigned(const struct cfi_rule *cfa, int32_t *offset)
{
    struct reader code = reader_of(cfa->expression, cfa->expression_size);

    if (cfa->kind != CFI_IS_EXPRESSION || reader_u8(&code) != DW_OP_breg0 + CPU_FP)
        return false;
    *offset = (int32_t)reader_signed_varint(&code);
    return reader_u8(&code) == DW_OP_deref && reader_left(&code) == 0;
}

static struct walk_rule rule_of_row(uint64_t address, const struct cfi_entry *entry,
                                    const struct cfi_row *row)
{
    const struct cfi_rule *ip = &row->registers[entry->return_register], *bp = &row->registers[CPU_FP];
    struct walk_rule rule = {address, row->cfa.offset, 0, .kind = STEP_GENERAL};

    if (bp->kind == CFI_AT_OFFSET && bp->offset < 0 && bp->offset >= -UINT16_MAX)
        rule.bp_depth = (uint16_t)-bp->offset;

    if (ip->kind == CFI_UNDEFINED)
        rule.kind = STEP_ENTRY;
    else if (ip->kind != CFI_AT_OFFSET || !cpu_place_return(&rule, ip->offset, entry->start) ||
             row->registers[CPU_SP].kind != CFI_UNSPECIFIED)
        rule.kind = STEP_GENERAL;
    else if (is_realigned(&row->cfa, &rule.frame_size))
        rule.kind = STEP_REALIGNED;
    else if (row->cfa.kind == CFI_IN_REGISTER &&
             ((rule.bp_depth != 0 && !rule.keeps_bp) || cfi_rule_is_idle(bp)))
        rule.kind = row->cfa.register_number == CPU_SP   ? STEP_FROM_SP
                    : row->cfa.register_number == CPU_FP ? STEP_FROM_BP
                                                         : STEP_GENERAL;

    /* A trampoline that calls a fiber's first function may have tables that fail to say so. */
    if (rule.kind == STEP_FROM_SP && rule.frame_size <= (int32_t)sizeof(address) &&
        cpu_is_fiber_entry(address))
        rule.kind = STEP_ENTRY;
    return rule;
}

static bool find_entry(uint64_t address, struct cfi_entry *ret)
{
    struct dl_find_object object;

    if (_dl_find_object(pointer_to(address), &object) != 0 || !object.dlfo_eh_frame)
        return false;

    struct section_bytes header = loaded_section((uintptr_t)object.dlfo_eh_frame);
    uint64_t frames = cfi_header_frames_address(header);
    return frames != 0 && cfi_header_find(loaded_section(frames), header, address, ret) == 0;
}

bool walk_rule_find_row(uint64_t address, struct cfi_entry *entry, struct cfi_row *row)
{
    return find_entry(address, entry) && cfi_row_at(entry, address, row);
}

/* A return address that follows no call and is the start of a function, as makecontext() leaves one. */
static bool is_context_entry(uint64_t address)
{
    struct cfi_entry entry;

    return find_entry(address, &entry) && entry.start == address && !cpu_follows_call(address);
}

struct walk_rule walk_rule_find(uint64_t return_address, void (*met)(void *object))
{
    struct dl_find_object object;
    struct cfi_entry entry;
    struct cfi_row row;
    bool is_loaded = _dl_find_object(pointer_to(return_address - 1), &object) == 0;

    met(is_loaded ? object.dlfo_link_map : NULL);
    if (is_context_entry(return_address))
        return (struct walk_rule){return_address, .kind = STEP_CONTEXT_ENTRY};
    if (!find_entry(return_address - 1, &entry))
        return cpu_rule_without_tables(return_address, is_loaded);
    if (entry.signal_frame)
        return (struct walk_rule){return_address, .kind = STEP_SIGNAL};
    if (!cfi_row_at(&entry, return_address - 1, &row))
        return (struct walk_rule){return_address, .kind = STEP_UNKNOWN};
    return rule_of_row(return_address, &entry, &row);
}
