#include "host/process_files.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"

int process_open(uint32_t pid, const char *name, int flags)
{
    char path[96];

    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/%s", pid, name);
    int fd = open(path, flags | O_CLOEXEC);
    return fd < 0 ? negative_errno() : fd;
}

/* START-END rwxp OFFSET MAJOR:MINOR INODE PATH */
bool process_parse_mapping(char *line, struct mmap_record *ret)
{
    char *next;

    ret->start = strtoull(line, &next, 16);
    ret->size = strtoull(next + 1, &next, 16) - ret->start;
    if (strnlen(next, 6) < 6)
        return false;
    ret->is_data = next[3] != 'x';
    ret->offset = strtoull(next + 6, &next, 16);

    unsigned major = (unsigned)strtoul(next, &next, 16), minor = (unsigned)strtoul(next + 1, &next, 16);
    ret->device = makedev(major, minor);
    ret->inode = strtoull(next, &next, 10);
    next[strcspn(next, "\n")] = '\0';
    next += strspn(next, " ");
    ret->path = *next ? next : "//anon";
    return true;
}

int path_hold_in_root(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};

    return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

/* Holds path as the process sees it. */
static int hold_in_root(uint32_t pid, const char *path)
{
    AUTO_CLOSE int root = process_open(pid, "root", O_PATH | O_DIRECTORY);

    return root < 0 ? root : path_hold_in_root(root, path);
}

/* The service has a /tmp of its own and no /home, but the first process sees the real ones. */
static int hold_on_host(const char *path, bool as_init)
{
    return as_init ? hold_in_root(1, path) : path[0] == '/' ? open(path, O_PATH | O_CLOEXEC) : -1;
}

int path_open_held(int held)
{
    struct statfs filesystem;
    struct stat status;
    char path[32];

    if (held < 0 || fstat(held, &status) < 0 || fstatfs(held, &filesystem) < 0)
        return -ENOENT;
    /* The kernel's own files pass for regular ones, but reading them has effects, or shows its memory. */
    if (!S_ISREG(status.st_mode) || filesystem.f_type == PROC_SUPER_MAGIC || filesystem.f_type == SYSFS_MAGIC)
        return -ENOEXEC;
    snprintf(path, sizeof(path), "/proc/self/fd/%d", held);

    /* O_NONBLOCK: a lease on the file must not make us wait. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? negative_errno() : fd;
}

/* Takes over held. */
static int open_held_elf(int held)
{
    struct stat status;

    if (held == -EMFILE || held == -ENFILE)
        return held;

    /* No ELF file is empty, but the files of the kernel's other file systems claim to be. */
    AUTO_CLOSE int fd =
        held >= 0 && fstat(held, &status) == 0 && status.st_size == 0 ? -ENOEXEC : path_open_held(held);
    char magic[SELFMAG];

    closep(&held);
    if (fd < 0)
        return fd;
    if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return -ENOEXEC;
    return take_fd(&fd);
}

static bool is_mapped_file(int held, const struct mapped_file *file)
{
    struct statfs filesystem;
    struct stat status;

    if (held < 0 || fstat(held, &status) < 0 || status.st_ino != file->inode)
        return false;
    /* On these two, stat() and the kernel's account of a mapping disagree about the device. */
    return status.st_dev == file->device ||
           (fstatfs(held, &filesystem) == 0 &&
            (filesystem.f_type == OVERLAYFS_SUPER_MAGIC || filesystem.f_type == BTRFS_SUPER_MAGIC));
}

/* The ways to reach a mapped file, in the order in which they are tried. */
enum way {
    BY_MAP_FILES,
    BY_PATH_IN_PROCESS,
    BY_EXE_LINK,
    BY_PATH_HERE,
    BY_PATH_IN_INIT,
    WAY_COUNT
};

static int hold_mapping(const struct mapped_file *file, enum way way)
{
    char name[64];

    switch (way) {
    case BY_MAP_FILES:
        snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, file->start, file->end);
        return process_open(file->pid, name, O_PATH);
    case BY_PATH_IN_PROCESS:
        return hold_in_root(file->pid, file->path);
    case BY_EXE_LINK:
        return process_open(file->pid, "exe", O_PATH); /* map_files needs capabilities, and this does not */
    default:
        return hold_on_host(file->path, way == BY_PATH_IN_INIT);
    }
}

int process_hold_mapping(const struct mapped_file *file)
{
    for (enum way way = 0; way < WAY_COUNT; way++) {
        AUTO_CLOSE int held = hold_mapping(file, way);

        if (held == -EMFILE || held == -ENFILE || is_mapped_file(held, file))
            return take_fd(&held);
    }
    return -ENOENT;
}

int process_open_mapping(const struct mapped_file *file)
{
    return open_held_elf(process_hold_mapping(file));
}

int process_open_debug_file(uint32_t pid, const char *path)
{
    int fd = pid > 0 ? open_held_elf(hold_in_root(pid, path)) : -ENOENT;

    for (int as_init = 0; fd < 0 && as_init <= 1; as_init++)
        fd = open_held_elf(hold_on_host(path, as_init));
    return fd;
}

int process_open_code_at(uint32_t pid, uint64_t address, uint64_t *origin)
{
    AUTO_CLOSE int fd = process_open(pid, "maps", O_RDONLY);
    FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
    AUTO_FREE char *line = NULL;
    struct mmap_record mapping = {0};
    size_t capacity = 0;
    bool found = false;

    if (!maps)
        return -ESRCH;
    take_fd(&fd);
    while (!found && mapping.start <= address && getline(&line, &capacity, maps) > 0)
        found = process_parse_mapping(line, &mapping) && !mapping.is_data &&
                address - mapping.start < mapping.size;
    fclose(maps);
    if (!found)
        return -ENOENT;
    *origin = mapping.start - mapping.offset;
    return process_open_mapping(&(struct mapped_file){pid, mapping.start, mapping.start + mapping.size,
                                                      mapping.device, mapping.inode, mapping.path});
}
