#include "runtime/interpreter/python_lines.h"

#define INSTRUCTION_SIZE 2

/* Pairs of a step in bytes and a step in lines, each of which leads to where a line begins. */
static int64_t line_3_8(struct reader table, int64_t line, int64_t offset)
{
    while (reader_left(&table) > 0 && (offset -= reader_u8(&table)) >= 0)
        line += (int8_t)reader_u8(&table);

    /* The last line has no end, so only the size tells that the table was cut. */
    return offset >= 0 && table.size == CODE_LINES_SIZE ? 0 : line;
}

/* Pairs of a length in bytes and a step in lines. */
static int64_t line_3_10(struct reader table, int64_t line, int64_t offset)
{
    while (reader_left(&table) >= 2) {
        offset -= reader_u8(&table);

        int8_t step = (int8_t)reader_u8(&table);
        line += step == INT8_MIN ? 0 : step;
        if (offset < 0)
            return step == INT8_MIN ? 0 : line;
    }
    return 0;
}

/* Six bits a byte, lowest first, and the sign in the lowest of all. */
static int64_t read_line_step(struct reader *table)
{
    uint64_t value = 0;

    for (unsigned shift = 0, byte = 0x40; byte & 0x40 && shift < 36; shift += 6) {
        byte = reader_u8(table);
        value |= (uint64_t)(byte & 0x3f) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* An entry begins with the only kind of byte that has its top bit set. That holds a form, and a length in
 * instructions. Columns follow, which are skipped. */
static int64_t line_3_11(struct reader table, int64_t line, int64_t offset)
{
    enum {
        SAME_LINE = 10, /* this form and the next two hold the step themselves */
        NO_COLUMNS = 13,
        LONG_FORM = 14,
        NO_LINE = 15
    };

    while (reader_left(&table) > 0) {
        unsigned head = reader_u8(&table), form = head >> 3 & 15;

        if (!(head & 0x80))
            continue;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += read_line_step(&table);
        else if (form >= SAME_LINE && form != NO_LINE)
            line += form - SAME_LINE;
        offset -= (int64_t)((head & 7) + 1) * INSTRUCTION_SIZE;
        if (offset < 0)
            return form == NO_LINE || table.failed ? 0 : line;
    }
    return 0;
}

uint32_t python_line(enum line_format format, struct reader table, uint32_t first_line, int32_t position)
{
    int64_t line = 0;

    if (position < 0)
        line = position >= -INSTRUCTION_SIZE ? first_line : 0;
    else if (format == LINES_PYTHON_3_8)
        line = line_3_8(table, first_line, position);
    else if (format == LINES_PYTHON_3_10)
        line = line_3_10(table, first_line, (int64_t)position * INSTRUCTION_SIZE);
    else if (format == LINES_PYTHON_3_11)
        line = line_3_11(table, first_line, position);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
