/* The sample rows of a loaded segment, one by one, checked. */
#pragma once

#include "segment/dictionary.h"

struct sample_reader {
    const struct segment *segment;
    const struct dictionary *dictionary; /* NULL if stacks will not be looked at */
    struct block_codec *codec;
    struct rows rows;
    size_t next_block, next_row;
    bool damaged;
};

#define SAMPLE_READER(of_segment, its_dictionary, with_codec) \
    ((struct sample_reader){of_segment, its_dictionary, with_codec, .rows.kind = BLOCK_SAMPLES})

/* False at the end, and at a block that is damaged. */
bool sample_reader_next(struct sample_reader *reader, uint64_t sample[static MAX_COLUMNS]);

/* The same for a whole block, which it leaves in rows. */
bool sample_reader_next_block(struct sample_reader *reader);

void sample_reader_free(struct sample_reader *reader);
