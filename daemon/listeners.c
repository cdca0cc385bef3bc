#include "listeners.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "http/reply.h"
#include "serve/server.h"

#define REQUEST_MILLISECONDS 100

void listeners_init(struct listeners *listeners)
{
    for (size_t i = 0; i < HOST_SOCKET_COUNT; i++) {
        listeners->fds[i] = -1;
        listeners->paths[i] = NULL;
    }
}

/* Sets *path if the socket is a file. */
static int create_socket(const struct config *config, enum host_socket which, char **path,
                         struct error *error)
{
    switch (which) {
    case HOST_SOCKET_HEAP:
        if (!config->heap_socket)
            return error_set(error, -ENOENT, "heap profiles are off");
        *path = xstrdup(config->heap_socket);
        return server_listen_for_heap(*path, error);
    case HOST_SOCKET_SCRAPE:
        return scrape_listen(&config->listen, error);
    case HOST_SOCKET_QUERIES:
        *path = xstrdup(config->socket);
        return server_listen(*path, error);
    default:
        return error_set(error, -ENOENT, "there is no socket %d", which);
    }
}

int listeners_open(struct listeners *listeners, const struct config *config, enum host_socket which,
                   struct error *error)
{
    if (which >= HOST_SOCKET_COUNT || listeners->fds[which] < 0) {
        AUTO_FREE char *path = NULL;
        int fd = create_socket(config, which, &path, error);

        if (fd < 0)
            return fd;
        listeners->fds[which] = fd;
        listeners->paths[which] = TAKE(path);
    }

    int copy = fcntl(listeners->fds[which], F_DUPFD_CLOEXEC, 0);
    return copy >= 0 ? copy : error_set(error, negative_errno(), "cannot pass on a socket: %m");
}

void listeners_turn_away(const struct listeners *listeners)
{
    static const char body[] =
        "{\"error\": \"perfconvd cannot start sampling, and keeps trying; its log says why\"}\n";
    AUTO_CLOSE int client =
        accept4(listeners->fds[HOST_SOCKET_QUERIES], NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    AUTO_FREE char *reply = xasprintf("HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n"
                                      "Content-Type: %s\r\nContent-Length: %zu\r\n\r\n%s",
                                      JSON_CONTENT_TYPE, strlen(body), body);

    /* A client that could not send its request would not read the reply. */
    if (poll(&(struct pollfd){client, POLLIN, 0}, 1, REQUEST_MILLISECONDS) > 0)
        (void)file_write_all(client, reply, strlen(reply));
}

void listeners_close(struct listeners *listeners)
{
    for (size_t i = 0; i < HOST_SOCKET_COUNT; i++) {
        if (listeners->paths[i])
            (void)unlink(listeners->paths[i]);
        free(TAKE(listeners->paths[i]));
        closep(&listeners->fds[i]);
    }
}

void listeners_forget(struct listeners *listeners)
{
    for (size_t i = 0; i < HOST_SOCKET_COUNT; i++)
        free(listeners->paths[i]);
    listeners_init(listeners);
}
