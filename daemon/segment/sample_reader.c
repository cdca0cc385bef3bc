#include "segment/sample_reader.h"

bool sample_reader_next_block(struct sample_reader *reader)
{
    const struct segment *segment = reader->segment;

    while (reader->next_block < segment->blocks.count) {
        const struct block *block = &segment->blocks.items[reader->next_block++];

        if (block->kind != BLOCK_SAMPLES)
            continue;
        reader->next_row = 0;
        reader->damaged = !block_unpack(block, reader->codec, &reader->rows) ||
                          !segment_has_sample_references(segment, &reader->rows) ||
                          (reader->dictionary && !dictionary_has_stacks(reader->dictionary, &reader->rows));
        return !reader->damaged;
    }
    return false;
}

bool sample_reader_next(struct sample_reader *reader, uint64_t sample[static MAX_COLUMNS])
{
    if (reader->damaged || (reader->next_row == reader->rows.count && !sample_reader_next_block(reader)))
        return false;
    rows_get(&reader->rows, reader->next_row++, sample);
    return true;
}

void sample_reader_free(struct sample_reader *reader)
{
    rows_free(&reader->rows);
}
