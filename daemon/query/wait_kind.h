/* What a thread was waiting for, told from the names in its stack. */
#pragma once

#include "query/cursor.h"

/* What is known of the functions of one cursor. A zeroed one is ready. */
struct wait_kinds {
    VECTOR(uint8_t) rules; /* by function: 0 if it is not known yet, else 1 + the index of its rule */
    bool has_noted;        /* that a wait had no names from the kernel */
};

void wait_kinds_free(struct wait_kinds *kinds);

/* Of the wait last read: lock, disk, network, poll, sleep, child or other. The cursor must have all frames,
 * and gets a note if the kernel's have no names. */
const char *wait_kind_of(struct wait_kinds *kinds, struct cursor *cursor);
