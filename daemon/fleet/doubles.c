#include "fleet/doubles.h"

#include "base/reader.h"
#include "fleet/outbox.h"

/* These keep a query well within the 256 KiB that a server takes. */
#define MAX_OVERLAPS 300
#define MAX_LISTED_PIDS 5000

#define MAX_PROCESSES 1000000

struct overlap {
    const struct contribution *kept, *other;
    struct span span; /* the starts of the windows of other that lie mostly within both */
};

struct process {
    uint64_t origin, pid;
};

struct search {
    VECTOR(struct overlap) overlaps;
    VECTOR(struct process) processes; /* in order; of the segments whose scopes do not settle it */
    struct key_table once, twice;     /* hosts, by how often such processes count */
    struct key_table set_back;        /* hosts whose clock was set back */
};

static void search_free(struct search *search)
{
    vector_free(&search->overlaps);
    vector_free(&search->processes);
    key_table_free(&search->once);
    key_table_free(&search->twice);
    key_table_free(&search->set_back);
}

static int64_t nearest_window(int64_t time, int64_t window)
{
    return outbox_window_start(time + window / 2, window);
}

/* The earlier one began no later than the other. */
static void compare_pair(struct search *search, const struct contribution *earlier,
                         const struct contribution *later)
{
    const struct stretch *a = earlier->stretch, *b = later->stretch;
    struct span both = {b->span.since, MIN(a->span.until, b->span.until)};

    /* The samples of two segments in a row can share one window. */
    if (!a->known || !b->known) {
        if (MIN(earlier->span.until, later->span.until) - MAX(earlier->span.since, later->span.since) >
            MAX(earlier->window, later->window))
            add_host(&search->twice, later->host);
        return;
    }
    if (span_length(both) == 0)
        return;
    if (!span_is_one_clock(a->wall_offset, b->wall_offset)) {
        if (span_length(both) >= SECOND)
            add_host(&search->set_back, later->host);
        return;
    }

    bool keeps_later = b->scope == SCOPE_WHOLE_HOST && a->scope != SCOPE_WHOLE_HOST;
    struct overlap overlap = {keeps_later ? later : earlier, keeps_later ? earlier : later, {0}};
    const struct stretch *other = overlap.other->stretch;

    /* Where the other begins or ends within the overlap, all that it has of that window is in it. */
    overlap.span.since = both.since == other->span.since ? outbox_window_start(both.since, other->window)
                                                         : nearest_window(both.since, other->window);
    overlap.span.until =
        both.until == other->span.until ? both.until : nearest_window(both.until, other->window);

    /* The kept segment may only be late with its report. While it is open, it is not taken to have stopped.
     */
    if (!overlap.kept->stretch->ended &&
        other->span.until - both.until <= coverage_longest_silence(overlap.kept->stretch->window))
        overlap.span.until = other->span.until;
    if (overlap.span.since >= MIN(overlap.span.until, overlap.other->span.until) ||
        overlap.span.until <= overlap.other->span.since)
        return;
    if (search->overlaps.count < MAX_OVERLAPS)
        vector_push(&search->overlaps, overlap);
    else
        add_host(&search->twice, later->host);
}

/* The heap is never sampled twice, since a heap library reports to one daemon only. */
static void find_overlaps(struct search *search, const struct recorders *recorders)
{
    const struct contribution *all = recorders->contributions.items;

    for (size_t first = 0, end; first < recorders->contributions.count; first = end) {
        end = first + recorders_count_alike(recorders, &all[first]);
        for (size_t i = first; i < end && !all[i].is_heap; i++)
            for (size_t j = i + 1; j < end && all[j].stretch->span.since < all[i].stretch->span.until; j++)
                compare_pair(search, &all[i], &all[j]);
    }
}

/* Whether the one that is kept samples every process that the other does: the whole host, or the same
 * cgroups. */
