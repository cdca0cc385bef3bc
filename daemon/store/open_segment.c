#include "store/open_segment.h"

#include <stdatomic.h>

#include "store/folder.h"

/* What a row takes in the file, roughly, besides a block's data. */
#define ROW_SIZE 48
#define PROCESS_ROW_SIZE 320

struct open_segment {
    char *stem;
    struct segment head; /* what the file starts with */
    int lock;
    struct segment_appender *appender;
    atomic_bool failed;
    _Atomic uint64_t size;
};

struct open_segment *open_segment_create(const char *folder, const param_list *labels,
                                         const struct segment_info *info, int64_t wall_time)
{
    struct open_segment *segment = NEW(struct open_segment);
    struct segment *head = &segment->head;

    segment->stem = segment_new_stem(folder, info->sequence, wall_time);
    segment->lock = -1;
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

    segment->lock = segment_lock(segment->stem);
    if (segment->lock < 0)
        return error_set(error, segment->lock, "cannot create %s: %s", path, strerror(-segment->lock));

    int r = segment_save(segment->stem, SUFFIX_OPEN, &segment->head, error);
    if (r == 0)
        r = segment_appender_open(path, &segment->appender, error);
    if (r < 0)
        segment_remove_open(segment->stem);
    return r;
}

int open_segment_commit(struct open_segment *segment, const struct segment *rows, struct error *error)
{
    if (segment->failed)
        return -ECANCELED;

    int r = segment->appender ? 0 : create_file(segment, error);
    if (r == 0)
        r = segment_appender_commit(segment->appender, rows, error);
    segment->failed = r < 0;

    segment->size += rows->processes.count * PROCESS_ROW_SIZE +
                     (rows->threads.count + rows->binaries.count + rows->sections.count) * ROW_SIZE;
    VECTOR_FOREACH(block, &rows->blocks)
        segment->size += ROW_SIZE + block->data.size;
    return r;
}

bool open_segment_has_failed(const struct open_segment *segment)
{
    return segment->failed;
}

uint64_t open_segment_size(const struct open_segment *segment)
{
    return segment->size;
}
