#include "ingest/open_segment.h"

#include <stdatomic.h>
#include <unistd.h>

#include "base/file.h"
#include "model/problem.h"
#include "segment/folder.h"

#define LOCK_ATTEMPTS 100

/* Asking SQLite for the size takes a tenth of a small commit, so those are measured together. */
#define UNMEASURED_BYTES (32 * KIB)
#define BYTES_OF_A_ROW 256 /* of a table, roughly */

struct open_segment {
    const char *folder;
    char *stem;
    struct segment head; /* what the file starts with */
    int lock;
    bool durable;
    struct segment_appender *appender;
    int64_t samples_settled; /* stored, or counted as lost */
    uint64_t unmeasured;
    atomic_bool abandoned;
    _Atomic uint64_t size;
};

struct open_segment *open_segment_create(const char *folder, const param_list *labels,
                                         const struct segment_info *info, int64_t wall_time, bool durable)
{
    struct open_segment *segment = NEW(struct open_segment);
    struct segment *head = &segment->head;

    segment->stem = segment_new_stem(folder, info->sequence, wall_time);
    segment->folder = folder;
    segment->lock = -1;
    segment->durable = durable;
    head->info = *info;
    VECTOR_FOREACH(label, labels)
        vector_push(&head->labels,
                    (struct label_row){segment_text(head, label->name), segment_text(head, label->value)});
    return segment;
}

void open_segment_destroy(struct open_segment *segment)
{
    if (!segment)
        return;
    segment_appender_close(segment->appender);
    segment_unlock(segment->stem, &segment->lock);
    segment_free(&segment->head);
    free(segment->stem);
    free(segment);
}

static int create_file(struct open_segment *segment, struct error *error)
{
    AUTO_FREE char *path = segment_path(segment->stem, SUFFIX_OPEN);

    /* Someone may have deleted it, to start afresh. */
    int r = file_make_folder(segment->folder, 0700);
    if (r < 0)
        return error_set(error, r, "cannot create the store %s: %s", segment->folder, strerror(-r));

    /* A keeper that comes upon the new lock file may hold it for a moment. */
    for (int attempt = 0; segment->lock < 0 && attempt < LOCK_ATTEMPTS; attempt++) {
        segment->lock = segment_lock(segment->stem);
        if (segment->lock != -EWOULDBLOCK)
            break;
        usleep(10000);
    }
    if (segment->lock < 0)
        return error_set(error, segment->lock, "cannot create %s: %s", path, strerror(-segment->lock));

    r = segment_save(segment->stem, SUFFIX_OPEN, &segment->head, error);
    if (r == 0)
        r = segment_appender_open(path, segment->durable, &segment->appender, error);
    if (r < 0)
        segment_remove_open(segment->stem);
    return r;
}

static void measure(struct open_segment *segment, const struct segment *rows)
{
    segment->unmeasured +=
        rows->text.size + BYTES_OF_A_ROW * (1 + rows->threads.count + rows->problems.count);
    VECTOR_FOREACH(block, &rows->blocks)
        segment->unmeasured += block->data.size;
    if (segment->size > 0 && segment->unmeasured < UNMEASURED_BYTES)
        return;

    uint64_t size = segment_appender_size(segment->appender);
    segment->size = MAX(segment->size, size);
    segment->unmeasured = 0;
}

int open_segment_commit(struct open_segment *segment, const struct segment *rows, struct error *error)
{
    int r = segment->appender ? 0 : create_file(segment, error);

    if (r == 0)
        r = segment_appender_commit(segment->appender, rows, error);
    if (r < 0)
        return r;
    measure(segment, rows);
    if (rows->info.id)
        segment->samples_settled = rows->info.samples;
    return 0;
}

uint64_t open_segment_abandon(struct open_segment *segment, const struct segment *rows)
{
    int64_t lost = rows->info.id ? rows->info.samples - segment->samples_settled : 0;

    segment->abandoned = true;
    segment->samples_settled += lost;
    VECTOR_FOREACH(row, &rows->problems)
        if (problem_describe(problem_from_name(row->name))->kind == PROBLEM_KIND_LOST)
            lost += row->count;
    return (uint64_t)lost;
}

uint64_t open_segment_samples(const struct open_segment *segment)
{
    return (uint64_t)segment->samples_settled;
}

bool open_segment_is_abandoned(const struct open_segment *segment)
{
    return segment->abandoned;
}

uint64_t open_segment_size(const struct open_segment *segment)
{
    return segment->size;
}