static bool scopes_settle(const struct overlap *overlap)
{
    int64_t kept = overlap->kept->stretch->scope;

    return kept == SCOPE_WHOLE_HOST || (kept < 0 && kept == overlap->other->stretch->scope);
}

static int compare_processes(const void *left, const void *right)
{
    const struct process *a = left, *b = right;

    return COMPARE(a->origin, b->origin) ?: COMPARE(a->pid, b->pid);
}

static int read_processes(struct search *search, const struct clickhouse *server,
                          const struct selection *selection, struct error *error)
{
    CLEANUP(u64_vector_free) u64_vector origins = {0};
    CLEANUP(buffer_free) struct buffer rows = {0};
    AUTO_FREE char *query = fleet_sql_processes(selection, MAX_PROCESSES + 1);

    VECTOR_FOREACH(overlap, &search->overlaps)
        if (!scopes_settle(overlap)) {
            vector_push(&origins, overlap->kept->origin);
            vector_push(&origins, overlap->other->origin);
        }

    int r = origins.count > 0 ? clickhouse_select(server, query, &origins, &rows, error) : 0;
    struct reader reader = reader_of(rows.data, rows.size);

    while (reader_left(&reader) > 0)
        reader_copy(&reader, vector_at(&search->processes, search->processes.count), sizeof(struct process));
    vector_sort(&search->processes, compare_processes);
    return reader.failed ? clickhouse_malformed(error) : r;
}

static size_t position_of(const struct search *search, struct process wanted)
{
    return VECTOR_PARTITION(&search->processes, each, compare_processes(each, &wanted) < 0);
}

static u32_vector shared_pids(const struct search *search, const struct overlap *overlap)
{
    const struct process *all = search->processes.items;
    size_t count = search->processes.count;
    u32_vector pids = {0};

    for (size_t i = position_of(search, (struct process){overlap->other->origin, 0});
         i < count && all[i].origin == overlap->other->origin; i++) {
        struct process twin = {overlap->kept->origin, all[i].pid};
        size_t found = position_of(search, twin);

        if (found < count && compare_processes(&all[found], &twin) == 0)
            vector_push(&pids, (uint32_t)twin.pid);
    }
    return pids;
}

static void add_exclusions(struct search *search, const struct recorders *recorders,
                           struct fleet_question *question)
{
    size_t listed = 0;

    VECTOR_FOREACH(overlap, &search->overlaps) {
        const struct contribution *other = overlap->other;
        struct exclusion made = {
            other->origin, string_table_text(&recorders->texts, other->event), overlap->span, {0}};

        if (!scopes_settle(overlap)) {
            made.pids = shared_pids(search, overlap);
            if (search->processes.count > MAX_PROCESSES || listed + made.pids.count > MAX_LISTED_PIDS) {
                add_host(&search->twice, other->host);
                vector_free(&made.pids);
            }
            if (made.pids.count == 0)
                continue;
        }
        listed += made.pids.count;
        vector_push(&question->exclusions, made);
        add_host(&search->once, other->host);
    }
}

int doubles_exclude(const struct clickhouse *server, const struct recorders *recorders,
                    struct fleet_question *question, string_vector *notes, struct error *error)
{
    CLEANUP(search_free)
    struct search search = {.once = KEY_TABLE(1), .twice = KEY_TABLE(1), .set_back = KEY_TABLE(1)};

    find_overlaps(&search, recorders);

    int r = read_processes(&search, server, &question->selection, error);
    if (r < 0)
        return r;
    add_exclusions(&search, recorders, question);
    recorders_note_hosts(recorders, "two daemons sampled the same processes on ", &search.once,
                         "; they are counted once", notes);
    recorders_note_hosts(
        recorders, "warning: the segments of ", &search.twice,
        " overlap in time; unless the clock was set back, two daemons ran there, and a process "
        "that both sampled is counted twice",
        notes);
    recorders_note_hosts(recorders, "warning: rates are too high where the clock of ", &search.set_back,
                         " was set back, or where two hosts have that name", notes);
    return 0;
}
