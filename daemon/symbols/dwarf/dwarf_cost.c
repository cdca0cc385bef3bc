#include "symbols/dwarf/dwarf_cost.h"

#include <dwarf.h>

/* In bytes, roughly. */
#define UNIT_COST KIB
#define ABBREVIATION_COST 64
#define BASE_ALLOWANCE (256 * MIB)
#define ALLOWANCE_PER_BYTE 4

/* The table's own bytes count too, which bounds the time spent here. */
static uint64_t table_cost(struct reader table, uint64_t offset)
{
    uint64_t count = 0;

    reader_seek(&table, offset);

    size_t start = table.position;
    for (; reader_varint(&table) != 0; count++) {
        uint64_t name, form;

        reader_varint(&table); /* the tag */
        reader_u8(&table);     /* whether it has children */
        do {
            name = reader_varint(&table);
            form = reader_varint(&table);
            if (form == DW_FORM_implicit_const)
                reader_varint(&table);
        } while (name != 0 || form != 0);
    }
    return count * ABBREVIATION_COST + table.position - start;
}

bool dwarf_cost_is_acceptable(struct reader info, struct reader abbreviations)
{
    uint64_t allowance = BASE_ALLOWANCE + ALLOWANCE_PER_BYTE * info.size;
    uint64_t total = 0, last_offset = UINT64_MAX, last_cost = 0;

    while (reader_left(&info) > 0 && total <= allowance) {
        uint64_t size = reader_u32(&info);
        bool wide = size == UINT32_MAX;
        struct reader unit = reader_slice(&info, wide ? reader_u64(&info) : size);

        if (reader_u16(&unit) >= 5)
            reader_bytes(&unit, 2); /* the unit's type, and the size of an address */

        uint64_t offset = reader_unsigned(&unit, wide ? 8 : 4);
        if (offset != last_offset)
            last_cost = table_cost(abbreviations, offset);
        last_offset = offset;
        total += UNIT_COST + last_cost;
    }
    return total <= allowance;
}
