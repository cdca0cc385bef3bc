/* A preload library that breaks the file operations of perfconvd.
 *
 *     FAULT_SWITCH=FILE   writing and syncing fail with EIO while the file's first byte is '1'
 *     FAULT_HALT_AT=N     before the Nth step that changes a file, that byte becomes 'H' and all such steps
 *                         hang, for the test to kill the daemon there
 *     FAULT_WRITES=N      so many writes are one step; 64 by default, as they far outnumber the other steps
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static volatile char *fault_switch = "0";
static long halt_at, writes_in_a_step;
static atomic_long steps, writes;

static long number_in(const char *variable, long otherwise)
{
    const char *text = getenv(variable);

    return text ? strtol(text, NULL, 10) : otherwise;
}

static __attribute__((constructor)) void set_up(void)
{
    const char *path = getenv("FAULT_SWITCH");
    int fd = path ? open(path, O_RDWR) : -1;

    if (fd >= 0) {
        fault_switch = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        close(fd);
    }
    halt_at = number_in("FAULT_HALT_AT", 0);
    writes_in_a_step = number_in("FAULT_WRITES", 64);
}

static void take_step(void)
{
    if (halt_at == 0 || ++steps < halt_at)
        return;
    *fault_switch = 'H';
    for (;;)
        sleep(1);
}

static int fail(void)
{
    errno = EIO;
    return -1;
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    if (++writes % writes_in_a_step == 0)
        take_step();
    return *fault_switch == '1' ? fail() : NEXT(pwrite64)(fd, buf, n, offset);
}

int fsync(int fd)
{
    take_step();
    return *fault_switch == '1' ? fail() : NEXT(fsync)(fd);
}

int fdatasync(int fildes)
{
    take_step();
    return *fault_switch == '1' ? fail() : NEXT(fdatasync)(fildes);
}

int rename(const char *old, const char *new)
{
    take_step();
    return NEXT(rename)(old, new);
}

int unlink(const char *name)
{
    take_step();
    return NEXT(unlink)(name);
}
