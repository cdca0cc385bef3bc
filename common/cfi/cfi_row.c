#include "cfi/cfi_row.h"

#include <dwarf.h>

/* Compilers nest remembered states one deep, and the largest functions have a few KiB of instructions. */
#define MAX_REMEMBERED 8
#define MAX_INSTRUCTION_BYTES (256 * KIB)

struct machine {
    const struct cfi_entry *entry;
    struct reader code;
    uint64_t location;
    struct cfi_row *row;
    struct cfi_row initial;
    struct cfi_row remembered[MAX_REMEMBERED];
    size_t remembered_count;
    struct cfi_rule ignored; /* for registers that no frame's position depends on */
};

static struct cfi_rule *rule_of(struct machine *machine, uint64_t number)
{
    return number < REGISTER_COUNT ? &machine->row->registers[number] : &machine->ignored;
}

static int32_t checked_offset(struct machine *machine, int64_t value, int64_t factor)
{
    int32_t offset;

    if (__builtin_mul_overflow(value, factor, &offset))
        reader_fail(&machine->code);
    return offset;
}

static int32_t read_offset(struct machine *machine, bool is_signed, int64_t factor)
{
    int64_t value = is_signed ? reader_signed_varint(&machine->code) : (int64_t)reader_varint(&machine->code);

    return checked_offset(machine, value, factor);
}

static uint8_t read_register(struct machine *machine)
{
    uint64_t number = reader_varint(&machine->code);

    return number < REGISTER_COUNT ? (uint8_t)number : REGISTER_COUNT;
}

static struct cfi_rule read_expression(struct machine *machine, enum cfi_rule_kind kind)
{
    struct reader bytes = reader_slice(&machine->code, reader_varint(&machine->code));

    if (bytes.size > UINT16_MAX)
        reader_fail(&machine->code);
    return (struct cfi_rule){.kind = kind, .expression = bytes.data, .expression_size = (uint16_t)bytes.size};
}

static void set_offset(struct machine *machine, uint64_t number, enum cfi_rule_kind kind, bool is_signed)
{
    *rule_of(machine, number) = (struct cfi_rule){
        .kind = kind, .offset = read_offset(machine, is_signed, machine->entry->data_alignment)};
}

static void restore(struct machine *machine, uint64_t number)
{
    if (number < REGISTER_COUNT)
        machine->row->registers[number] = machine->initial.registers[number];
}

/* The instructions whose first operand is the register that they are about. */
static void execute_for_register(struct machine *machine, uint8_t operation)
{
    uint8_t number = read_register(machine);
    struct cfi_rule *rule = rule_of(machine, number);

    switch (operation) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        set_offset(machine, number, CFI_AT_OFFSET, operation == DW_CFA_offset_extended_sf);
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        set_offset(machine, number, CFI_IS_OFFSET, operation == DW_CFA_val_offset_sf);
        break;
    case DW_CFA_restore_extended:
        restore(machine, number);
        break;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        *rule = (struct cfi_rule){.kind = operation == DW_CFA_undefined ? CFI_UNDEFINED : CFI_SAME};
        break;
    case DW_CFA_register:
        *rule = (struct cfi_rule){.kind = CFI_IN_REGISTER, .register_number = read_register(machine)};
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        *rule =
            read_expression(machine, operation == DW_CFA_expression ? CFI_AT_EXPRESSION : CFI_IS_EXPRESSION);
        break;
    default:
        reader_fail(&machine->code);
    }
}

static void define_cfa(struct machine *machine, uint8_t operation)
{
    bool factored = operation == DW_CFA_def_cfa_sf || operation == DW_CFA_def_cfa_offset_sf;
    struct cfi_rule *cfa = &machine->row->cfa;

    if (operation != DW_CFA_def_cfa_offset && operation != DW_CFA_def_cfa_offset_sf) {
        cfa->kind = CFI_IN_REGISTER;
        cfa->register_number = read_register(machine);
    }
    if (operation != DW_CFA_def_cfa_register)
        cfa->offset = read_offset(machine, factored, factored ? machine->entry->data_alignment : 1);
}

static void execute_extended(struct machine *machine, uint8_t operation)
{
    switch (operation) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* signatures are cleared from every return address alike */
        break;
    case DW_CFA_set_loc:
        machine->location = cfi_entry_read_address(machine->entry, &machine->code);
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->location += machine->entry->code_alignment *
                             reader_unsigned(&machine->code, (size_t)1 << (operation - DW_CFA_advance_loc1));
        break;
    case DW_CFA_remember_state:
        if (machine->remembered_count == MAX_REMEMBERED)
            reader_fail(&machine->code);
        else
            machine->remembered[machine->remembered_count++] = *machine->row;
        break;
    case DW_CFA_restore_state:
        if (machine->remembered_count == 0)
            reader_fail(&machine->code);
        else
            *machine->row = machine->remembered[--machine->remembered_count];
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        define_cfa(machine, operation);
        break;
    case DW_CFA_def_cfa_expression:
        machine->row->cfa = read_expression(machine, CFI_IS_EXPRESSION);
        break;
    case DW_CFA_GNU_args_size:
        reader_varint(&machine->code);
        break;
    default:
        execute_for_register(machine, operation);
    }
}

static bool run(struct machine *machine, struct reader code, uint64_t address)
{
    if (reader_left(&code) > MAX_INSTRUCTION_BYTES)
        return false;
    for (machine->code = code; reader_left(&machine->code) > 0 && machine->location <= address;) {
        uint8_t byte = reader_u8(&machine->code), operand = byte & 0x3f;

        switch (byte & 0xc0) {
        case DW_CFA_advance_loc:
            machine->location += operand * machine->entry->code_alignment;
            break;
        case DW_CFA_offset:
            set_offset(machine, operand, CFI_AT_OFFSET, false);
            break;
        case DW_CFA_restore:
            restore(machine, operand);
            break;
        default:
            execute_extended(machine, byte);
        }
    }
    return !machine->code.failed;
}

bool cfi_row_at(const struct cfi_entry *entry, uint64_t address, struct cfi_row *ret)
{
    struct machine machine; /* large, so set field by field */

    *ret = (struct cfi_row){0};
    machine.entry = entry;
    machine.location = entry->start;
    machine.row = ret;
    machine.initial = *ret;
    machine.remembered_count = 0;
    if (entry->return_register >= REGISTER_COUNT || !run(&machine, entry->initial_instructions, address))
        return false;
    machine.initial = *ret;
    return run(&machine, entry->instructions, address) && ret->cfa.kind != CFI_UNSPECIFIED;
}
