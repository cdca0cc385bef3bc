#include "upkeep/sums/summer.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/intern.h"
#include "base/log.h"
#include "base/text.h"
#include "segment/folder.h"
#include "upkeep/sums/view.h"

#define TURN SECOND
#define RETRY_INTERVAL HOUR

/* A group that is less work to read than so many samples has no sums. Opening a segment is work too. */
#define FEWEST_ROWS 50000
#define ROWS_LIKE_AN_OPENING 4000

/* A view must be this many times smaller than its segments. */
#define LEAST_SAVING 2

/* Stacks repeat too little in a smaller group. With threads, a larger one has too many sums for memory. */
#define SMALLEST_GROUP_OF_STACKS 16
#define LARGEST_GROUP_OF_THREAD_STACKS 16

struct view_file {
    const struct sums_group *group;
    enum sums_view view;
    char *path;
    int64_t bytes; /* -1 if it is missing */
};

struct stock {
    char *folder;
    segment_list segments;
    sums_groups groups;
    VECTOR(struct view_file) files; /* that there should be */
};

static void stock_free(struct stock *stock)
{
    VECTOR_FOREACH(file, &stock->files)
        free(file->path);
    vector_free(&stock->files);
    sums_groups_free(&stock->groups);
    segment_list_free(&stock->segments);
    free(stock->folder);
}

static bool is_worth_summing(const struct sums_group *group)
{
    int64_t rows = 0;

    SUMS_FOREACH_MEMBER(member, group)
        rows += MIN(member->info.sample_rows, FEWEST_ROWS) + ROWS_LIKE_AN_OPENING;
    return rows >= FEWEST_ROWS;
}

static int take_stock(struct catalog *catalog, struct stock *ret)
{
    struct stat status;
    struct error ignored;
    int r = catalog_list(catalog, &ret->segments, &ignored);

    ret->folder = xasprintf("%s/" SUMS_FOLDER, catalog_path(catalog));
    sums_find_groups(&ret->segments, &ret->groups);
    VECTOR_FOREACH(group, &ret->groups) {
        if (!is_worth_summing(group))
            continue;
        for (enum sums_view view = 0; view < SUMS_VIEW_COUNT; view++) {
            if ((view >= SUMS_STACKS && group->size < SMALLEST_GROUP_OF_STACKS) ||
                (view == SUMS_THREAD_STACKS && group->size > LARGEST_GROUP_OF_THREAD_STACKS))
                continue;

            char *path = sums_path(group, view);
            vector_push(&ret->files, (struct view_file){group, view, path,
                                                        lstat(path, &status) < 0 ? -1 : status.st_size});
        }
    }
    return r;
}

/* Two daemons may share a store. Returns a descriptor that keeps the other out, or a negative value. */
static int lock_folder(const char *folder)
{
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);

    return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 ? negative_errno() : take_fd(&fd);
}

static void remove_others(const struct stock *stock)
{
    CLEANUP(string_table_free) struct string_table wanted = {0};
    DIR *entries = opendir(stock->folder);

    VECTOR_FOREACH(file, &stock->files)
        string_table_intern(&wanted, text_base_name(file->path), NULL);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        bool is_other;

        string_table_intern(&wanted, entry->d_name, &is_other);
        if (is_other && fnmatch("+([0-9])-+([0-9])-+([0-9a-f]).*", entry->d_name, FNM_EXTMATCH) == 0)
            (void)unlinkat(dirfd(entries), entry->d_name, 0);
    }
    if (entries)
        closedir(entries);
}

/* Without bytes, the file is empty. It is on the disk before it has its name, as nothing would mend it. */
static int write_file(const char *path, const struct buffer *bytes, struct error *error)
{
    AUTO_FREE char *temporary = xasprintf("%s" SUFFIX_NEW, path);
    AUTO_CLOSE int fd = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    int r = fd < 0 ? negative_errno() : file_write_all(fd, bytes->data, bytes->size);

    if (r == 0 && ((bytes->size > 0 && fsync(fd) < 0) || rename(temporary, path) < 0))
        r = negative_errno();
    if (r == 0)
        return 0;
    (void)unlink(temporary);
    return error_set(error, r, "cannot write %s: %s", path, strerror(-r));
}

static bool is_bulky(const struct view_file *file)
{
    return file->view >= SUMS_STACKS;
}

