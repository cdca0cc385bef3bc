#include "query/explain/probe.h"

#include <math.h>

#include "base/text.h"
#include "query/analyze/significance.h"
#include "query/explain/changes.h"
#include "query/explain/workloads.h"

#define MOST_DAYS 7
#define DAILY_SLACK (10 * MINUTE)
#define LONGEST_COMPARED (2 * HOUR)
#define BINS_AROUND 6

enum membership {
    OUTSIDE = 1,
    INSIDE,
};

struct host_cost {
    struct cost part, whole; /* under the episode's function; of its workload */
};

/* What the episode's workload cost in one span. */
struct reading {
    VECTOR(struct host_cost) hosts; /* by id in a table of the caller's */
    struct host_cost all;
    double seconds;
};

static void reading_free(struct reading *reading)
{
    vector_free(&reading->hosts);
}

static int open_for(const struct prober *prober, const struct stored_thread *thread, struct span span,
                    struct needs needs, struct cursor **ret, struct error *error)
{
    struct selection selection = *prober->selection;

    selection.since = span.since;
    selection.until = span.until;
    selection.all = false;
    selection.comm = selection.comm ?: thread->process->name;
    selection.event = prober->history->event->name;
    if (*workload_service_of(thread))
        selection.unit = thread->labels->unit;
    needs.detail |= DETAIL_PROCESS_NAMES;

    int r = prober->opener.open(prober->opener.context, &selection, needs, ret, error);
    if (r >= 0)
        cursor_keep_main_event(*ret);
    return r;
}

static uint32_t label_frame(void *function, const struct location *location, const struct source_line *line)
{
    (void)location;
    return text_equal(line->function->full_name, function) ? INSIDE : OUTSIDE;
}

static bool is_inside(struct call_tree *tree, struct cursor *cursor)
{
    uint32_t node = call_tree_add(tree, cursor);

    while (node > 0 && call_tree_label(tree, node) != INSIDE)
        node = call_tree_parent(tree, node);
    return node > 0;
}

static void add_amount(struct cost *cost, struct amount amount)
{
    cost->weight += (double)amount.weight;
    cost->variance += amount.variance;
}

/* hosts may be NULL. */
static int read_span(const struct prober *prober, const struct episode *episode,
                     const struct stored_thread *thread, struct span span, struct string_table *hosts,
                     struct reading *ret, struct error *error)
{
    const struct name *name = episode->cause == CAUSE_CODE ? episode_function(episode) : NULL;
    const char *function = name && name->function->named ? name->text : NULL;
    struct needs needs = {(function ? DETAIL_STACKS : 0) | (hosts ? DETAIL_HOSTS : 0), .sums = true};
    CLEANUP(cursor_closep) struct cursor *cursor = NULL;
    CLEANUP(call_tree_free) struct call_tree tree = {label_frame, (char *)function, .merges_recursion = true};
    const struct sum *sum;
    int r = open_for(prober, thread, span, needs, &cursor, error);

    if (r < 0)
        return r == -ENODATA ? 0 : r;
    ret->seconds = (double)survey_rate_time(cursor_survey(cursor)) / SECOND;
    while ((r = cursor_next_sum(cursor, &sum, error)) > 0) {
        if (!text_equal(sum->thread->process->name, thread->process->name))
            continue;

        struct host_cost *host =
            vector_at(&ret->hosts, hosts ? string_table_intern(hosts, sum->thread->process->host, NULL) : 0);
        add_amount(&host->whole, sum->amount);
        add_amount(&ret->all.whole, sum->amount);
        if (!function || is_inside(&tree, cursor)) {
            add_amount(&host->part, sum->amount);
            add_amount(&ret->all.part, sum->amount);
        }
    }
    return r;
}

static int compare_hosts(const void *left, const void *right)
{
    const struct host_rise *a = left, *b = right;

    return COMPARE(b->rate, a->rate) ?: strcmp(a->name, b->name);
}

/* The weight that a host has beyond its own base, if sampling does not explain that. */
static double excess_on(const struct reading *base, const struct reading *current, size_t host, bool by_share)
{
    struct host_cost now = current->hosts.items[host];
    struct host_cost before = host < base->hosts.count ? base->hosts.items[host] : (struct host_cost){0};

    if (by_share && before.whole.weight <= 0) /* a new host is held against the others */
        before = base->all;

    double rest = before.whole.weight - before.part.weight, rest_now = now.whole.weight - now.part.weight;
    double scale = by_share && rest > 0 && rest_now > 0 ? rest_now / rest
                   : base->seconds > 0                  ? current->seconds / base->seconds
                                                        : 1;
    struct cost_pair pair = {before.part, now.part, before.whole, now.whole};
    return significance_of_ratio(&pair, scale) >= 2.5 ? now.part.weight - scale * before.part.weight : 0;
}

