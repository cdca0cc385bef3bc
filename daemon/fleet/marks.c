#include "fleet/marks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/hash_map.h"

#define MAX_FILE_SIZE (64 * MIB)
#define LINES_BETWEEN_REWRITES 512

struct marks {
    char *path;
    struct hash_map by_segment;
    unsigned lines_to_rewrite; /* 0 at first and after a failure, when the last line may be torn */
};

/* Not by its file's name, which the user may change. */
uint64_t marks_segment_id(const struct segment_entry *segment)
{
    const struct segment_info *info = &segment->info;
    int64_t facts[] = {info->sequence, info->wall_offset, info->first_time};

    return hash_bytes(facts, sizeof(facts), hash_text(info->host, 0));
}

static void remember(struct marks *marks, const struct mark *mark)
{
    struct hash_entry *entry = hash_map_put(&marks->by_segment, mark->segment);

    free(entry->pointer);
    entry->pointer = xmemdup(mark, sizeof(*mark));
}

static void parse_line(struct marks *marks, char *line)
{
    struct mark mark;

    mark.segment = strtoull(line, &line, 16);
    mark.until = strtoll(line, &line, 10);
    mark.window = strtoll(line, &line, 10);
    if (!*line && mark.window >= SECOND && mark.window <= DAY && mark.until % mark.window == 0)
        remember(marks, &mark);
}

int marks_open(const char *path, struct marks **ret, struct error *error)
{
    CLEANUP(buffer_free) struct buffer contents = {0};
    int r = file_read_path(path, MAX_FILE_SIZE, &contents);

    if (r < 0 && r != -ENOENT && r != -ENOTDIR)
        return error_set(error, r, "cannot read %s: %s", path, strerror(-r));
    *ret = NEW(struct marks);
    (*ret)->path = xstrdup(path);
    for (char *rest = buffer_text(&contents), *line; (line = strsep(&rest, "\n")) && rest;)
        parse_line(*ret, line);
    return 0;
}

static void free_marks(struct hash_map *map)
{
    HASH_MAP_FOREACH(entry, map)
        free(entry->pointer);
    hash_map_free(map);
}

void marks_close(struct marks *marks)
{
    if (!marks)
        return;
    free_marks(&marks->by_segment);
    free(marks->path);
    free(marks);
}

const struct mark *marks_find(const struct marks *marks, uint64_t segment)
{
    return hash_map_pointer(&marks->by_segment, segment);
}

static void add_line(struct buffer *lines, const struct mark *mark)
{
    buffer_printf(lines, "%016" PRIx64 " %" PRId64 " %" PRId64 "\n", mark->segment, mark->until,
                  mark->window);
}

static int write_lines(const char *path, int flags, const struct buffer *lines)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | flags, 0600);
    int r = fd < 0 ? negative_errno() : file_write_all(fd, lines->data, lines->size);

    return r == 0 && fdatasync(fd) < 0 ? negative_errno() : r;
}

static int rewrite(struct marks *marks, const segment_list *present)
{
    CLEANUP(buffer_free) struct buffer lines = {0};
    AUTO_FREE char *temporary = xasprintf("%s.new", marks->path);
    struct hash_map kept = {0};

    VECTOR_FOREACH(segment, present) {
        struct hash_entry *entry = hash_map_find(&marks->by_segment, marks_segment_id(segment));

        if (entry && entry->pointer) {
            add_line(&lines, entry->pointer);
            hash_map_put(&kept, entry->key)->pointer = TAKE(entry->pointer);
        }
    }
    free_marks(&marks->by_segment);
    marks->by_segment = kept;

    int r = write_lines(temporary, O_CREAT | O_TRUNC, &lines);
    return r == 0 && rename(temporary, marks->path) < 0 ? negative_errno() : r;
}

int marks_set(struct marks *marks, const struct mark *mark, const segment_list *present, struct error *error)
{
    CLEANUP(buffer_free) struct buffer line = {0};

    remember(marks, mark);
    add_line(&line, mark);
    if (marks->lines_to_rewrite > 0 && write_lines(marks->path, O_APPEND, &line) == 0) {
        marks->lines_to_rewrite--;
        return 0;
    }

    int r = rewrite(marks, present);
    marks->lines_to_rewrite = r < 0 ? 0 : LINES_BETWEEN_REWRITES;
    return r < 0 ? error_set(error, r, "cannot write %s: %s", marks->path, strerror(-r)) : 0;
}
