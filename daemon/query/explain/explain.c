#include "query/explain/explain.h"

#include "base/text.h"
#include "query/explain/changes.h"
#include "query/explain/leaks.h"
#include "query/explain/search.h"
#include "query/explain/workloads.h"

/* Probing an episode takes further queries, so only the worst get it. */
#define MOST_PROBED 20

void explanation_free(struct explanation *explanation)
{
    findings_free(&explanation->findings);
    for (size_t i = 0; i < CREW_MOST; i++)
        names_free(&explanation->names[i]);
    history_free(&explanation->history);
}

struct searching {
    struct explanation *explanation;
    size_t count;
    atomic_size_t next;
    struct findings *findings; /* by workload, so that their order does not depend on the threads */
    int result;
    struct error *error;
};

static void search_some(void *context, size_t member)
{
    struct searching *searching = context;
    CLEANUP(history_return) struct history history = history_lend(&searching->explanation->history);
    struct names *names = &searching->explanation->names[member];

    names_create(&history, names);
    for (size_t i; (i = searching->next++) < searching->count;) {
        if (history.is_heap) {
            leaks_search(&history, names, i, &searching->findings[i]);
            workload_weigh_blocks(&history, &history.workloads.items[i]);
        }
        search_workload(&history, names, i, &searching->findings[i]);
        if (member == 0 && (searching->result = cursor_check_room(history.cursor, 0, searching->error)) < 0)
            searching->next = searching->count;
    }
}

static int search_all(struct explanation *explanation, struct error *error)
{
    const struct history *history = &explanation->history;
    size_t count = MIN(history->workloads.count, HISTORY_MOST_WORKLOADS);
    AUTO_FREE struct findings *findings = xcalloc(count + 1, sizeof(struct findings));
    struct searching searching = {explanation, count, 0, findings, 0, error};

    crew_run(MIN(crew_size(cursor_survey(history->cursor)->samples), count), search_some, &searching);
    for (size_t i = 0; i < count; i++)
        findings_take(&explanation->findings, &findings[i]);
    return searching.result;
}

static int compare_episodes(const void *left, const void *right)
{
    const struct episode *a = left, *b = right;

    return COMPARE(a->earlier_days > 0, b->earlier_days > 0)
               ?: COMPARE(b->excess, a->excess) ?: COMPARE(a->span.since, b->span.since) ?: COMPARE(a->workload, b->workload);
}

/* Whether two new workloads are one job of several programs, such as tar and xz. */
static bool is_one_job(const struct episode *a, const struct episode *b)
{
    const struct stored_labels *labels = a->thread->labels;
    int64_t shared = span_length(span_intersect(a->span, b->span));

    return a->cause == CAUSE_NEW && b->cause == CAUSE_NEW && a->workload != b->workload && *labels->unit &&
           text_equal(labels->unit, b->thread->labels->unit) &&
           (a->earlier_days > 0) == (b->earlier_days > 0) &&
           2 * shared > MAX(span_length(a->span), span_length(b->span));
}

static void merge_jobs(episode_vector *episodes)
{
    size_t kept = 0;

    vector_sort(episodes, compare_episodes);
    VECTOR_FOREACH(episode, episodes) {
        struct episode *job = episodes->items;

        while (job < episodes->items + kept && !is_one_job(job, episode))
            job++;
        if (job == episodes->items + kept) {
            episodes->items[kept++] = *episode;
            continue;
        }
        job->rate += job->rate * episode->excess / job->excess;
        job->excess += episode->excess;
        vector_push(&job->changes,
                    xasprintf("%s ran in the same unit, and is counted in", episode->thread->process->name));
        episode_free(episode);
    }
    episodes->count = kept;
}

static bool has_several_hosts(const struct history *history)
{
    VECTOR_FOREACH(life, &history->threads)
        if (life->thread &&
            !text_equal(life->thread->process->host, history->workloads.items[0].thread->process->host))
            return true;
    return false;
}

static int look_closer(struct explanation *explanation, const struct explain_request *request,
                       struct episode *episode, bool may_probe, struct error *error)
{
    struct history *history = &explanation->history;
    struct prober prober = {request->source.opener, request->selection, history};
    bool is_fleet = request->selection->fleet;
    int r = 0;

    if (!is_fleet)
        changes_list(history, episode->workload, episode->start, &episode->changes);
    if (history->is_heap || (!is_fleet && !has_several_hosts(history))) {
        vector_push(&episode->hosts,
                    (struct host_rise){xstrdup(episode->thread->process->host), episode->rate});
        episode->host_count = 1;
    } else if (may_probe) {
        r = probe_hosts(&prober, episode, error);
    }
    if (r >= 0 && may_probe && is_fleet)
        r = probe_changes(&prober, episode, error);
    if (r >= 0 && may_probe && !history->is_heap && !cursor_survey(history->cursor)->whole_runs)
        r = probe_earlier_days(&prober, episode, error);
    if (r >= 0 || r == -ECANCELED)
        return r;
    cursor_note(history->cursor, "warning: the hosts, changes or earlier days of an episode are missing: %s",
                error->message);
    return 0;
}

/* Looks closer at the episodes before it applies the limit: earlier days can show that one is only the daily
 * swing of the load, or should rank lower. */
static int keep_worst(struct explanation *explanation, const struct explain_request *request,
                      struct error *error)
{
    episode_vector *episodes = &explanation->findings.episodes;
    size_t kept = 0;
    int r = 0;

    for (size_t i = 0; i < episodes->count; i++) {
        struct episode *episode = &episodes->items[i];

        if (r >= 0 && kept < MAX(request->limit, MOST_PROBED))
            r = look_closer(explanation, request, episode, kept < MOST_PROBED, error);
        if (episode_is_daily_swing(episode))
            episode_free(episode);
        else
            episodes->items[kept++] = *episode;
    }
    explanation->episode_count = episodes->count = kept;
    vector_sort(episodes, compare_episodes);
    while (episodes->count > request->limit)
        episode_free(&episodes->items[--episodes->count]);
    return r;
}

static void note_limits(const struct explanation *explanation)
{
    const struct history *history = &explanation->history;
    double lossy = 0;

    VECTOR_FOREACH(bin, &history->bins)
        lossy += bin->is_lossy ? bin->seconds : 0;
    if (lossy > history->seconds / 2)
        cursor_note(history->cursor,
                    "samples were lost for most of this time, so a rise in load may go unseen");
    if (history->workloads.count > HISTORY_MOST_WORKLOADS)
        cursor_note(history->cursor, "only the %d costliest of %zu programs were searched",
                    HISTORY_MOST_WORKLOADS, history->workloads.count);
}

int explain(struct cursor *cursor, const struct explain_request *request, struct explanation *ret,
            struct error *error)
{
    struct history *history = &ret->history;
    episode_vector *episodes = &ret->findings.episodes;

    *ret = (struct explanation){0};

    int r = history_read(cursor, &request->source, history, error);
    if (r < 0)
        return r;
    r = search_all(ret, error);
    merge_jobs(episodes);
    vector_sort(episodes, compare_episodes);
    if (r >= 0)
        r = keep_worst(ret, request, error);
    note_limits(ret);
    return r;
}
