/* Waits as slices on their threads' tracks, each named for its kind, and with its stack. */
#pragma once

#include "base/hash_map.h"
#include "export/perfetto/perfetto_sequence.h"
#include "query/wait_kind.h"

struct perfetto_slice {
    int64_t since, until;
    uint32_t callstack; /* 0 if there is no slice */
    const char *name;
};

/* A zeroed one is ready. */
struct perfetto_waits {
    struct hash_map tracks;               /* their numbers, by pid and tid */
    VECTOR(struct perfetto_slice) slices; /* by track: the last, which may yet grow */
    struct wait_kinds kinds;
};

void perfetto_waits_free(struct perfetto_waits *waits);

/* Takes the sample last read, which has a duration. The parts of one wait become one slice again. */
void perfetto_add_wait(struct perfetto_waits *waits, struct perfetto_sequence *sequence,
                       struct cursor *cursor, const struct sample *sample);
void perfetto_finish_waits(struct perfetto_waits *waits, struct perfetto_sequence *sequence);
