#include "cfi/expression.h"

#include <dwarf.h>
#include <errno.h>

#define MAX_DEPTH 32
#define MAX_STEPS 256

struct evaluation {
    struct reader code;
    const struct registers *registers;
    const struct cfi_memory *memory;
    uint64_t stack[MAX_DEPTH];
    size_t depth;
    bool faulted;
};

static void push(struct evaluation *evaluation, uint64_t value)
{
    if (evaluation->depth == MAX_DEPTH)
        reader_fail(&evaluation->code);
    else
        evaluation->stack[evaluation->depth++] = value;
}

static uint64_t pick(struct evaluation *evaluation, size_t from_top)
{
    if (from_top < evaluation->depth)
        return evaluation->stack[evaluation->depth - 1 - from_top];
    reader_fail(&evaluation->code);
    return 0;
}

static uint64_t pop(struct evaluation *evaluation)
{
    uint64_t value = pick(evaluation, 0);

    evaluation->depth -= evaluation->depth > 0;
    return value;
}

static uint64_t apply_binary(struct evaluation *evaluation, uint8_t operation)
{
    uint64_t right = pop(evaluation), left = pop(evaluation);

    switch (operation) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    default:
        reader_fail(&evaluation->code);
        return 0;
    }
}

/* DW_OP_const1u to DW_OP_const8s: each size, unsigned and then signed. */
static uint64_t read_constant(struct reader *code, unsigned variant)
{
    unsigned size = 1U << (variant / 2), unused_bits = 64 - 8 * size;
    uint64_t value = reader_unsigned(code, size);

    return variant % 2 ? (uint64_t)((int64_t)(value << unused_bits) >> unused_bits) : value;
}

static uint64_t dereference(struct evaluation *evaluation)
{
    uint64_t value = 0;

    if (!evaluation->memory->read_word(evaluation->memory->context, pop(evaluation), &value)) {
        evaluation->faulted = !evaluation->code.failed;
        reader_fail(&evaluation->code);
    }
    return value;
}

/* The value that an operation pushes. */
static uint64_t compute(struct evaluation *evaluation, uint8_t operation)
{
    struct reader *code = &evaluation->code;

    switch (operation) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return operation - DW_OP_lit0;
    case DW_OP_breg0 ... DW_OP_breg0 + REGISTER_COUNT - 1:
        return evaluation->registers->value[operation - DW_OP_breg0] + (uint64_t)reader_signed_varint(code);
    case DW_OP_const1u ... DW_OP_const8s:
        return read_constant(code, operation - DW_OP_const1u);
    case DW_OP_constu:
        return reader_varint(code);
    case DW_OP_consts:
        return (uint64_t)reader_signed_varint(code);
    case DW_OP_dup:
        return pick(evaluation, 0);
    case DW_OP_over:
        return pick(evaluation, 1);
    case DW_OP_pick:
        return pick(evaluation, reader_u8(code));
    case DW_OP_deref:
        return dereference(evaluation);
    case DW_OP_neg:
        return -pop(evaluation);
    case DW_OP_not:
        return ~pop(evaluation);
    case DW_OP_plus_uconst:
        return pop(evaluation) + reader_varint(code);
    default:
        return apply_binary(evaluation, operation);
    }
}

static void execute(struct evaluation *evaluation, uint8_t operation)
{
    struct reader *code = &evaluation->code;

    if (operation == DW_OP_drop) {
        pop(evaluation);
    } else if (operation == DW_OP_swap) {
        uint64_t top = pop(evaluation), second = pop(evaluation);

        push(evaluation, top);
        push(evaluation, second);
    } else if (operation == DW_OP_skip || operation == DW_OP_bra) {
        int16_t distance = (int16_t)reader_u16(code);

        if (operation == DW_OP_skip || pop(evaluation))
            reader_seek(code, code->position + (uint64_t)distance);
    } else if (operation != DW_OP_nop) {
        push(evaluation, compute(evaluation, operation));
    }
}

int expression_evaluate(struct reader code, const struct registers *registers,
                        const struct cfi_memory *memory, const uint64_t *first, uint64_t *ret)
{
    struct evaluation evaluation = {.code = code, .registers = registers, .memory = memory};

    if (first)
        push(&evaluation, *first);
    for (int steps = 0; reader_left(&evaluation.code) > 0; steps++) {
        if (steps == MAX_STEPS)
            return -EBADMSG;
        execute(&evaluation, reader_u8(&evaluation.code));
    }
    *ret = pop(&evaluation);
    return evaluation.faulted ? -EFAULT : evaluation.code.failed ? -EBADMSG : 0;
}
