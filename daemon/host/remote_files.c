#include "host/remote_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/vector.h"
#include "host/process_files.h"
#include "host/watchdog.h"

#ifndef FUSE_SUPER_MAGIC /* in the headers from Linux 5.17 on */
#define FUSE_SUPER_MAGIC 0x65735546
#endif

#define ALL_COPIES (512 * MIB)

/* A copy that was finished too late for its caller is there when that asks again. */
#define UNUSED_LIFETIME (10 * SECOND)

struct copy {
    uint64_t identity; /* of the original */
    size_t size;
    int fd;
    int64_t last_given;
};

static dev_t own_device;
static bool is_opener;

/* Never held while a remote file is touched. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(struct copy) copies;
static size_t reserved_bytes;

void remote_files_find_own_device(void)
{
    struct stat status;

    if (stat("/proc/self/exe", &status) == 0)
        own_device = status.st_dev;
}

bool remote_files_is_own_device(uint64_t device)
{
    return device == own_device;
}

void remote_files_begin(void)
{
    is_opener = true;
}

bool file_is_remote(int fd)
{
    static const uint32_t kinds[] = {
        FUSE_SUPER_MAGIC, NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC,  CEPH_SUPER_MAGIC, V9FS_MAGIC,
        AFS_SUPER_MAGIC,  AFS_FS_MAGIC,    CODA_SUPER_MAGIC, OCFS2_SUPER_MAGIC, 0x01161970, /* GFS2 */
        0x0bd00bd0,                                                                         /* Lustre */
        0x47504653,                                                                         /* GPFS */
        0x19830326,                                                                         /* BeeGFS */
    };
    struct statfs filesystem;
    struct stat status;

    if (!is_opener || fstat(fd, &status) < 0 || status.st_dev == own_device || fstatfs(fd, &filesystem) < 0)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if ((uint32_t)filesystem.f_type == kinds[i])
            return true;
    return false;
}

/* Whoever has the result open or mapped holds a shared lock, by which the sweep knows. */
static int give(struct copy *copy)
{
    int fd = path_open_held(copy->fd);

    (void)flock(fd, LOCK_SH | LOCK_NB);
    copy->last_given = clock_monotonic();
    return fd;
}

/* Gives the copy that there is. Otherwise reserves room and returns -ENOENT, or returns -ENOSPC. */
static int find_or_reserve(uint64_t identity, size_t size)
{
    VECTOR_FOREACH(copy, &copies)
        if (copy->identity == identity)
            return give(copy);
    if (size > ALL_COPIES - reserved_bytes)
        return -ENOSPC;
    reserved_bytes += size;
    return -ENOENT;
}

static int make_copy(int fd, const struct stat *status, uint64_t identity)
{
    AUTO_CLOSE int copy = memfd_create("remote file", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    uint8_t piece[128 * KIB];

    if (copy < 0)
        return negative_errno();
    for (off_t done = 0; done < status->st_size;) {
        ssize_t got = pread(fd, piece, MIN((size_t)(status->st_size - done), sizeof(piece)), done);

        if (got <= 0 || file_write_all(copy, piece, (size_t)got) < 0)
            return -EIO;
        done += got;
    }
    if (watchdog_file_identity(fd) != identity)
        return -ESTALE;
    if (futimens(copy, (struct timespec[]){status->st_atim, status->st_mtim}) < 0 ||
        fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0)
        return negative_errno();
    return take_fd(&copy);
}

int remote_file_copy(int fd)
{
    struct stat status;

    if (fd < 0 || !file_is_remote(fd) || fstat(fd, &status) < 0)
        return fd;

    AUTO_CLOSE int original = fd;
    struct copy copy = {.identity = watchdog_file_identity(fd), .size = (size_t)status.st_size};

    pthread_mutex_lock(&lock);
    int r = find_or_reserve(copy.identity, copy.size);
    pthread_mutex_unlock(&lock);
    if (r != -ENOENT)
        return r == -ENOSPC ? take_fd(&original) : r;

    r = copy.fd = make_copy(fd, &status, copy.identity);

    pthread_mutex_lock(&lock);
    if (copy.fd < 0) {
        reserved_bytes -= copy.size;
    } else {
        r = give(&copy);
        vector_push(&copies, copy);
    }
    pthread_mutex_unlock(&lock);
    return r;
}

void remote_files_sweep(void)
{
    size_t kept = 0;

    pthread_mutex_lock(&lock);
    VECTOR_FOREACH(copy, &copies) {
        if (clock_monotonic() - copy->last_given < UNUSED_LIFETIME ||
            flock(copy->fd, LOCK_EX | LOCK_NB) < 0) {
            copies.items[kept++] = *copy;
            continue;
        }
        reserved_bytes -= copy->size;
        close(copy->fd);
    }
    copies.count = kept;
    pthread_mutex_unlock(&lock);
}
