#include "arm64/stack_effect.h"

#include "arm64/instruction.h"
#include "arm64/machine_code.h"

#define MAX_INSTRUCTIONS 1024
#define MAX_BRANCHES 24
#define MAX_PROLOGUE_DISTANCE 256 /* instructions */
#define MAX_PROLOGUE_LENGTH 16
#define LARGEST_FRAME (8 << 20)

/* Stubs and tail calls jump through these two. */
#define FIRST_SCRATCH 16
#define LAST_SCRATCH 17

/* What a register holds: the value that origin had at the beginning, plus offset; or the word there. */
struct value {
    int32_t offset;
    uint8_t origin; /* 0 if nothing is known */
    bool is_loaded;
};

/* One way through the code. It is small because the heap library explores on the stack of a program. */
struct path {
    uint32_t position;
    struct value registers[3]; /* from ARM64_FP on */
    struct {
        struct value place, value;
    } stored[2];               /* where the first two were first put on the way */
    uint8_t constant_register; /* large frames are made with the help of one */
    uint16_t constant;
};

struct exploration {
    struct path waiting[MAX_BRANCHES];
    size_t waiting_count;
    uint32_t targets[4 * MAX_BRANCHES];
    size_t target_count;
};

static bool is_followed(uint8_t number)
{
    return number >= ARM64_FP && number <= ARM64_SP;
}

static struct value value_of(const struct path *path, uint8_t number)
{
    return is_followed(number) ? path->registers[number - ARM64_FP] : (struct value){0};
}

static void set_value(struct path *path, uint8_t number, struct value value)
{
    if (is_followed(number))
        path->registers[number - ARM64_FP] = value;
    if (number == path->constant_register)
        path->constant_register = ARM64_NO_REGISTER;
}

static struct value plus(struct value value, int32_t amount)
{
    value.offset += amount;
    return value.is_loaded || value.offset < -LARGEST_FRAME || value.offset > LARGEST_FRAME
               ? (struct value){0}
               : value;
}

static struct path path_from(size_t position, bool has_link)
{
    return (struct path){
        (uint32_t)position,
        {{.origin = ARM64_FP}, {.origin = has_link ? ARM64_LINK : 0}, {.origin = ARM64_SP}},
        .constant_register = ARM64_NO_REGISTER,
    };
}

static void transfer(struct path *path, enum arm64_operation operation, uint8_t number, struct value place)
{
    if (!is_followed(number))
        return;

    __auto_type stored = &path->stored[number - ARM64_FP];
    if (operation == ARM64_STORE && !stored->place.origin) {
        stored->place = place;
        stored->value = value_of(path, number);
    } else if (operation == ARM64_LOAD) {
        bool is_same = place.origin == stored->place.origin && place.offset == stored->place.offset;

        set_value(path, number, is_same ? stored->value : (struct value){place.offset, place.origin, true});
    }
}

static void apply(struct path *path, const struct arm64_instruction *instruction)
{
    const struct value source = value_of(path, instruction->source);

    switch (instruction->operation) {
    case ARM64_CALL:
        set_value(path, ARM64_LINK, (struct value){0});
        break;
    case ARM64_ADD:
        set_value(path, instruction->target, plus(source, instruction->amount));
        break;
    case ARM64_ADD_REGISTER:
        set_value(path, instruction->target,
                  instruction->second == path->constant_register
                      ? plus(source, instruction->amount * path->constant)
                      : (struct value){0});
        break;
    case ARM64_CONSTANT:
        set_value(path, instruction->target, (struct value){0});
        path->constant_register = instruction->target;
        path->constant = (uint16_t)instruction->amount;
        break;
    case ARM64_COMPUTE:
        set_value(path, instruction->target, (struct value){0});
        break;
    case ARM64_LOAD:
    case ARM64_STORE:
        transfer(path, instruction->operation, instruction->target, plus(source, instruction->amount));
        transfer(path, instruction->operation, instruction->second, plus(source, instruction->amount + 8));
        if (instruction->advance)
            set_value(path, instruction->source, plus(source, instruction->advance));
        break;
    default:
        break;
    }
}

static struct arm64_instruction step(struct reader code, struct path *path)
{
    reader_seek(&code, path->position);

    struct arm64_instruction instruction = arm64_instruction_at(code, 0);
    path->position += ARM64_INSTRUCTION_SIZE;
    apply(path, &instruction);
    return instruction;
}

/* How many words below the CFA a place is, or 0. */
static uint16_t depth_of(struct value place, struct value cfa)
{
    int32_t distance = cfa.offset - place.offset;

    return place.origin == cfa.origin && distance > 0 && distance % 8 == 0 && distance / 8 <= UINT16_MAX
               ? (uint16_t)(distance / 8)
               : 0;
}

/* For a path that has left its function. One that has run past a call that never returns, into the next
 * function, has no return address. */
