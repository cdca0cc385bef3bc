#include "import/perf_data/rounds.h"

#define LARGEST_ROUND (64 * MIB)

void rounds_free(struct rounds *rounds)
{
    buffer_free(&rounds->previous.bytes);
    buffer_free(&rounds->current.bytes);
    vector_free(&rounds->previous.records);
    vector_free(&rounds->current.records);
    vector_free(&rounds->runs);
}

bool rounds_add(struct rounds *rounds, struct round_record record, struct reader bytes)
{
    struct round *round = &rounds->current;
    size_t count = round->records.count;

    if (count == 0 || record.time < round->records.items[count - 1].time)
        time_queue_push(&rounds->runs, record.time, round->first + count);
    record.start = (uint32_t)round->bytes.size;
    record.size = (uint32_t)bytes.size;
    vector_push(&round->records, record);
    buffer_add(&round->bytes, bytes.data, bytes.size);
    rounds->newest = MAX(rounds->newest, record.time);
    return round->bytes.size + count * sizeof(record) >= LARGEST_ROUND;
}

static void begin_round(struct rounds *rounds)
{
    struct round spent = rounds->previous;

    spent.bytes.size = spent.records.count = 0;
    spent.first = rounds->current.first + rounds->current.records.count;
    rounds->previous = rounds->current;
    rounds->current = spent;
    rounds->limit = rounds->newest;
}

const struct round_record *rounds_take(struct rounds *rounds, struct reader *ret_bytes)
{
    if (rounds->runs.count == 0 || rounds->runs.items[0].time > rounds->limit) {
        begin_round(rounds);
        return NULL;
    }

    size_t number = rounds->runs.items[0].item;
    const struct round *round = number >= rounds->current.first ? &rounds->current : &rounds->previous;
    const struct round_record *record = &round->records.items[number - round->first];

    time_queue_pop(&rounds->runs);
    if (number + 1 - round->first < round->records.count && record[1].time >= record->time)
        time_queue_push(&rounds->runs, record[1].time, number + 1);
    *ret_bytes = reader_of(round->bytes.data + record->start, record->size);
    return record;
}