int probe_hosts(const struct prober *prober, struct episode *episode, struct error *error)
{
    CLEANUP(string_table_free) struct string_table hosts = {0};
    CLEANUP(reading_free) struct reading base = {0}, current = {0};
    int r = read_span(prober, episode, episode->thread, episode->span, &hosts, &current, error);

    if (r >= 0 && episode->base_thread)
        r = read_span(prober, episode, episode->base_thread, episode->base, &hosts, &base, error);
    if (r < 0)
        return r;

    /* A host counts if it rose by a good part of what the typical one that rose did. */
    AUTO_FREE double *excesses = xcalloc(current.hosts.count + 1, sizeof(double));
    double sum = 0, weighted = 0;
    for (size_t host = 0; host < current.hosts.count; host++)
        if (current.hosts.items[host].whole.weight > 0) {
            excesses[host] = fmax(excess_on(&base, &current, host, episode->cause == CAUSE_CODE), 0);
            sum += excesses[host];
            weighted += excesses[host] * excesses[host] / current.hosts.items[host].whole.weight;
            episode->host_count++;
        }
    for (uint32_t host = 0; host < current.hosts.count; host++)
        if (excesses[host] > 0 &&
            excesses[host] / current.hosts.items[host].whole.weight >= 0.35 * weighted / sum)
            vector_push(&episode->hosts, (struct host_rise){xstrdup(string_table_text(&hosts, host)),
                                                            episode->rate * excesses[host] / sum});
    vector_sort(&episode->hosts, compare_hosts);
    return 0;
}

static struct span shift(struct span span, int64_t by)
{
    return (struct span){span.since + by, span.until + by};
}

int probe_earlier_days(const struct prober *prober, struct episode *episode, struct error *error)
{
    const struct history *history = prober->history;
    int64_t until = MIN(episode->span.until, episode->span.since + LONGEST_COMPARED);
    struct span wide = {episode->span.since - DAILY_SLACK, until + DAILY_SLACK};
    int64_t length = span_length(wide);
    double wanted = episode->rate * history_seconds_in(history, (struct span){episode->span.since, until});

    for (int64_t day = episode->earlier_days + 1; day <= MOST_DAYS; day++) {
        CLEANUP(reading_free) struct reading then = {0}, before = {0};
        struct span span = shift(wide, -day * DAY);

        if (!episode->goes_on && span.since > history->span.since + span_length(history->span) / 10)
            return 0; /* the search has seen that day */

        int r = read_span(prober, episode, episode->thread, span, NULL, &then, error);
        if (r < 0 || then.all.part.weight < wanted / 2.5)
            return r;
        r = read_span(prober, episode, episode->thread, shift(span, -length), NULL, &before, error);

        double scale = before.seconds > 0 ? then.seconds / before.seconds : 1;
        double excess = then.all.part.weight - scale * before.all.part.weight;
        struct cost_pair pair = {before.all.part, then.all.part, before.all.whole, then.all.whole};
        if (r < 0 || excess < wanted / 2.5 || excess < 0.2 * then.all.part.weight ||
            significance_of_ratio(&pair, scale) < 3 || (!episode->goes_on && excess > 2.5 * wanted))
            return r;
        episode->earlier_days++;
    }
    return 0;
}

int probe_changes(const struct prober *prober, struct episode *episode, struct error *error)
{
    int64_t width = prober->history->width;
    struct span span = {episode->start.since - BINS_AROUND * width,
                        episode->start.until + BINS_AROUND * width};
    struct needs needs = {DETAIL_STACKS | DETAIL_PROCESSES | DETAIL_LABELS, .time_step = width};
    CLEANUP(cursor_closep) struct cursor *cursor = NULL;
    CLEANUP(history_free) struct history around = {0};
    int r = open_for(prober, episode->thread, span, needs, &cursor, error);

    if (r >= 0)
        r = history_read(cursor, &(struct history_source){prober->opener, width}, &around, error);
    if (r >= 0 && around.workloads.count > 0)
        changes_list(&around, 0, episode->start, &episode->changes);
    return r == -ENODATA ? 0 : r;
}