static bool make_rule(const struct path *path, struct rule *ret)
{
    const struct value cfa = value_of(path, ARM64_SP), link = value_of(path, ARM64_LINK),
                       fp = value_of(path, ARM64_FP);

    if (cfa.is_loaded || (cfa.origin != ARM64_SP && cfa.origin != ARM64_FP) || cfa.offset < 0)
        return false;
    *ret = (struct rule){.cfa_offset = cfa.offset,
                         .kind = RULE_INFERRED,
                         .from_fp = cfa.origin == ARM64_FP,
                         .return_depth = link.is_loaded ? depth_of(link, cfa) : 0,
                         .saved[ARM64_SAVED_FP] = fp.is_loaded ? depth_of(fp, cfa) : 0};
    if (link.is_loaded)
        return ret->return_depth > 0 && link.offset >= 0;
    return link.origin == ARM64_LINK && link.offset == 0;
}

/* A jump through a register may also be that of a switch. */
static bool leaves_function(const struct path *path, const struct arm64_instruction *instruction)
{
    return instruction->operation == ARM64_RETURN ||
           (instruction->operation == ARM64_JUMP_REGISTER &&
            (instruction->source == FIRST_SCRATCH || instruction->source == LAST_SCRATCH ||
             (value_of(path, ARM64_LINK).is_loaded && value_of(path, ARM64_SP).offset > 0)));
}

static void branch(struct exploration *exploration, struct path path, int32_t distance)
{
    path.position += (uint32_t)(distance - ARM64_INSTRUCTION_SIZE);
    for (size_t i = 0; i < exploration->target_count; i++)
        if (exploration->targets[i] == path.position)
            return;
    if (exploration->target_count < ARRAY_SIZE(exploration->targets) &&
        exploration->waiting_count < MAX_BRANCHES) {
        exploration->targets[exploration->target_count++] = path.position;
        exploration->waiting[exploration->waiting_count++] = path;
    }
}

static bool follow_to_return(struct reader code, bool interrupted, struct rule *ret)
{
    struct exploration exploration = {{path_from(code.position, interrupted)}, .waiting_count = 1};
    int budget = MAX_INSTRUCTIONS;

    while (exploration.waiting_count > 0) {
        struct path path = exploration.waiting[--exploration.waiting_count];

        while (budget-- > 0) {
            struct arm64_instruction instruction = step(code, &path);

            if (leaves_function(&path, &instruction) && make_rule(&path, ret))
                return true;
            if (instruction.operation == ARM64_BRANCH || instruction.operation == ARM64_JUMP)
                branch(&exploration, path, instruction.amount);
            if (arm64_ends_block(&instruction))
                break;
        }
    }
    return false;
}

static bool changes_flow(const struct arm64_instruction *instruction)
{
    return arm64_ends_block(instruction) || instruction->operation == ARM64_CALL ||
           instruction->operation == ARM64_BRANCH;
}

/* How many instructions back the nearest prologue begins, or 0. A function that has made a call has one; any
 * other may be a leaf, and so the search keeps to its block. */
static ptrdiff_t find_prologue(struct reader code, bool interrupted)
{
    struct arm64_instruction instruction;
    ptrdiff_t back = 0;

    do {
        instruction = arm64_instruction_at(code, -++back);
        if (back > MAX_PROLOGUE_DISTANCE || instruction.operation == ARM64_RETURN ||
            arm64_moves_link(&instruction, ARM64_LOAD) || (interrupted && arm64_ends_block(&instruction)))
            return 0;
    } while (!arm64_moves_link(&instruction, ARM64_STORE));

    for (int count = 0; count < MAX_PROLOGUE_LENGTH; count++, back++) {
        instruction = arm64_instruction_at(code, -back - 1);
        if (changes_flow(&instruction))
            break;
    }
    return back;
}

/* A function that never returns, like the one that calls main, has only its beginning to go by. */
static bool follow_from_start(struct reader code, bool interrupted, struct rule *ret)
{
    struct path path =
        path_from(code.position - (size_t)find_prologue(code, interrupted) * ARM64_INSTRUCTION_SIZE, true);
    const struct value cfa = value_of(&path, ARM64_SP);

    while (path.position < code.position)
        step(code, &path);

    const struct value sp = value_of(&path, ARM64_SP), fp = value_of(&path, ARM64_FP);
    const struct value base = sp.origin == ARM64_SP ? sp : fp;
    *ret = (struct rule){.cfa_offset = -base.offset,
                         .kind = RULE_INFERRED,
                         .from_fp = sp.origin != ARM64_SP,
                         .return_depth = depth_of(path.stored[1].place, cfa),
                         .saved[ARM64_SAVED_FP] = depth_of(path.stored[0].place, cfa)};
    return base.origin == ARM64_SP && !base.is_loaded && base.offset < 0 && ret->return_depth > 0;
}

bool arm64_infer_rule(struct reader code, bool interrupted, struct rule *ret)
{
    if (code.failed || !code.data)
        return false;
    if (follow_to_return(code, interrupted, ret))
        return true;
    if (!interrupted && arm64_is_fiber_entry(code)) {
        *ret = (struct rule){.kind = RULE_ENTRY};
        return true;
    }
    return follow_from_start(code, interrupted, ret);
}
