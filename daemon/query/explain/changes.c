#include "query/explain/changes.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "base/time_text.h"

/* A process is new if, at its later pace, it would have had so many samples before its first. */
#define TELLING_SAMPLES 8

#define BRIEF_DOWNTIME 10 /* seconds */
#define HITS_FOR_BUILDS 3000
#define MOST_OF_A_KIND 3
#define BUILD_ID_DIGITS 12

struct process_life {
    const struct stored_thread *thread; /* its first */
    struct span seen;
    double samples;
    uint32_t workload;
};

typedef VECTOR(struct process_life) process_lives;

/* The processes of one workload around the start of an episode. */
struct turnover {
    const struct process_life *first_new, *last_old;
    size_t started;
    bool had_any; /* before then */
};

static void process_lives_free(process_lives *lives)
{
    vector_free(lives);
}

static void list_processes(const struct history *history, process_lives *ret)
{
    VECTOR_FOREACH(life, &history->threads) {
        if (!life->thread)
            continue;

        struct process_life *process = vector_at(ret, life->process);
        if (!process->thread)
            *process = (struct process_life){life->thread, NO_SPAN, 0, life->workload};
        process->seen = span_join(process->seen, life->seen);
        process->samples += life->samples;
    }
}

static bool holds(struct span span, int64_t time)
{
    return time >= span.since && time <= span.until;
}

/* Whether its lack of samples in some other time means that it was not there. */
static bool was_absent(const struct history *history, const struct process_life *process, struct span other)
{
    double lived = fmax(history_seconds_in(history, process->seen), (double)history->width / SECOND);

    return history->is_heap
               ? span_length(other) > span_length(history->span) / 25
               : process->samples / lived * history_seconds_in(history, other) >= TELLING_SAMPLES;
}

static struct turnover find_turnover(const struct history *history, const process_lives *processes,
                                     size_t workload, struct span start)
{
    struct turnover turnover = {0};
    double births = 0;

    VECTOR_FOREACH(process, processes) {
        if (!process->thread || process->workload != workload)
            continue;
        turnover.had_any |= process->seen.since < start.since;
        if (!holds(start, process->seen.since)) {
            births += process->seen.since > history->span.since + span_length(history->span) / 20;
        } else if (was_absent(history, process, (struct span){history->span.since, process->seen.since})) {
            turnover.started++;
            if (!turnover.first_new || process->seen.since < turnover.first_new->seen.since)
                turnover.first_new = process;
        }
    }

    /* Where processes come and go all the time, a few more say nothing. */
    double usual = births * history_seconds_in(history, start) / history->seconds;
    if (usual > 0.5 && (double)turnover.started < 2 * usual + 3 * sqrt(usual))
        return (struct turnover){.had_any = turnover.had_any};
    VECTOR_FOREACH(process, processes) {
        const struct process_life *newer = turnover.first_new;

        if (newer && process->thread && process->workload == workload &&
            process->seen.since < newer->seen.since &&
            process->seen.until <= start.until + span_length(start) &&
            history_seconds_in(history, (struct span){process->seen.until, newer->seen.since}) <=
                fmax(history->seconds / 20, BRIEF_DOWNTIME) &&
            was_absent(history, process, (struct span){process->seen.until, history->span.until}) &&
            (!turnover.last_old || process->seen.until > turnover.last_old->seen.until))
            turnover.last_old = process;
    }
    return turnover;
}

int64_t changes_find_restart(const struct history *history, const struct episode *episode)
{
    CLEANUP(process_lives_free) process_lives processes = {0};

    list_processes(history, &processes);
    struct turnover turnover = find_turnover(history, &processes, episode->workload, episode->start);
    return turnover.last_old ? turnover.first_new->seen.since : 0;
}

/* Tells which labels the threads that began within start have, and those just before them had not. */
static void describe_labels(const struct history *history, size_t workload, struct span start,
                            struct buffer *out)
{
    CLEANUP(string_table_free) struct string_table known = {0};
    CLEANUP(params_free) param_list before = {0};
    int64_t latest = INT64_MIN;
    size_t told = 0;

    VECTOR_FOREACH(life, &history->threads)
        if (life->thread && life->workload == workload && life->seen.since < start.since)
            latest = MAX(latest, MIN(life->seen.until, start.since));
    for (int is_new = 0; is_new <= 1 && latest > INT64_MIN; is_new++)
        VECTOR_FOREACH(life, &history->threads) {
            if (!life->thread || life->workload != workload ||
                !(is_new ? holds(start, life->seen.since)
                         : life->seen.since < start.since && life->seen.until >= latest - span_length(start)))
                continue;
            VECTOR_FOREACH(label, &life->thread->labels->others) {
                AUTO_FREE char *pair = xasprintf("%s=%s", label->name, label->value);
                bool added;

                string_table_intern(&known, pair, &added);
                if (!is_new)
                    params_set(&before, label->name, label->value);
                else if (added && told++ < MOST_OF_A_KIND)
                    buffer_printf(out, "%s%s, before %s", out->size > 0 ? "; " : "", pair,
                                  params_get(&before, label->name) ?: "unset");
            }
        }
}

static void describe_turnover(const struct history *history, const process_lives *processes, size_t workload,
                              struct span start, string_vector *sentences)
{
    struct turnover turnover = find_turnover(history, processes, workload, start);
    CLEANUP(buffer_free) struct buffer labels = {0}, text = {0};

    describe_labels(history, workload, start, &labels);
    if (!turnover.first_new) {
        if (labels.size > 0)
            vector_push(sentences, xasprintf("its labels changed: %s", buffer_text(&labels)));
        return;
    }

