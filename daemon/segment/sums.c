#include "segment/sums.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "segment/segment_file.h"

/* Raise it whenever a view would be made differently. Files of another version are then never found. */
#define SUMS_VERSION 1

#define LARGEST_VIEW (256 * MIB)

bool sums_is_member(const struct segment_entry *entry)
{
    return entry->sealed && entry->is_own && entry->info.run == 0 && entry->info.sample_rows > 0;
}

static int64_t number_of_group(const struct segment_entry *entry, int64_t size)
{
    return (entry->info.sequence - 1) / size;
}

static void add_member(struct sums_group *group, const struct segment_entry *entry)
{
    const char *name = text_base_name(entry->stem);
    const uint64_t file[] = {hash_text(name, 0), entry->stamp};

    group->last = entry;
    group->members++;
    group->stamp = hash_bytes(file, sizeof(file), group->stamp);
}

static int compare_groups(const void *left, const void *right)
{
    const struct sums_group *a = left, *b = right;

    return COMPARE(a->first, b->first) ?: COMPARE(b->last, a->last) ?: COMPARE(a->size, b->size);
}

void sums_find_groups(const segment_list *segments, sums_groups *ret)
{
    size_t kept = 0;

    *ret = (sums_groups){0};
    for (int64_t size = SUMS_FAN_OUT; size <= SUMS_LARGEST_GROUP; size *= SUMS_FAN_OUT) {
        struct sums_group *group = NULL;

        VECTOR_FOREACH(entry, segments) {
            if (!sums_is_member(entry))
                continue;
            if (!group || number_of_group(entry, size) != number_of_group(group->first, size)) {
                group = vector_at(ret, ret->count);
                *group = (struct sums_group){.first = entry, .size = size, .stamp = SUMS_VERSION};
            }
            add_member(group, entry);
        }
    }
    vector_sort(ret, compare_groups);
    VECTOR_FOREACH(group, ret)
        if (group->members > 1 && (kept == 0 || ret->items[kept - 1].stamp != group->stamp))
            ret->items[kept++] = *group;
    ret->count = kept;
}

void sums_groups_free(sums_groups *groups)
{
    vector_free(groups);
}

char *sums_path(const struct sums_group *group, enum sums_view view)
{
    static const char *const names[SUMS_VIEW_COUNT] = {"tallies", "functions", "activity",
                                                       "threads", "stacks",    "thread-stacks"};
    const char *stem = group->first->stem;

    return xasprintf("%.*s" SUMS_FOLDER "/%08" PRId64 "-%" PRId64 "-%016" PRIx64 ".%s",
                     (int)(text_base_name(stem) - stem), stem, group->first->info.sequence, group->size,
                     group->stamp, names[view]);
}

bool sums_load(const struct sums_group *group, enum sums_view view, struct segment *ret)
{
    CLEANUP(buffer_free) struct buffer packed = {0}, plain = {0};
    AUTO_FREE char *path = sums_path(group, view);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct error ignored;

    *ret = (struct segment){0};
    if (fd < 0 || file_read_all(fd, LARGEST_VIEW, &packed) < 0 ||
        !frame_unpack(&packed, LARGEST_VIEW, &plain))
        return false;
    buffer_free(&packed);
    return segment_file_decode(reader_of(plain.data, plain.size), path, &WHOLE_SEGMENT, ret, &ignored) == 0;
}

int sums_encode(const struct segment *view, struct buffer *bytes, struct error *error)
{
    CLEANUP(buffer_free) struct buffer plain = {0};
    int r = segment_file_encode(view, &plain, error);

    if (r == 0)
        frame_pack(&plain, bytes);
    return r;
}

/* The variance of a sum of samples of equal weight. Most sums have it, so only another is stored. */
static double usual_variance(struct amount amount)
{
    return (double)amount.weight * (double)amount.weight / (double)MAX(amount.samples, 1);
}

void sums_make_row(const struct stack_sum *sum, uint64_t values[static MAX_COLUMNS])
{
    struct amount amount = sum->amount;

    memset(values, 0, MAX_COLUMNS * sizeof(*values));
    values[SAMPLE_EVENT] = sum->key.event;
    values[SAMPLE_THREAD] = sum->key.thread;
    values[SAMPLE_CPU] = sum->key.role;
    values[SAMPLE_STACK] = sum->key.stack;
    values[SAMPLE_COUNT] = amount.samples;
    values[SAMPLE_WEIGHT] = amount.weight;
    if (amount.samples > 0 && fabs(amount.variance - usual_variance(amount)) > amount.variance * 1e-12)
        memcpy(&values[SAMPLE_BLOCK], &amount.variance, sizeof(double));
}

struct stack_sum sums_read_row(const struct rows *rows, size_t index)
{
    uint64_t *const *column = rows->column;
    struct stack_sum sum = {
        .key = {(uint32_t)column[SAMPLE_EVENT][index], (uint32_t)column[SAMPLE_THREAD][index],
                (uint32_t)column[SAMPLE_STACK][index], (uint32_t)column[SAMPLE_CPU][index]},
        .amount = {column[SAMPLE_COUNT][index], column[SAMPLE_WEIGHT][index], 0},
    };

    if (column[SAMPLE_BLOCK][index])
        memcpy(&sum.amount.variance, &column[SAMPLE_BLOCK][index], sizeof(double));
    else
        sum.amount.variance = usual_variance(sum.amount);
    return sum;
}
