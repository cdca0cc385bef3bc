#include "segment/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/text.h"
#include "segment/archive.h"
#include "segment/summary.h"
#include "segment/suspects.h"

#define MAX_FOLDER_DEPTH 4

static const char *const suffixes[] = {SUFFIX_OPEN,    SUFFIX_OPEN "-wal",   SUFFIX_OPEN "-shm",
                                       SUFFIX_NEW,     SUFFIX_SEALED,        SUFFIX_LOCK,
                                       SUFFIX_DAMAGED, SUFFIX_DAMAGED "-wal"};
#define OPEN_SUFFIX_COUNT 4 /* the first ones, which segment_remove_open() deletes */

static uint64_t stamp_of(const struct stat *status)
{
    const int64_t stamp[] = {status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec};

    return hash_bytes(stamp, sizeof(stamp), 0);
}

uint64_t segment_version_of(const struct stat *status)
{
    return hash_u64(stamp_of(status) + status->st_ino);
}

static void add_file(struct folder_listing *listing, const char *folder, const char *name,
                     const struct stat *status)
{
    /* The folder may hold its owner's other files, and only ours may ever be renamed or deleted. */
    if (fnmatch("*[0-9]-[0-9]*T[0-9]*Z-*", name, 0) != 0 && !text_ends_with(name, SUFFIX_SEALED))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
        if (text_ends_with(name, suffixes[i])) {
            bool sealed = text_equal(suffixes[i], SUFFIX_SEALED);

            vector_push(
                &listing->segments,
                (struct segment_files){
                    .stem = xasprintf("%s/%.*s", folder, (int)(strlen(name) - strlen(suffixes[i])), name),
                    .bytes = (uint64_t)status->st_size,
                    .open = text_equal(suffixes[i], SUFFIX_OPEN),
                    .sealed = sealed,
                    .damaged = text_equal(suffixes[i], SUFFIX_DAMAGED),
                    .unfinished = !sealed && !text_after(suffixes[i], SUFFIX_DAMAGED),
                    .version = sealed ? segment_version_of(status) : 0,
                    .stamp = sealed ? stamp_of(status) : 0,
                });
        }
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_FOLDER_DEPTH
static int read_folder(const char *folder, int depth, int most_depth, struct folder_listing *listing)
{
    DIR *entries = opendir(folder);
    struct stat status;

    if (!entries)
        return negative_errno();
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..") ||
            fstatat(dirfd(entries), entry->d_name, &status, 0) < 0)
            continue;
        if (S_ISREG(status.st_mode)) {
            listing->bytes += (uint64_t)status.st_size;
            if (depth == 0)
                add_file(listing, folder, entry->d_name, &status);
        } else if (entry->d_type == DT_DIR && depth < most_depth) {
            AUTO_FREE char *below = xasprintf("%s/%s", folder, entry->d_name);

            (void)read_folder(below, depth + 1, most_depth, listing);
        }
    }
    closedir(entries);
    return 0;
}

static int compare_stems(const void *a, const void *b)
{
    return strcmp(((const struct segment_files *)a)->stem, ((const struct segment_files *)b)->stem);
}

static int list_to_depth(const char *folder, int depth, struct folder_listing *ret, struct error *error)
{
    size_t kept = 0;

    *ret = (struct folder_listing){0};
    int r = read_folder(folder, 0, depth, ret);
    if (r < 0)
        return error_set(error, r, "cannot read the store %s: %s%s", folder, strerror(-r),
                         r == -EACCES
                             ? "; only its owner can, and members of the group perfconv ask the daemon "
                               "instead, without --store"
                             : "");

    vector_sort(&ret->segments, compare_stems);
    VECTOR_FOREACH(files, &ret->segments) {
        struct segment_files *last = kept > 0 ? &ret->segments.items[kept - 1] : NULL;

        if (!last || !text_equal(last->stem, files->stem)) {
            ret->segments.items[kept++] = *files;
            continue;
        }
        last->bytes += files->bytes;
        last->open |= files->open;
        last->sealed |= files->sealed;
        last->damaged |= files->damaged;
        last->unfinished |= files->unfinished;
        last->version |= files->version;
        last->stamp |= files->stamp;
        free(files->stem);
    }
    ret->segments.count = kept;
    return 0;
}

int folder_list(const char *folder, struct folder_listing *ret, struct error *error)
{
    return list_to_depth(folder, 0, ret, error);
}

