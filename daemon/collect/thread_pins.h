/* Keeps a thread's progress towards its next sample from being handed to the threads that it starts.
 *
 * When all of a thread's events are inherited, the kernel switches between it and its children by swapping
 * their events. A child that then ends takes the part of a period that its parent had run. One event that is
 * not inherited, a pin, prevents the swap. A zeroed set is empty. */
#pragma once

#include "base/hash_map.h"
#include "model/record.h"

struct thread_pins {
    struct hash_map fds; /* by tid; negative if the thread could not be pinned */
};

/* Takes every record: pins each thread that starts another, until it ends. */
void thread_pins_apply(struct thread_pins *pins, const struct record *record);
void thread_pins_free(struct thread_pins *pins);
