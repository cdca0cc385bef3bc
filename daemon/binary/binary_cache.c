#include "binary/binary_cache.h"

#include <errno.h>
#include <limits.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/hash_map.h"
#include "base/text.h"
#include "host/descriptors.h"
#include "host/host.h"
#include "host/watchdog.h"

/* Long enough to keep a compiler's rules and symbols from one run to the next. */
#define UNUSED_LIFETIME (10 * SECOND)

/* More unused files than this are closed at once: descriptors are limited. */
#define MAX_UNUSED 512

/* A file that was just written may well be written again, in place, within moments of its program's end and
 * before its samples have names. Such files are copied. */
#define FRESH_AGE (10 * MINUTE)
#define LARGEST_COPY (8 * MIB)
#define ALL_COPIES (32 * MIB)

struct cached_file {
    struct binary *binary;
    uint64_t identity;
    int original; /* if the binary has a copy; else -1 */
    size_t copy_size;
    bool is_remote;
    int64_t last_used;
    int64_t checked; /* when it was opened or last compared with the disk */
};

struct binary_cache {
    /* By device, inode and path. While a file is open its inode cannot go to another. */
    struct hash_map files;
    size_t count_after_sweep;
    size_t copied_bytes;
    struct binary *vdso;
};

struct binary_cache *binary_cache_create(void)
{
    return NEW(struct binary_cache);
}

static void close_file(struct binary_cache *cache, struct cached_file *file)
{
    cache->copied_bytes -= file->copy_size;
    closep(&file->original);
    file->binary->retired = true;
    binary_release(file->binary);
    free(file);
}

static void forget(struct binary_cache *cache, uint64_t key)
{
    close_file(cache, hash_map_pointer(&cache->files, key));
    hash_map_remove(&cache->files, key);
}

/* Returns whether there were any. */
static bool forget_unused(struct binary_cache *cache, int64_t now, int64_t lifetime)
{
    CLEANUP(u64_vector_free) u64_vector unused = {0};

    HASH_MAP_FOREACH(entry, &cache->files) {
        struct cached_file *file = entry->pointer;

        if (file->binary->mappings > 0)
            file->last_used = now;
        else if (now - file->last_used >= lifetime)
            vector_push(&unused, entry->key);
    }
    VECTOR_FOREACH(key, &unused)
        forget(cache, *key);
    cache->count_after_sweep = cache->files.count;
    return unused.count > 0;
}

void binary_cache_sweep(struct binary_cache *cache, int64_t now)
{
    forget_unused(cache, now, UNUSED_LIFETIME);
}

void binary_cache_destroy(struct binary_cache *cache)
{
    if (!cache)
        return;
    HASH_MAP_FOREACH(entry, &cache->files)
        close_file(cache, entry->pointer);
    hash_map_free(&cache->files);
    binary_release(cache->vdso);
    free(cache);
}

/* Every 64-bit process has the same vDSO, so the daemon's own will do. */
int binary_copy_vdso(uint64_t size)
{
    const Elf64_Ehdr *header =
        (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
    AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);

    if (!header || fd < 0 ||
        file_write_all(fd, header,
                       MIN(size, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize)) < 0)
        return -1;
    return take_fd(&fd);
}

static int64_t nanoseconds_of(struct timespec time)
{
    return MIN(MAX(time.tv_sec, 0), INT64_MAX / SECOND - 1) * SECOND + time.tv_nsec;
}

static bool is_unchanged(const struct cached_file *file, int fd)
{
    return watchdog_file_identity(fd) == file->identity;
}

/* A file can be rewritten in place, keeping its inode. One that could not be opened is tried again. */
static bool is_current(const struct cached_file *file, const struct mapped_file *mapped)
{
    AUTO_CLOSE int latest = file->is_remote ? host_open_mapping(mapped) : -1;
    int fd = file->is_remote ? latest : file->original >= 0 ? file->original : file->binary->fd;

    return file->binary->fd >= 0 && is_unchanged(file, fd);
}

