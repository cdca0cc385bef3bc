#include "import/perf_data/deferred.h"

#include "base/hash.h"

#define RECORD_CALLCHAIN_DEFERRED 22 /* from Linux 6.19 */

/* A thread that blocks or ends can keep its chain back for any time. */
#define MAX_MEMORY (64 * MIB)

struct waiting_record {
    struct waiting_record *next;
    struct round_record held;
    uint64_t key; /* of a chain; else 0 */
    uint8_t bytes[];
};

enum outcome {
    DELIVERED,
    MUST_WAIT,
    MALFORMED,
};

static uint64_t key_of(uint64_t cookie, uint32_t tid)
{
    return hash_u64(hash_u64(cookie) + tid) | 1;
}

/* A header, the cookie, the count, the addresses, and then the thread, if records say theirs. */
struct chain_record {
    uint64_t key;
    struct reader addresses;
};

static bool has_thread(const struct recorded_event *event)
{
    return event->attributes.sample_id_all && event->attributes.sample_type & PERF_SAMPLE_TID;
}

static bool read_chain(const struct recorded_event *event, struct reader bytes, struct chain_record *ret)
{
    reader_bytes(&bytes, sizeof(struct perf_event_header));

    uint64_t cookie = reader_u64(&bytes), count = reader_u64(&bytes);
    ret->addresses = reader_slice(&bytes, MIN(count, PERF_RECORD_MAX_SIZE) * sizeof(uint64_t));
    ret->key = key_of(cookie, has_thread(event) ? (uint32_t)(reader_u64(&bytes) >> 32) : 0);
    return !bytes.failed;
}

static void attach_chain(struct deferred *deferred, const struct waiting_record *holder,
                         struct sample_record *sample)
{
    struct chain_record chain = {0};

    deferred->addresses.count = 0;
    if (holder)
        read_chain(holder->held.event, reader_of(holder->bytes, holder->held.size), &chain);
    while (reader_left(&chain.addresses) > 0) {
        uint64_t address = reader_u64(&chain.addresses);

        if (address < (uint64_t)PERF_CONTEXT_MAX)
            vector_push(&deferred->addresses, address);
    }
    if (deferred->addresses.count > 0)
        sample->user = (struct call_chain){deferred->addresses.items, deferred->addresses.count};
    else
        sample->user_cut = true;
}

static enum outcome deliver(struct deferred *deferred, const struct round_record *record, struct reader bytes,
                            bool may_wait)
{
    struct perf_record *parsed;
    int r = perf_events_parse(deferred->events, record->event, bytes, &parsed);

    deferred->damaged_offset = record->offset;
    if (r <= 0)
        return r == 0 ? DELIVERED : MALFORMED;
    if (parsed->cookie) {
        const struct waiting_record *holder = hash_map_pointer(
            &deferred->chains, key_of(parsed->cookie, has_thread(record->event) ? parsed->record.tid : 0));

        if (!holder && may_wait)
            return MUST_WAIT;
        attach_chain(deferred, holder, &parsed->record.sample);
    }
    return perf_events_deliver(deferred->events, record->event, record->time, bytes) ? DELIVERED : MALFORMED;
}

static void remove_first(struct deferred *deferred)
{
    AUTO_FREE struct waiting_record *first = deferred->first;

    if (first->key && hash_map_pointer(&deferred->chains, first->key) == first)
        hash_map_remove(&deferred->chains, first->key);
    deferred->memory -= sizeof(*first) + first->held.size;
    deferred->first = first->next;
}

/* Delivers what can be, and gives up waiting while more than this much is held. */
static bool drain(struct deferred *deferred, size_t most)
{
    for (const struct waiting_record *first; (first = deferred->first); remove_first(deferred)) {
        enum outcome outcome = deliver(deferred, &first->held, reader_of(first->bytes, first->held.size),
                                       deferred->memory <= most);

        if (outcome != DELIVERED)
            return outcome == MUST_WAIT;
    }
    return true;
}

static struct waiting_record *append(struct deferred *deferred, struct round_record record,
                                     struct reader bytes)
{
    struct waiting_record *waiting = xmalloc(sizeof(*waiting) + bytes.size);

    *waiting = (struct waiting_record){.held = record};
    waiting->held.size = (uint32_t)bytes.size;
    memcpy(waiting->bytes, bytes.data, bytes.size);
    *(deferred->first ? &deferred->last->next : &deferred->first) = waiting;
    deferred->last = waiting;
    deferred->memory += sizeof(*waiting) + bytes.size;
    return waiting;
}

bool deferred_add(struct deferred *deferred, struct round_record record, struct reader bytes)
{
    struct reader head = bytes;
    struct chain_record chain;

    if (!deferred->first) {
        enum outcome outcome = deliver(deferred, &record, bytes, true);

        if (outcome != MUST_WAIT)
            return outcome == DELIVERED;
    }

    struct waiting_record *waiting = append(deferred, record, bytes);
    if (reader_u32(&head) == RECORD_CALLCHAIN_DEFERRED) {
        deferred->damaged_offset = record.offset;
        if (!read_chain(record.event, bytes, &chain))
            return false;
        waiting->key = chain.key;
        hash_map_put(&deferred->chains, chain.key)->pointer = waiting;
    }
    return (!waiting->key && deferred->memory <= MAX_MEMORY) || drain(deferred, MAX_MEMORY);
}

bool deferred_finish(struct deferred *deferred)
{
    return drain(deferred, 0);
}

void deferred_free(struct deferred *deferred)
{
    while (deferred->first)
        remove_first(deferred);
    hash_map_free(&deferred->chains);
    vector_free(&deferred->addresses);
}
