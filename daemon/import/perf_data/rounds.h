/* Puts the records of perf.data into time order. perf writes each CPU's ring in turn, and then marks the end
 * of a round. Nothing that comes after a round is older than the newest record of the round before it, so two
 * rounds are all that need be held. A zeroed struct rounds is empty. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"
#include "base/time_queue.h"

struct round_record {
    int64_t time;
    uint64_t offset; /* in the input, for messages */
    void *event;
    uint32_t start, size; /* in its round's bytes */
};

struct round {
    struct buffer bytes;
    VECTOR(struct round_record) records;
    size_t first; /* the number of records[0], counting through the whole input */
};

struct rounds {
    struct round previous, current;
    time_queue runs; /* the next record of each stretch that is in order */
    int64_t newest, limit;
};

void rounds_free(struct rounds *rounds);

/* Copies bytes. Returns true if the round has grown so large that it must be ended: old files mark none. */
bool rounds_add(struct rounds *rounds, struct round_record record, struct reader bytes);

/* To end a round, take records until this gives NULL. After the last round, end an empty one. */
const struct round_record *rounds_take(struct rounds *rounds, struct reader *ret_bytes);
