/* The daemon's sockets in the file system. */
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "collect/procfs.h"
#include "protocol/protocol.h"
#include "serve/server.h"

#define SOCKET_MODE 0660
#define HEAP_SOCKET_MODE 0666

/* Two daemons that start together must not each take the other's socket for a stale one. Anyone who can
 * read the folder can hold its lock, so this gives up after a second. Returns the lock, or -1. */
static int lock_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    for (int tries = 0; fd >= 0 && tries < 100; tries++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            break;
        usleep(10000);
    }
    return fd;
}

/* A daemon's child outlives a parent that was killed by a moment, and so does its socket. */
static bool listener_has_died(int connection)
{
    struct process_stat stat;
    struct ucred owner;

    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &owner, &(socklen_t){sizeof(owner)}) == 0 &&
           owner.pid > 0 &&
           (procfs_stat((uint32_t)owner.pid, &stat) ? stat.state == 'Z'
                                                    : kill(owner.pid, 0) < 0 && errno == ESRCH);
}

static int remove_stale_socket(const struct sockaddr_un *address, int type, struct error *error)
{
    const char *path = address->sun_path;
    struct stat status;

    if (lstat(path, &status) < 0)
        return 0; /* bind() reports whatever is wrong */
    if (!S_ISSOCK(status.st_mode))
        return error_set(error, -EEXIST, "cannot listen on %s: it exists and is not a socket", path);

    AUTO_CLOSE int probe = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int refusal = connect(probe, (const struct sockaddr *)address, sizeof(*address)) < 0 ? errno
                  : listener_has_died(probe)                                             ? ECONNREFUSED
                                                                                         : 0;
    if (refusal == 0 || refusal == EAGAIN)
        return error_set(error, -EADDRINUSE,
                         "another daemon is already listening on %s; stop it, or choose another --socket",
                         path);
    errno = refusal;
    if (refusal != ECONNREFUSED || unlink(path) < 0)
        return error_set(error, negative_errno(), "cannot replace the socket %s: %s; choose another --socket",
                         path, strerror(errno));
    return 0;
}

static void give_to_group(const char *path)
{
    const struct group *group = getgrnam(SOCKET_GROUP);

    /* A user's own daemon may not do this, and has no need to. */
    if (group && lchown(path, (uid_t)-1, group->gr_gid) < 0 && geteuid() == 0)
        log_warning("cannot give %s to the group " SOCKET_GROUP ": %s", path, strerror(errno));
}

/* Leaves the address free, and its folder locked. */
static int clear_address(const char *path, int type, struct sockaddr_un *address, int *lock,
                         struct error *error)
{
    size_t folder_length = (size_t)(text_base_name(path) - path);
    AUTO_FREE char *folder = folder_length > 0 ? xstrndup(path, folder_length) : xstrdup(".");

    if (!*path || strlen(path) >= sizeof(address->sun_path))
        return error_set(error, -EINVAL, "a socket's path must have 1 to %zu bytes: '%s'",
                         sizeof(address->sun_path) - 1, path);
    text_copy(address->sun_path, sizeof(address->sun_path), path);
    int r = file_make_folder(folder, 0755);
    if (r < 0)
        return error_set(error, r, "cannot create %s for the socket: %s; choose another --socket", folder,
                         strerror(-r));

    *lock = lock_folder(folder);
    return remove_stale_socket(address, type, error);
}

int server_check_address(const char *path, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    AUTO_CLOSE int lock = -1;

    return clear_address(path, SOCK_STREAM, &address, &lock, error);
}

static int listen_at(const char *path, int type, mode_t mode, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    AUTO_CLOSE int lock = -1;
    int r = clear_address(path, type, &address, &lock, error);

    if (r < 0)
        return r;

    /* Nobody can connect before listen(), so the mode that bind() gives does not matter. */
    AUTO_CLOSE int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || chmod(path, mode) < 0)
        return error_set(error, negative_errno(), "cannot listen on %s: %s; choose another --socket", path,
                         strerror(errno));
    if (mode == SOCKET_MODE)
        give_to_group(path);
    if (listen(fd, SOMAXCONN) < 0)
        return error_set(error, negative_errno(), "cannot listen on %s: %s", path, strerror(errno));
    return take_fd(&fd);
}

int server_listen(const char *path, struct error *error)
{
    return listen_at(path, SOCK_STREAM, SOCKET_MODE, error);
}

int server_listen_for_heap(const char *path, struct error *error)
{
    return listen_at(path, SOCK_SEQPACKET, HEAP_SOCKET_MODE, error);
}
