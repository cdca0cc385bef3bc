/* A safepoint gives a call's exit, the exit gives a translation, and that lists the interpreter's frames,
 * with all their values. A translation is a row of instructions, each an opcode and its numbers. Runs of them
 * may be left out where an earlier translation, its basis, has the same at the same indexes. */
#include "runtime/v8/call_sites.h"

#include <string.h>

#define MAGLEV_SAFEPOINTS_HEAD 16
#define EXITS_HEAD_WORDS 3
#define EXIT_WORDS 3
#define STEPS_A_BYTE 8

/* The first opcodes begin a frame of JavaScript: two of bytecode, and then two of built-in functions. */
#define BYTECODE_FRAME_OPCODES 2
#define SCRIPT_FRAME_OPCODES 4

/* How many numbers each opcode has; see translations in struct v8_layout. The last opcode takes a run from
 * the basis, and so does any byte beyond it. */
static const char *const operand_counts[] = {
    NULL,
    "5333213432103311111111111111111101111121",
    "643321343331003311101111111111111111101111121",
};

struct instruction {
    size_t opcode;
    uint64_t operands[3]; /* the rest are of no use here */
};

struct translation {
    const char *operand_counts;
    size_t opcode_count;
    struct reader own, basis;
    uint64_t run; /* what is left to take from the basis */
};

static struct instruction read_instruction(const struct translation *translation, struct reader *bytes)
{
    struct instruction instruction = {.opcode = reader_u8(bytes)};

    if (instruction.opcode >= translation->opcode_count)
        return (struct instruction){translation->opcode_count - 1,
                                    {instruction.opcode - translation->opcode_count}};
    for (size_t i = 0; i < (size_t)(translation->operand_counts[instruction.opcode] - '0'); i++) {
        uint64_t operand = reader_varint(bytes);

        if (i < ARRAY_SIZE(instruction.operands))
            instruction.operands[i] = operand;
    }
    return instruction;
}

static struct instruction next_instruction(struct translation *translation)
{
    struct instruction shared = read_instruction(translation, &translation->basis);

    if (translation->run == 0) {
        struct instruction own = read_instruction(translation, &translation->own);

        if (own.opcode != translation->opcode_count - 1)
            return own;
        translation->run = own.operands[0];
    }
    translation->own.failed |= translation->basis.failed || translation->run == 0;
    translation->run--;
    return shared;
}

/* The lowest bit is the sign. No negative number is of use here. */
static uint32_t signed_operand(uint64_t operand)
{
    return operand & 1 ? V8_NO_POSITION : (uint32_t)(operand >> 1);
}

/* A translation begins with the distance to its basis, its number of frames, and that of JavaScript's. */
static bool add_frames(struct call_sites *sites, struct translation translation, size_t start, size_t *steps)
{
    reader_seek(&translation.own, start);

    struct instruction begin = read_instruction(&translation, &translation.own);
    uint32_t left = signed_operand(begin.operands[2]);

    reader_seek(&translation.basis, begin.operands[0] ? start - begin.operands[0] : SIZE_MAX);
    read_instruction(&translation, &translation.basis);
    for (; left > 0 && !translation.own.failed && *steps > 0; --*steps) {
        struct instruction instruction = next_instruction(&translation);

        translation.own.failed |= sites->frames.count >= translation.own.size;
        left -= instruction.opcode < SCRIPT_FRAME_OPCODES;
        if (instruction.opcode < BYTECODE_FRAME_OPCODES)
            vector_push(&sites->frames, (struct site_frame){signed_operand(instruction.operands[1]),
                                                            signed_operand(instruction.operands[0])});
    }
    return left == 0 && !translation.own.failed;
}

/* Each word of the exits has a small integer in its upper half. */
static uint32_t exit_word(struct reader exits, uint64_t index)
{
    reader_seek(&exits, index * sizeof(uint64_t));

    uint64_t word = reader_u64(&exits);
    return exits.failed || (uint32_t)word != 0 ? UINT32_MAX : (uint32_t)(word >> 32);
}

uint32_t call_sites_first_exit(struct reader exits)
{
    return exit_word(exits, 0);
}

static int compare_sites(const void *a, const void *b)
{
    const struct call_site *first = a, *second = b;

    return COMPARE(first->end, second->end);
}

void call_sites_decode(struct call_sites *sites, struct call_site_tables tables,
                       const struct v8_layout *layout)
{
    const char *counts = tables.is_maglev ? operand_counts[layout->translations] : NULL;
    const struct translation translation = {counts, counts ? strlen(counts) : 0, tables.translations,
                                            tables.translations, 0};
    struct reader *table = &tables.safepoints;
    size_t steps = STEPS_A_BYTE * tables.translations.size;

    /* After its length, the table says whether it has exits, and how many bytes each field of an entry has.
     */
    reader_seek(table, layout->safepoint_count);
    uint32_t count = reader_u32(table), format = reader_u32(table);
    size_t rest_size = (format >> 1 & 7) + tables.is_maglev, offset_size = format >> 4 & 7,
           exit_size = format >> 7 & 7;

    if (tables.is_maglev)
        reader_seek(table, MAGLEV_SAFEPOINTS_HEAD);
    while (format & 1 && offset_size > 0 && count-- > 0 && !table->failed) {
        uint32_t end = (uint32_t)reader_unsigned(table, offset_size);
        uint64_t exit = reader_unsigned(table, exit_size); /* these two count from 1 */
        uint32_t exit_start = (uint32_t)reader_unsigned(table, offset_size);
        struct call_site site = {end, end, (uint32_t)sites->frames.count, 0};

        reader_bytes(table, rest_size);
        if (!exit || table->failed)
            continue;
        if (counts &&
            add_frames(sites, translation,
                       exit_word(tables.exits, EXITS_HEAD_WORDS + (exit - 1) * EXIT_WORDS + 1), &steps)) {
            site.count = (uint32_t)sites->frames.count - site.first;
            vector_push(&sites->sites, site);
        }
        sites->frames.count = site.first + site.count;
        site.end = exit_start - 1;
        vector_push(&sites->sites, site);
    }
    vector_sort(&sites->sites, compare_sites);
}

void call_sites_free(struct call_sites *sites)
{
    vector_free(&sites->sites);
    vector_free(&sites->frames);
}

size_t call_sites_memory(const struct call_sites *sites)
{
    return sites->sites.capacity * sizeof(struct call_site) +
           sites->frames.capacity * sizeof(struct site_frame);
}

const struct call_site *call_sites_find(const struct call_sites *sites, uint32_t end)
{
    size_t index = VECTOR_PARTITION(&sites->sites, site, site->end < end);

    return index < sites->sites.count && sites->sites.items[index].end == end ? &sites->sites.items[index]
                                                                              : NULL;
}
