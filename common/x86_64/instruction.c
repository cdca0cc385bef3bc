#include "x86_64/instruction.h"

#define MAX_PREFIXES 14

/* What follows each opcode:  . nothing   m ModRM   b a byte   w 2   d 4   z 2 or 4   v 2, 4 or 8
 * B and Z: ModRM, then b or z   t and T: the same, but only for TEST   p it is a prefix   x not decoded */
static const char forms[] = "mmmmbzxxmmmmbzxx"
                            "mmmmbzxxmmmmbzxx"
                            "mmmmbzpxmmmmbzpx"
                            "mmmmbzpxmmmmbzpx"
                            "pppppppppppppppp"
                            "................"
                            "xxxmppppzZbBxxxx"
                            "bbbbbbbbbbbbbbbb"
                            "BZxBmmmmmmmmmmmx"
                            "..........x.xx.."
                            "xxxx....bz......"
                            "bbbbbbbbvvvvvvvv"
                            "BBw.xxBZx.xxxxxx"
                            "mmmmxxx.mmmmmmmm"
                            "bbbbxxxxddxbxxxx"
                            "pxppx.tT..xx..mm"
                            /* after 0F */
                            "xmxxx.xxxxxxxmxx"
                            "mmmmmmmmmmmmmmmm"
                            "xxxxxxxxmmmmmmmm"
                            "x.xxxxxxxxxxxxxx"
                            "mmmmmmmmmmmmmmmm"
                            "mmmmmmmmmmmmmmmm"
                            "mmmmmmmmmmmmmmmm"
                            "BBBBmmm.xxxxmmmm"
                            "dddddddddddddddd"
                            "mmmmmmmmmmmmmmmm"
                            "xx.mBmxxxxxmBmmm"
                            "mmxmxxmmmxBmmmmm"
                            "mmBmBBBm........"
                            "mmmmmmmmmmmmmmmm"
                            "mmmmmmmmmmmmmmmm"
                            "mmmmmmmmmmmmmmmx";

static int64_t read_signed(struct reader *code, size_t size)
{
    unsigned unused = 64 - 8 * (unsigned)size;

    return size == 0 ? 0 : (int64_t)(reader_unsigned(code, size) << unused) >> unused;
}

static void decode_operands(struct reader *code, unsigned rex, struct instruction *instruction)
{
    unsigned modrm = reader_u8(code), mode = modrm >> 6, base = modrm & 7;
    bool indexed = false;

    instruction->reg = (uint8_t)((modrm >> 3 & 7) | (rex & 4) << 1);
    if (mode == 3) {
        instruction->direct = (uint8_t)(base | (rex & 1) << 3);
        return;
    }
    if (base == ENCODED_SP) {
        unsigned sib = reader_u8(code);

        base = sib & 7;
        indexed = (sib >> 3 & 7) != ENCODED_SP || rex & 2;
    }

    bool absolute = mode == 0 && base == ENCODED_BP;
    instruction->displacement = read_signed(code, mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
    if (!absolute && !indexed)
        instruction->base = (uint8_t)(base | (rex & 1) << 3);
}

/* Reads the rest of the opcode, and returns its form. */
static char decode_opcode(struct reader *code, uint8_t first, uint16_t *ret)
{
    unsigned map = 1;

    *ret = first;
    if (first == 0x0f) {
        *ret = OPCODE_ESCAPED | reader_u8(code);
        if (*ret != 0x138 && *ret != 0x13a)
            return forms[*ret];
        map = *ret == 0x138 ? 2 : 3;
    } else if (first == 0xc4 || first == 0x62) {
        map = reader_u8(code) & 7;
        reader_bytes(code, first == 0xc4 ? 1 : 2);
    } else if (first == 0xc5) {
        reader_u8(code);
    } else {
        return forms[first];
    }

    uint8_t last = reader_u8(code);
    *ret = OPCODE_VECTOR;
    if (map == 1)
        return forms[OPCODE_ESCAPED | last];
    return map == 3 ? 'B' : 'm';
}

static size_t immediate_size(char form, const struct instruction *instruction, size_t operand_size)
{
    bool is_test = (instruction->reg & 7) < 2;

    if (form == 'b' || form == 'B' || (form == 't' && is_test))
        return 1;
    if (form == 'z' || form == 'Z' || (form == 'T' && is_test))
        return MIN(operand_size, 4);
    return form == 'v' ? operand_size : form == 'd' ? 4 : form == 'w' ? 2 : 0;
}

bool instruction_decode(struct reader *code, struct instruction *ret)
{
    uint8_t byte = reader_u8(code);
    bool narrow = false;
    unsigned rex = 0;

    for (int count = 0; forms[byte] == 'p' && count < MAX_PREFIXES; count++) {
        narrow |= byte == 0x66;
        rex = byte >> 4 == 4 ? byte : 0;
        byte = reader_u8(code);
    }
    *ret = (struct instruction){.wide = rex & 8,
                                .embedded = (uint8_t)((byte & 7) | (rex & 1) << 3),
                                .reg = ENCODED_NONE,
                                .direct = ENCODED_NONE,
                                .base = ENCODED_NONE};

    char form = decode_opcode(code, byte, &ret->opcode);
    if (strchr("mBZtT", form))
        decode_operands(code, rex, ret);
    ret->immediate = read_signed(code, immediate_size(form, ret, ret->wide ? 8 : narrow ? 2 : 4));
    return form != 'x' && form != 'p' && !code->failed;
}
