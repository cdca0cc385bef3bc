#include "query/overlap.h"

#include "base/hash.h"
#include "base/hash_map.h"
#include "base/text.h"
#include "model/event.h"
#include "model/label_set.h"
#include "query/filter.h"
#include "segment/folder.h"

/* In format 1, a late sample can make a daemon's segment begin a little before its last one ends. */
#define SLACK_WITHOUT_COVERAGE SECOND

/* What one other segment was sampling. */
struct claim {
    struct span span;
    string_vector events;
    bool has_all_processes;
    struct hash_map processes; /* by process_key() */
};

struct overlap {
    VECTOR(struct claim) claims;
};

static bool comes_before(const struct segment_entry *a, const struct segment_entry *b)
{
    int order = COMPARE(b->info.covered_scope == SCOPE_WHOLE_HOST, a->info.covered_scope == SCOPE_WHOLE_HOST)
                    ?: COMPARE(a->info.run, b->info.run) ?: COMPARE(a->info.sequence, b->info.sequence);

    return (order ?: strcmp(a->stem, b->stem)) < 0;
}

static bool are_simultaneous(const struct segment_entry *a, const struct segment_entry *b)
{
    if (!span_have_one_clock(a, b) || !a->info.has_wall_clock || !b->info.has_wall_clock ||
        (a->info.run > 0 && a->info.run == b->info.run))
        return false;

    bool are_covered = a->info.has_coverage && b->info.has_coverage;
    struct span shared = are_covered ? span_intersect(span_covered(a), span_covered(b))
                                     : span_intersect(span_sampled(a), span_sampled(b));

    /* Offsets are measured anew at each start, so wall times that only touch can seem to overlap. */
    int64_t slack = are_covered ? llabs(a->info.wall_offset - b->info.wall_offset) : SLACK_WITHOUT_COVERAGE;
    return span_length(shared) > slack && text_equal(a->info.host, b->info.host);
}

static uint64_t process_key(const struct segment *segment, const struct thread_row *thread,
                            const char *cgroup)
{
    return hash_text(cgroup, (uint64_t)segment->processes.items[thread->process - 1].pid);
}

/* No cgroup has this path. */
#define ANY_CGROUP "*"

static void add_claim(struct overlap *overlap, const struct segment_entry *rival,
                      const struct segment_entry *entry, const struct selection *selection)
{
    CLEANUP(segment_free) struct segment segment = {0};
    int64_t scope = rival->info.covered_scope;
    struct claim claim = {
        .span = span_of_segment(&SELECTION_DEFAULT, rival),
        .has_all_processes = scope == SCOPE_WHOLE_HOST || (scope < 0 && scope == entry->info.covered_scope),
    };
    struct error ignored;

    if (segment_load(rival->stem, &(struct segment_query){.tables = true}, &segment, &ignored) < 0 ||
        !filter_accepts_labels(selection, &segment))
        return;
    VECTOR_FOREACH(event, &segment.events)
        if (event->kind != EVENT_HEAP)
            vector_push(&claim.events, xstrdup(event->name));
    VECTOR_FOREACH(thread, &segment.threads) {
        const char *cgroup = segment_thread_label(&segment, thread, LABEL_CGROUP);

        hash_map_put(&claim.processes, process_key(&segment, thread, cgroup));
        hash_map_put(&claim.processes, process_key(&segment, thread, ANY_CGROUP));
    }
    vector_push(&overlap->claims, claim);
}

struct overlap *overlap_find(const segment_list *segments, const struct segment_entry *entry,
                             const struct selection *selection)
{
    struct overlap overlap = {0};

    if (entry->in_memory)
        return NULL;
    VECTOR_FOREACH(rival, segments)
        if (are_simultaneous(rival, entry) && !rival->trouble && span_takes_run(selection, rival) &&
            comes_before(rival, entry))
            add_claim(&overlap, rival, entry, selection);
    return overlap.claims.count > 0 ? xmemdup(&overlap, sizeof(overlap)) : NULL;
}

void overlap_destroy(struct overlap *overlap)
{
    if (!overlap)
        return;
    VECTOR_FOREACH(claim, &overlap->claims) {
        string_vector_free(&claim->events);
        hash_map_free(&claim->processes);
    }
    vector_free(&overlap->claims);
    free(overlap);
}

static bool has_event(const struct claim *claim, const char *name)
{
    VECTOR_FOREACH(event, &claim->events)
        if (text_equal(*event, name))
            return true;
    return false;
}

/* A cgroup that one side does not know, as an import does not, is taken to be the same. */
static bool has_process(const struct claim *claim, const struct segment *segment,
                        const struct thread_row *thread)
{
    const char *cgroup = segment_thread_label(segment, thread, LABEL_CGROUP);

    return hash_map_find(&claim->processes, process_key(segment, thread, *cgroup ? cgroup : ANY_CGROUP)) ||
           hash_map_find(&claim->processes, process_key(segment, thread, ""));
}

bool overlap_hides(const struct overlap *overlap, const struct segment *segment,
                   const struct event_row *event, const struct thread_row *thread, struct wait *stretch)
{
    VECTOR_FOREACH(claim, &overlap->claims) {
        struct span rival = claim->span;

        if (stretch->until <= rival.since || stretch->since >= rival.until ||
            !has_event(claim, event->name) ||
            !(claim->has_all_processes || has_process(claim, segment, thread)))
            continue;
        if (stretch->since >= rival.since && stretch->until <= rival.until)
            return true;
        if (stretch->since >= rival.since)
            *stretch = wait_cut(*stretch, rival.until, stretch->until);
        else if (stretch->until <= rival.until)
            *stretch = wait_cut(*stretch, stretch->since, rival.since);
        else
            stretch->weight -= wait_cut(*stretch, rival.since, rival.until).weight;
    }
    return false;
}
