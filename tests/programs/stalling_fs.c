/* stalling_fs FOLDER MOUNTPOINT SECONDS: shows the files of FOLDER through FUSE, in a mount namespace of its
 * own, and says "ready". It answers nothing while it is stopped, and after SIGUSR1 nothing ever again.
 *
 * Only contents are cached, so every other use of a file comes here. Its end fails all that wait. It ends
 * with its parent, or after SECONDS, so that no process stays unkillable. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define MAX_FILES 64

static int device, folder;
static volatile sig_atomic_t is_deaf;

/* A node is a descriptor. */
static struct {
    ino_t inode;
    int fd;
} files[MAX_FILES];

static void reply(const struct fuse_in_header *request, int error, const void *data, size_t size)
{
    struct fuse_out_header header = {(uint32_t)(sizeof(header) + size), -error, request->unique};

    (void)!writev(device, (struct iovec[]){{&header, sizeof(header)}, {(void *)data, size}}, 2);
}

static struct fuse_attr attributes_of(int fd)
{
    struct stat status = {0};

    fstat(fd, &status);
    return (struct fuse_attr){.ino = status.st_ino,
                              .size = (uint64_t)status.st_size,
                              .mtime = (uint64_t)status.st_mtim.tv_sec,
                              .mtimensec = (uint32_t)status.st_mtim.tv_nsec,
                              .mode = status.st_mode,
                              .nlink = 1};
}

static int find_file(const char *name, int flags)
{
    int fd = openat(folder, name, O_RDWR | flags, 0644);

    for (int i = 0; fd >= 0 && i < MAX_FILES; i++) {
        if (!files[i].inode) {
            files[i].inode = attributes_of(fd).ino;
            return files[i].fd = fd;
        }
        if (files[i].inode == attributes_of(fd).ino) {
            close(fd);
            return files[i].fd;
        }
    }
    return -1;
}

static void reply_with_file(const struct fuse_in_header *request, const char *name, int flags)
{
    int fd = find_file(name, flags);
    struct {
        struct fuse_entry_out entry;
        struct fuse_open_out opened;
    } answer = {.entry = {.nodeid = (uint64_t)fd, .attr = attributes_of(fd)}};

    if (fd < 0)
        reply(request, ENOENT, NULL, 0);
    else
        reply(request, 0, &answer, flags & O_CREAT ? sizeof(answer) : sizeof(answer.entry));
}

static void answer(const struct fuse_in_header *request)
{
    static char data[1 << 20];
    const void *body = request + 1;
    const struct fuse_read_in *reading = body;
    const struct fuse_write_in *writing = body;
    int fd = request->nodeid == FUSE_ROOT_ID ? folder : (int)request->nodeid;

    switch (request->opcode) {
    case FUSE_INIT:
        reply(request, 0, &(struct fuse_init_out){7, 31, .max_readahead = 65536, .max_write = 65536},
              sizeof(struct fuse_init_out));
        break;
    case FUSE_LOOKUP:
        reply_with_file(request, body, 0);
        break;
    case FUSE_CREATE:
        reply_with_file(request, (const char *)body + sizeof(struct fuse_create_in), O_CREAT);
        break;
    case FUSE_GETATTR:
    case FUSE_SETATTR:
        reply(request, 0, &(struct fuse_attr_out){.attr = attributes_of(fd)}, sizeof(struct fuse_attr_out));
        break;
    case FUSE_OPEN:
        reply(request, 0, &(struct fuse_open_out){.open_flags = FOPEN_KEEP_CACHE},
              sizeof(struct fuse_open_out));
        break;
    case FUSE_READ:
        reply(request, 0, data, (size_t)pread(fd, data, reading->size, (off_t)reading->offset));
        break;
    case FUSE_WRITE:
        reply(request, 0,
              &(struct fuse_write_out){
                  .size = (uint32_t)pwrite(fd, writing + 1, writing->size, (off_t)writing->offset)},
              sizeof(struct fuse_write_out));
        break;
    case FUSE_STATFS:
        reply(request, 0, &(struct fuse_statfs_out){0}, sizeof(struct fuse_statfs_out));
        break;
    case FUSE_FLUSH:
    case FUSE_RELEASE:
        reply(request, 0, NULL, 0);
        break;
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
    case FUSE_INTERRUPT:
        break;
    default:
        reply(request, ENOSYS, NULL, 0);
    }
}

/* A request that has been read and is not answered makes its caller unkillable. */
static void turn_deaf(int number)
{
    is_deaf = number;
}

/* By SIGKILL, since no other signal ends a stopped process. */
static bool die_after(long seconds)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    timer_t timer;

    return timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
           timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, NULL) == 0;
}

int main(int argc, char **argv)
{
    static struct fuse_in_header request[4096];
    char options[96];

    if (argc != 4 || !die_after(strtol(argv[3], NULL, 10)) || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
        unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return 1;
    signal(SIGUSR1, turn_deaf);
    folder = open(argv[1], O_RDONLY);
    device = open("/dev/fuse", O_RDWR);
    snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", device);
    if (mount("stalling", argv[2], "fuse", 0, options) < 0 || write(STDOUT_FILENO, "ready\n", 6) < 0)
        return 1;
    while (read(device, request, sizeof(request)) > 0 || errno == ENOENT)
        if (!is_deaf)
            answer(request);
    return 0;
}