int folder_measure(const char *folder, struct folder_listing *ret, struct error *error)
{
    return list_to_depth(folder, MAX_FOLDER_DEPTH, ret, error);
}

void folder_listing_free(struct folder_listing *listing)
{
    VECTOR_FOREACH(files, &listing->segments)
        free(files->stem);
    vector_free(&listing->segments);
}

int folder_lock(const char *folder, struct error *error)
{
    int r = file_make_folder(folder, 0700);
    int fd = r < 0 ? r : open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (r == 0 && fd < 0)
        r = negative_errno();
    if (r < 0)
        return error_set(error, r == -EINVAL ? -EIO : r, "cannot create the store %s: %s", folder,
                         strerror(-r));
    (void)TEMP_FAILURE_RETRY(flock(fd, LOCK_EX));
    return fd;
}

char *segment_path(const char *stem, const char *suffix)
{
    return xasprintf("%s%s", stem, suffix);
}

char *segment_name(int64_t sequence, int64_t wall_time, uint32_t random)
{
    time_t seconds = wall_time / SECOND;
    char date[32];
    struct tm parts;

    strftime(date, sizeof(date), "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &parts));
    return xasprintf("%08" PRId64 "-%s-%08" PRIx32, sequence, date, random);
}

char *segment_new_stem(const char *folder, int64_t sequence, int64_t wall_time)
{
    AUTO_FREE char *name = segment_name(sequence, wall_time, (uint32_t)random_number());

    return xasprintf("%s/%s", folder, name);
}

/* A query asks this of every segment, and fnmatch() would take longer than all else in a listing. */
bool segment_has_own_name(const char *stem)
{
    int length = 0;

    (void)sscanf(text_base_name(stem), "%*[0-9]-%*[0-9]T%*[0-9]Z-%*[0-9a-f]%n", &length);
    return length > 0 && text_base_name(stem)[length] == '\0';
}

uint64_t segment_size(const char *stem, const char *suffix)
{
    AUTO_FREE char *path = segment_path(stem, suffix);
    struct stat status;

    return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

int segment_load(const char *stem, const struct segment_query *query, struct segment *ret,
                 struct error *error)
{
    /* It may be sealed at any moment, which takes the open file from under its readers. */
    static const char *const order[] = {SUFFIX_SEALED, SUFFIX_OPEN, SUFFIX_SEALED, ""};
    int r = error_set(error, -ENOENT, "cannot read %s: it has been deleted", stem);

    *ret = (struct segment){0};
    for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
        AUTO_FREE char *path = segment_path(stem, order[i]);
        int missing = access(path, F_OK) < 0 ? errno : 0;

        if (missing == ENOTDIR)
            return archive_load(stem, query, ret, error);
        if (missing)
            continue;
        r = segment_file_load(path, query, ret, error);
        if (r == 0 || !text_equal(order[i], SUFFIX_OPEN))
            break;
    }
    if (r == -EBADMSG)
        suspects_add(stem);
    return r;
}

int segment_save(const char *stem, const char *suffix, const struct segment *segment, struct error *error)
{
    AUTO_FREE char *path = segment_path(stem, suffix), *temporary = segment_path(stem, SUFFIX_NEW);
    CLEANUP(buffer_free) struct buffer summary = {0};
    struct segment summarized = *segment;

    /* Made here, so that no way of rewriting a segment can leave it with the summary of other samples. */
    if (!text_equal(suffix, SUFFIX_OPEN))
        summary_pack(segment, &summary);
    summarized.summaries.items = &summary;
    summarized.summaries.count = summary.size > 0;
    return segment_file_save(path, temporary, &summarized, text_equal(suffix, SUFFIX_OPEN), error);
}

int segment_lock(const char *stem)
{
    AUTO_FREE char *path = segment_path(stem, SUFFIX_LOCK);

    for (;;) {
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
        struct stat status;

        if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0)
            return negative_errno();
        if (status.st_nlink > 0) /* else its last holder has just deleted it */
            return take_fd(&fd);
    }
}

void segment_remove_file(const char *stem, const char *suffix)
{
    AUTO_FREE char *path = segment_path(stem, suffix);

    (void)unlink(path);
}

void segment_unlock(const char *stem, int *lock)
{
    if (*lock >= 0)
        segment_remove_file(stem, SUFFIX_LOCK);
    closep(lock);
}

void segment_remove_open(const char *stem)
{
    for (size_t i = 0; i < OPEN_SUFFIX_COUNT; i++)
        segment_remove_file(stem, suffixes[i]);
}
