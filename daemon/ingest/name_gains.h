/* What naming again has done for each binary. An address counts once, however many segments have it. */
#pragma once

#include "base/arena.h"
#include "base/hash_map.h"
#include "base/vector.h"
#include "binary/binary.h"
#include "model/symbol.h"

struct binary_gains {
    const char *path, *build_id;
    uint64_t named;    /* addresses that had no name */
    uint64_t lined;    /* that had one, and now have lines too */
    uint64_t nameless; /* that still have none */
};

/* A zeroed one is empty. */
struct name_gains {
    VECTOR(struct binary_gains) binaries;
    struct hash_map positions, counted;
    struct arena text;
};

void name_gains_count(struct name_gains *gains, const struct frame *frame, enum symbol_detail before,
                      enum symbol_detail after);
void name_gains_free(struct name_gains *gains);
