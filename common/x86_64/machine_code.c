#include "x86_64/machine_code.h"

#define ENDBR "\xf3\x0f\x1e\xfa"
#define PUSH_BP "\x55"
#define MOVE_SP_TO_BP "\x48\x89\xe5"
#define RETURN "\xc3"
#define JUMP_THROUGH_GOT "\xff\x25"
#define HALT "\xf4"
#define UNDEFINED "\x0f\x0b"
#define SYSCALL "\x0f\x05"
#define TEST_AX "\x48\x85\xc0"
#define LOAD_SIGRETURN_NUMBER "\x48\xc7\xc0\x0f\0\0\0"

static bool bytes_match(struct reader code, ptrdiff_t offset, const char *bytes, size_t size)
{
    reader_seek(&code, code.position + (size_t)offset);

    const void *found = reader_bytes(&code, size);
    return found && memcmp(found, bytes, size) == 0;
}

#define MATCHES(code, offset, bytes) bytes_match(code, offset, bytes, sizeof(bytes) - 1)

/* glibc ends clone's tables at the system call, because two threads return from it. */
static bool is_after_clone(struct reader code)
{
    for (ptrdiff_t back = 0; back <= 10; back++)
        if (MATCHES(code, -back, SYSCALL TEST_AX))
            return true;
    return false;
}

struct rule machine_code_rule(struct reader code, bool interrupted)
{
    if (MATCHES(code, interrupted ? 0 : 1, LOAD_SIGRETURN_NUMBER SYSCALL) ||
        (interrupted && (MATCHES(code, -7, LOAD_SIGRETURN_NUMBER SYSCALL) ||
                         MATCHES(code, -9, LOAD_SIGRETURN_NUMBER SYSCALL))))
        return (struct rule){.kind = RULE_SIGNAL_RETURN};
    if (!interrupted)
        return (struct rule){.kind = RULE_FRAME_POINTER};

    if (is_after_clone(code))
        return (struct rule){.kind = RULE_AFTER_CLONE};
    if (MATCHES(code, 0, RETURN) || MATCHES(code, 0, ENDBR) || MATCHES(code, 0, PUSH_BP MOVE_SP_TO_BP) ||
        MATCHES(code, 0, JUMP_THROUGH_GOT) || MATCHES(code, 0, "\xf2" JUMP_THROUGH_GOT))
        return rule_frameless(0);
    if (MATCHES(code, -1, PUSH_BP MOVE_SP_TO_BP))
        return rule_frameless(8);
    return (struct rule){.kind = RULE_FRAME_POINTER};
}

/* Entry code has nowhere to return to, so it is over at the first hlt or jump through a register. */
bool machine_code_is_entry(struct reader code, size_t distance)
{
    for (ptrdiff_t offset = 0; offset + 3 < (ptrdiff_t)distance; offset++)
        if (MATCHES(code, offset, "\xf4\x66") || MATCHES(code, offset, "\xf4\x0f") ||
            MATCHES(code, offset, "\x41\xff\xe4") || MATCHES(code, offset, RETURN "\x0f\x1f") ||
            MATCHES(code, offset, PUSH_BP MOVE_SP_TO_BP))
            return false;
    return true;
}

/* The length of an FF /2 instruction, from its second and third bytes. */
static size_t indirect_call_size(uint8_t modrm, uint8_t sib)
{
    unsigned mode = modrm >> 6, base = modrm & 7;

    if ((modrm >> 3 & 7) != 2)
        return 0;
    if (mode == 3)
        return 2;
    bool absolute = mode == 0 && (base == 5 || (base == 4 && (sib & 7) == 5));
    return 2 + (base == 4) + (mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
}

bool machine_code_follows_call(struct reader code, int32_t *distance)
{
    size_t end = code.position;

    *distance = 0;
    if (MATCHES(code, -5, "\xe8")) {
        reader_seek(&code, end - 4);
        *distance = (int32_t)reader_u32(&code);
        return true;
    }
    for (size_t size = 2; size <= 7 && size <= end; size++) {
        reader_seek(&code, end - size);
        uint8_t opcode = reader_u8(&code), modrm = reader_u8(&code), sib = reader_u8(&code);

        if (opcode == 0xff && indirect_call_size(modrm, sib) == size)
            return true;
    }
    return false;
}

bool machine_code_follows_register_call(struct reader code)
{
    reader_seek(&code, code.position - 2);
    return reader_u8(&code) == 0xff && reader_u8(&code) >> 3 == 0xd0 >> 3;
}

bool machine_code_is_halt(struct reader code)
{
    return MATCHES(code, 0, HALT);
}

bool machine_code_is_trap(struct reader code)
{
    return MATCHES(code, 0, HALT) || MATCHES(code, 0, UNDEFINED);
}

bool machine_code_sets_up_frame(struct reader code)
{
    return MATCHES(code, 0, PUSH_BP) || MATCHES(code, 0, ENDBR PUSH_BP);
}