/* The least useful first: bulky views, those of small groups, and the old. */
static int compare_uses(const void *left, const void *right)
{
    const struct view_file *a = left, *b = right;

    return COMPARE(is_bulky(b), is_bulky(a))
               ?: COMPARE(a->group->size, b->group->size)
               ?: COMPARE(a->group->first, b->group->first) ?: COMPARE(b->view, a->view);
}

uint64_t summer_tidy(struct catalog *catalog, const struct store_limits *limits)
{
    CLEANUP(stock_free) struct stock stock = {0};
    int r = take_stock(catalog, &stock);
    AUTO_CLOSE int lock = r < 0 ? r : lock_folder(stock.folder);
    uint64_t bytes = 0;
    struct error ignored;

    if (lock >= 0)
        remove_others(&stock);
    VECTOR_FOREACH(file, &stock.files)
        bytes += (uint64_t)MAX(file->bytes, 0);
    vector_sort(&stock.files, compare_uses);
    VECTOR_FOREACH(file, &stock.files)
        if (lock >= 0 && bytes > store_sums_size(limits) && file->bytes > 0 &&
            write_file(file->path, &(struct buffer){0}, &ignored) == 0)
            bytes -= (uint64_t)file->bytes;
    return bytes;
}

/* Whether no segment will join the group or, as far as is known, soon be changed. */
static bool is_settled(const struct stock *stock, const struct sums_group *group,
                       const string_vector *next_to_change)
{
    int64_t first = (group->first->info.sequence - 1) / group->size * group->size + 1, newest = 0;

    VECTOR_FOREACH(entry, &stock->segments) {
        int64_t sequence = entry->info.sequence;

        if (!entry->sealed && entry->info.run == 0 && sequence >= first && sequence < first + group->size)
            return false;
        newest = MAX(newest, sequence);
    }
    SUMS_FOREACH_MEMBER(member, group)
        VECTOR_FOREACH(stem, next_to_change)
            if (text_equal(member->stem, *stem))
                return false;
    return newest >= first + group->size - 1;
}

/* The order in which to make views. A group is made of the groups within it, so those come first. */
static int compare_turns(const void *left, const void *right)
{
    const struct view_file *a = left, *b = right;

    return COMPARE(is_bulky(a), is_bulky(b))
               ?: COMPARE(a->group->size, b->group->size)
               ?: COMPARE(b->group->first, a->group->first) ?: COMPARE(a->view, b->view);
}

static uint64_t bytes_of_members(const struct sums_group *group)
{
    uint64_t bytes = 0;

    SUMS_FOREACH_MEMBER(member, group)
        bytes += member->bytes;
    return bytes;
}

int64_t summer_add(struct catalog *catalog, const struct store_limits *limits,
                   const string_vector *next_to_change, const atomic_bool *cancelled)
{
    CLEANUP(stock_free) struct stock stock = {0};
    AUTO_CLOSE int lock = -1;
    uint64_t largest = store_segment_size(limits), added = 0;
    int64_t end = clock_monotonic() + TURN;
    struct error error;

    if (take_stock(catalog, &stock) < 0)
        return RETRY_INTERVAL;
    vector_sort(&stock.files, compare_turns);
    VECTOR_FOREACH(file, &stock.files) {
        CLEANUP(buffer_free) struct buffer bytes = {0};

        if (file->bytes >= 0 || !is_settled(&stock, file->group, next_to_change))
            continue;
        if (lock < 0 && (file_make_folder(stock.folder, 0700) < 0 || (lock = lock_folder(stock.folder)) < 0))
            return RETRY_INTERVAL;

        int r = view_make(&stock.groups, file->group, file->view, cancelled, &bytes, &error);
        if (bytes.size > MIN(bytes_of_members(file->group) / LEAST_SAVING, largest))
            bytes.size = 0;
        added += bytes.size;
        if (r == 0 && added <= largest)
            r = write_file(file->path, &bytes, &error);
        if (r < 0 && r != -ECANCELED && r != -ENOENT)
            log_warning("%s; long queries are slower until their sums can be made", error.message);
        if (r < 0)
            return RETRY_INTERVAL;
        if (added > largest || clock_monotonic() >= end)
            return 0;
    }
    return added > 0 ? 0 : INT64_MAX;
}
