#include "collect/thread_pins.h"

#include "base/file.h"
#include "host/host.h"

#define MAX_PINS 256

static void close_pin(const struct hash_entry *entry)
{
    int fd = (int)entry->number;

    closep(&fd);
}

void thread_pins_free(struct thread_pins *pins)
{
    HASH_MAP_FOREACH(entry, &pins->fds)
        close_pin(entry);
    hash_map_free(&pins->fds);
}

static void pin(struct thread_pins *pins, uint32_t tid)
{
    static const struct perf_event_attr nothing = {.type = PERF_TYPE_SOFTWARE,
                                                   .config = PERF_COUNT_SW_DUMMY,
                                                   .disabled = 1,
                                                   .exclude_kernel = 1,
                                                   .exclude_hv = 1};

    if (tid == 0 || hash_map_find(&pins->fds, tid))
        return;
    if (pins->fds.count == MAX_PINS)
        thread_pins_free(pins);
    hash_map_put(&pins->fds, tid)->number =
        (uint64_t)host_open_event(&nothing, &(struct event_target){-1, (int)tid, -1});
}

void thread_pins_apply(struct thread_pins *pins, const struct record *record)
{
    const struct hash_entry *ended =
        record->type == RECORD_EXIT ? hash_map_find(&pins->fds, record->tid) : NULL;

    if (ended) {
        close_pin(ended);
        hash_map_remove(&pins->fds, record->tid);
    } else if (record->type == RECORD_FORK) {
        pin(pins, record->fork.parent_tid);
    } else if (record->type == RECORD_GAP) {
        thread_pins_free(pins); /* exits may be missed; whoever is still there is pinned at its next fork */
    }
}
