/* What the fleet store knows of the daemons behind an answer: which segments its samples came from, when
 * their hosts were sampling, and what they lost. Hosts without samples in the selection play no part. */
#pragma once

#include "base/intern.h"
#include "fleet/clickhouse.h"
#include "query/span.h"

/* How a daemon's own labels compare with those of the selection. The server computes the values. */
enum label_match {
    LABELS_DIFFER = 0,
    LABELS_LACKING = 1, /* its threads may have the rest */
    LABELS_MATCH = 2,
};

/* The time in which one segment was sampling. Those that lie far from the selection come joined together. */
struct stretch {
    uint32_t host;   /* in texts */
    uint32_t events; /* in texts, as covered_events in a segment */
    uint64_t origin;
    struct span span;
    int64_t window, wall_offset;
    int64_t scope;
    enum label_match labels;
    bool ended;
    bool known; /* false if it was not reported, and is only the span of some samples */
};

/* The selected samples of one event in one segment. */
struct contribution {
    uint32_t host, event; /* in texts */
    uint64_t id;          /* of that pair, in queries */
    uint64_t origin;
    struct span span; /* of whole windows */
    int64_t window;
    bool is_heap;
    const struct stretch *stretch;
};

/* A zeroed one is empty, as is one for a selection that has too many segments to look at. */
struct recorders {
    struct string_table texts;
    VECTOR(struct contribution) contributions; /* by event, host and time */
    VECTOR(struct stretch) stretches;          /* by host and time */
    VECTOR(struct loss_row) losses;            /* with wall times */
    struct error trouble;                      /* why no coverage could be read; or "" */
};

/* A store without the table coverage is no failure. Free the result in any case. */
int recorders_read(const struct clickhouse *server, const struct selection *selection, struct recorders *ret,
                   struct error *error);
void recorders_free(struct recorders *recorders);

/* How many contributions, from this one on, are of its host and event. */
size_t recorders_count_alike(const struct recorders *recorders, const struct contribution *first);

/* Adds a note about some hosts, if there are any. They are the keys of a KEY_TABLE(1), and are named between
 * the two texts as "the host a" or "5 hosts (a, b, c, ...)". */
void recorders_note_hosts(const struct recorders *recorders, const char *before,
                          const struct key_table *hosts, const char *after, string_vector *notes);

static inline void add_host(struct key_table *hosts, uint32_t host)
{
    key_table_intern(hosts, &(uint64_t){host}, NULL);
}