    const struct stored_process *newer = turnover.first_new->thread->process;
    const struct stored_process *old = turnover.last_old ? turnover.last_old->thread->process : NULL;
    struct short_text time = format_time(turnover.first_new->seen.since);
    if (old)
        buffer_printf(&text, "%s restarted at %s", newer->name, time.text);
    else if (turnover.started > 1)
        buffer_printf(&text, "%zu new processes of %s started from %s on", turnover.started, newer->name,
                      time.text);
    else
        buffer_printf(&text, "a new process, %s, started at %s", newer->name, time.text);
    if (old || turnover.started == 1)
        buffer_printf(&text, " (pid %" PRIu32 ")", newer->pid);
    if (labels.size > 0)
        buffer_printf(&text, " with %s", buffer_text(&labels));
    vector_push(sentences, xstrdup(buffer_text(&text)));

    if (old && *old->executable && *newer->executable && !text_equal(old->executable, newer->executable))
        vector_push(sentences,
                    xasprintf("its executable is %.200s, before %.200s", newer->executable, old->executable));
    else if (old && *old->command_line && *newer->command_line &&
             !text_equal(old->command_line, newer->command_line))
        vector_push(sentences, xasprintf("its command line is `%.200s`, before `%.200s`", newer->command_line,
                                         old->command_line));
}

typedef VECTOR(const struct stored_binary *) binary_vector;

struct builds {
    const struct history *history;
    struct string_table ids;
    binary_vector by_id;
};

static uint32_t note_build(void *context, uint32_t caller, uint32_t function)
{
    struct builds *builds = context;
    const struct stored_binary *binary = builds->history->functions.items[function]->binary;

    if (*binary->build_id)
        *vector_at(&builds->by_id, string_table_intern(&builds->ids, binary->build_id, NULL)) = binary;
    return caller;
}

static void gather_builds(struct history *history, const struct workload *workload, int64_t time,
                          bool is_after, struct builds *ret)
{
    uint32_t tick = history_tick_of_time(history, time);
    size_t at = workload->first_hit.items[tick / TICKS_PER_BIN];
    size_t end = is_after ? MIN(at + HITS_FOR_BUILDS, workload->hits.count) : at;

    *ret = (struct builds){.history = history};
    history_forget_folds(history);
    for (size_t i = is_after ? at : at - MIN(at, HITS_FOR_BUILDS); i < end; i++)
        history_fold(history, workload->hits.items[i].stack, note_build, ret);
    VECTOR_FOREACH(block, &workload->blocks)
        if (block->freed > 0 && (is_after ? block->made >= tick : block->made < tick && block->freed >= tick))
            history_fold(history, block->stack, note_build, ret);
    string_table_free(&ret->ids);
}

/* The build that a new one has replaced, or NULL. */
static const struct stored_binary *find_predecessor(const binary_vector *before,
                                                    const struct stored_binary *newer)
{
    const struct stored_binary *found = NULL;

    VECTOR_FOREACH(old, before) {
        if (*old && text_equal((*old)->build_id, newer->build_id))
            return NULL;
        if (*old && text_equal((*old)->name, newer->name))
            found = *old;
    }
    return found;
}

static void describe_builds(struct history *history, const struct workload *workload, struct span start,
                            string_vector *sentences)
{
    struct builds before, after;
    size_t told = 0;

    gather_builds(history, workload, start.since, false, &before);
    gather_builds(history, workload, start.until, true, &after);
    VECTOR_FOREACH(newer, &after.by_id) {
        const struct stored_binary *old = *newer ? find_predecessor(&before.by_id, *newer) : NULL;

        if (old && told++ < MOST_OF_A_KIND)
            vector_push(sentences,
                        xasprintf("%s has a new build ID, %.*s, before %.*s", old->name, BUILD_ID_DIGITS,
                                  (*newer)->build_id, BUILD_ID_DIGITS, old->build_id));
    }
    vector_free(&before.by_id);
    vector_free(&after.by_id);
}

static void describe_neighbours(const struct history *history, const process_lives *processes,
                                size_t workload, struct span start, string_vector *sentences)
{
    size_t told = 0;

    for (size_t i = 0; i < MIN(history->workloads.count, HISTORY_MOST_WORKLOADS) && told < MOST_OF_A_KIND;
         i++) {
        const struct workload *other = &history->workloads.items[i];

        if (i == workload || !holds(start, other->seen.since) || other->hits.count < TELLING_SAMPLES ||
            !find_turnover(history, processes, i, start).first_new)
            continue;
        vector_push(sentences, xasprintf("another program, %s, first ran at %s", other->thread->process->name,
                                         format_time(other->seen.since).text));
        told++;
    }
}

static void describe_gap(const struct history *history, struct span start, string_vector *sentences)
{
    VECTOR_FOREACH(gap, &cursor_survey(history->cursor)->coverage.gaps)
        if (holds(start, gap->until) && span_length(*gap) > history->width &&
            gap->since > history->span.since) {
            vector_push(sentences, xasprintf("nothing was sampled from %s to %s, so it may have begun then",
                                             format_time(gap->since).text, format_time(gap->until).text));
            return;
        }
}

void changes_list(struct history *history, size_t workload, struct span start, string_vector *sentences)
{
    CLEANUP(process_lives_free) process_lives processes = {0};

    list_processes(history, &processes);
    describe_turnover(history, &processes, workload, start, sentences);
    describe_builds(history, &history->workloads.items[workload], start, sentences);
    describe_neighbours(history, &processes, workload, start, sentences);
    describe_gap(history, start, sentences);
}
