/* Which generated code was where, and when. Entries overlap freely, the later hiding the earlier. Names stay
 * in the runtime's file, so an entry takes 32 bytes and a bucket's 2 to 4. A zeroed index is empty. */
#pragma once

#include "base/vector.h"

/* A piece of code, which came to be there at some time from earliest to latest. */
struct code_piece {
    uint64_t start, size;
    uint64_t offset;    /* of its description, in the file */
    uint32_t name_hash; /* 0 says that the place is empty from then on */
    int64_t earliest, latest;
};

struct code_index {
    VECTOR(struct code_entry) entries; /* oldest first */
    u32_vector buckets;
    uint32_t levels;    /* a bit for each class of sizes in use */
    size_t withdrawn;   /* so many entries were not repeated by the time... */
    int64_t withdrawal; /* ...of this */
};

enum code_verdict {
    CODE_UNKNOWN,
    CODE_AMBIGUOUS,
    CODE_LATER,    /* it was named only afterwards, and nothing else had been */
    CODE_POSSIBLE, /* it was named at about that time, and nothing else had been */
    CODE_CERTAIN,
};

/* False if no code can have that address or size. */
bool code_index_add(struct code_index *index, const struct code_piece *piece);

/* What was at address all the time from first to last. */
enum code_verdict code_index_find(const struct code_index *index, uint64_t address, int64_t first,
                                  int64_t last, struct code_piece *ret);

/* The entries so far say nothing about times after this. Those of the withdrawal before are dropped. */
void code_index_withdraw(struct code_index *index, int64_t time);

void code_index_drop_oldest(struct code_index *index, size_t count);
void code_index_free(struct code_index *index);