static void use_copy(struct binary_cache *cache, struct cached_file *file, size_t size)
{
    struct binary *binary = file->binary;
    uint8_t piece[32 * KIB];
    char name[200]; /* for whoever looks at the daemon in /proc */

    text_copy(name, sizeof(name), binary->path);
    AUTO_CLOSE int copy = descriptors_ration(memfd_create(name, MFD_CLOEXEC));
    for (size_t done = 0; done < size; done += sizeof(piece)) {
        size_t wanted = MIN(size - done, sizeof(piece));

        if (pread(binary->fd, piece, wanted, (off_t)done) != (ssize_t)wanted ||
            file_write_all(copy, piece, wanted) < 0)
            return;
    }
    if (!is_unchanged(file, binary->fd))
        return;
    file->original = binary->fd;
    binary->fd = take_fd(&copy);
    binary->is_copy = true;
    cache->copied_bytes += file->copy_size = size;
}

static struct cached_file *open_file(struct binary_cache *cache, const struct mapped_file *mapped,
                                     int64_t wall_time)
{
    struct cached_file *file = NEW(struct cached_file);
    struct stat status = {0};
    int64_t now = clock_monotonic();
    int fd = host_open_mapping(mapped);

    /* Written since it was mapped: this is a later file that was given the same inode. */
    int64_t modified = fd >= 0 && fstat(fd, &status) == 0 ? nanoseconds_of(status.st_mtim) : 0;
    if (modified > wall_time + MILLISECOND && modified <= clock_wall())
        closep(&fd);

    file->binary = binary_of_file(mapped->path, fd);
    file->identity = file->binary->file_identity;
    file->original = -1;
    file->checked = now;
    file->is_remote = fd >= 0 && host_gave_copy(fd, mapped);
    if (fd == -ENOEXEC)
        file->binary->problem = PROBLEM_FILE_MALFORMED;
    else if (fd == -EKEYREJECTED)
        file->binary->problem = PROBLEM_FILE_SET_ASIDE;
    else if (fd == -ETIMEDOUT)
        file->binary->problem = PROBLEM_FILE_NOT_ANSWERING;
    else if (fd == -EMFILE || fd == -ENFILE)
        file->binary->problem = PROBLEM_OUT_OF_DESCRIPTORS;

    size_t size = (size_t)status.st_size;
    if (fd >= 0 && !file->is_remote && nanoseconds_of(status.st_ctim) > wall_time - FRESH_AGE && size > 0 &&
        size <= MIN(LARGEST_COPY, ALL_COPIES - cache->copied_bytes))
        use_copy(cache, file, size);
    return file;
}

struct binary *binary_cache_find(struct binary_cache *cache, const struct record *record, int64_t wall_time)
{
    const struct mmap_record *mmap = &record->mmap;
    char path[PATH_MAX];

    if (text_equal(mmap->path, "[vdso]") && mmap->start > UINT32_MAX) {
        if (!cache->vdso)
            cache->vdso = binary_of_file(mmap->path, binary_copy_vdso(mmap->size));
        return cache->vdso;
    }

    text_copy(path, sizeof(path), mmap->path);
    if (text_ends_with(path, " (deleted)"))
        path[strlen(path) - strlen(" (deleted)")] = '\0';

    struct mapped_file mapped = {record->pid,  mmap->start, mmap->start + mmap->size,
                                 mmap->device, mmap->inode, path};
    uint64_t key = hash_text(path, hash_u64(mmap->device) ^ mmap->inode);
    struct cached_file *file = hash_map_pointer(&cache->files, key);

    /* One look at the disk serves for all the records that were waiting by then. */
    if (file &&
        (record->time > file->checked || (file->binary->fd < 0 && file->binary->last_pid != record->pid))) {
        file->checked = clock_monotonic();
        if (!is_current(file, &mapped)) {
            forget(cache, key);
            file = NULL;
        }
    }
    if (!file) {
        if (cache->files.count > cache->count_after_sweep + MAX_UNUSED)
            forget_unused(cache, record->time, 0);
        file = open_file(cache, &mapped, wall_time);
        if (file->binary->problem == PROBLEM_OUT_OF_DESCRIPTORS && forget_unused(cache, record->time, 0)) {
            close_file(cache, file);
            file = open_file(cache, &mapped, wall_time);
        }
        hash_map_put(&cache->files, key)->pointer = file;
    }
    file->last_used = record->time;
    file->binary->last_pid = record->pid;
    return file->binary;
}
