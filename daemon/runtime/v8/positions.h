/* V8's tables that lead from an offset in code to a position in a script. */
#pragma once

#include "base/reader.h"
#include "base/vector.h"

/* Both fields count from 1, and 0 is none. */
struct source_position {
    uint32_t character;
    uint32_t inlining; /* the place where the function of that character was inlined */
};

struct position_entry {
    uint32_t offset; /* it holds from here to the next entry */
    struct source_position position;
};

typedef VECTOR(struct position_entry) position_table;

/* Fills an empty table, or leaves it so if the bytes are malformed. For offset_shift, see struct v8_layout.
 */
void position_table_decode(position_table *table, struct reader bytes, unsigned offset_shift);

/* Turns the offsets of a table of bytecode into those of its baseline code. code_sizes has the size of each
 * bytecode's machine code, and bytecode_sizes is V8's own table of how long each kind is. If they do not
 * agree, the table is emptied. */
void position_table_to_baseline(position_table *table, struct reader bytecodes, struct reader code_sizes,
                                struct reader bytecode_sizes);

struct source_position position_table_find(const position_table *table, uint32_t offset);

/* Where the call stood that was inlined at a place. */
struct source_position position_of_inlined_call(struct reader places, uint32_t inlining);

/* The index of that function among the code's literals. */
uint32_t literal_of_inlined_call(struct reader places, uint32_t inlining);
