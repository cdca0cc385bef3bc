#include "query/store_summary.h"

#include "base/hash.h"
#include "base/hash_map.h"
#include "base/text.h"

struct summing {
    struct store_summary *summary;
    struct hash_map problems; /* positions in the summary, from 1 */
};

static char *printable_copy(const char *text)
{
    char *copy = xstrdup(text);

    text_make_printable(copy);
    return copy;
}

static void add_span(const struct segment_info *info, int64_t *first, int64_t *last, uint64_t *samples)
{
    bool is_first = *first == 0 && *last == 0;

    if (info->sample_rows == 0)
        return;
    *first = MIN(is_first ? INT64_MAX : *first, info->first_time + info->wall_offset);
    *last = MAX(is_first ? INT64_MIN : *last, info->last_time + info->wall_offset);
    *samples += (uint64_t)info->samples;
}

static void add_run(struct store_summary *summary, const struct segment_info *info)
{
    size_t position = VECTOR_PARTITION(&summary->runs, run, run->run < info->run);

    if (position == summary->runs.count || summary->runs.items[position].run != info->run) {
        struct run_summary run = {.run = (uint32_t)info->run, .title = printable_copy(info->title)};

        vector_splice(&summary->runs, position, 0, &run, 1);
    }

    struct run_summary *run = &summary->runs.items[position];
    add_span(info, &run->first_time, &run->last_time, &run->samples);
}

static void add_problem(struct summing *summing, const struct problem_row *row)
{
    problem_counts *problems = &summing->summary->problems;
    enum problem problem = problem_from_name(row->name);

    if (!problem || row->count <= 0)
        return;

    struct hash_entry *entry = hash_map_put(&summing->problems, hash_text(row->subject, problem));
    if (entry->number == 0) {
        vector_push(problems, (struct problem_count){problem, printable_copy(row->subject), 0});
        entry->number = problems->count;
    }
    problems->items[entry->number - 1].count += (uint64_t)row->count;
}

static void add_to_summary(void *context, const struct segment *head, const char *trouble)
{
    struct summing *summing = context;
    struct store_summary *summary = summing->summary;
    const struct segment_info *info = &head->info;

    if (trouble) {
        vector_push(&summary->warnings, printable_copy(trouble));
        return;
    }
    summary->segments++;
    add_span(info, &summary->first_time, &summary->last_time, &summary->samples);
    if (info->thinning > 0) {
        summary->thinned_segments++;
        summary->first_full_time = 0;
    } else if (info->sample_rows > 0) {
        summary->first_full_time =
            MIN(summary->first_full_time ?: INT64_MAX, info->first_time + info->wall_offset);
    }
    if (info->run > 0)
        add_run(summary, info);
    VECTOR_FOREACH(row, &head->problems)
        add_problem(summing, row);
}

int store_summarize(struct catalog *catalog, struct store_summary *ret, struct error *error)
{
    struct summing summing = {.summary = ret};

    *ret = (struct store_summary){0};
    int r = catalog_visit(catalog, add_to_summary, &summing, &ret->bytes, error);
    hash_map_free(&summing.problems);
    if (r == 0 && catalog_is_file(catalog) && ret->warnings.count > 0) {
        r = error_set(error, -EBADMSG, "%s", ret->warnings.items[0]);
        store_summary_free(ret);
    }
    return r;
}

void store_summary_free(struct store_summary *summary)
{
    VECTOR_FOREACH(run, &summary->runs)
        free(run->title);
    vector_free(&summary->runs);
    VECTOR_FOREACH(problem, &summary->problems)
        free(problem->subject);
    vector_free(&summary->problems);
    string_vector_free(&summary->warnings);
}
