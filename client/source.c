#include "client/source.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "protocol/protocol.h"

static int connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (strlen(path) >= sizeof(address.sun_path))
        return -ENAMETOOLONG;
    text_copy(address.sun_path, sizeof(address.sun_path), path);

    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return negative_errno();
    return take_fd(&fd);
}

static bool nobody_listens(int result)
{
    return result == -ENOENT || result == -ECONNREFUSED;
}

static int connect_to_daemon(const char *path, struct error *error)
{
    int r = connect_to(path);

    if (r >= 0)
        return r;
    if (nobody_listens(r))
        return error_set(
            error, r,
            "no daemon is listening on %s; start one with `systemctl start perfconvd`, or read a "
            "store with --store DIR",
            path);
    if (r == -EACCES || r == -EPERM)
        return error_set(error, r,
                         "no permission to use %s; run as root, or join the group " SOCKET_GROUP
                         " (`sudo usermod -aG " SOCKET_GROUP " $USER`) and log in again",
                         path);
    return error_set(error, -EIO, "cannot connect to %s: %s", path, strerror(-r));
}

int source_connect(const struct source *source, struct error *error)
{
    char path[32];

    if (source->socket_path)
        return connect_to_daemon(source->socket_path, error);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", source->socket_file);

    int r = connect_to(path);
    return r >= 0 ? r : error_set(error, -ECONNRESET, "cannot reach the private perfconvd: %s", strerror(-r));
}

static bool default_daemon_is_absent(void)
{
    AUTO_CLOSE int fd = connect_to(DEFAULT_SOCKET_PATH);

    return nobody_listens(fd);
}

int source_open(struct source *source, const struct arguments *arguments, struct error *error)
{
    const char *store = params_get(&arguments->options, "store");
    const char *socket_path = params_get(&arguments->options, "socket");
    const char *variable = getenv("PERFCONV_SOCKET");

    if (!socket_path && variable && *variable)
        socket_path = variable;
    if (!store && !socket_path && access(DEFAULT_STORE, F_OK) == 0 && default_daemon_is_absent())
        store = DEFAULT_STORE;
    if (!store) {
        source->socket_path = socket_path ? socket_path : DEFAULT_SOCKET_PATH;
        return 0;
    }
    /* A daemon would create it, and reading must not. */
    if (access(store, R_OK) < 0)
        return error_set(error, -EIO, "cannot read the store %s: %s%s", store, strerror(errno),
                         errno == EACCES ? "; run as its owner, or ask its daemon by leaving out --store"
                                         : "");
    return source_start(source, store, (const char *const[]){"--no-collect", NULL}, error);
}

static void print_notes(const struct response *response)
{
    VECTOR_FOREACH(note, &response->notes)
        log_info("%s", *note);
}

int source_request(struct source *source, const struct request *request, struct response *response,
                   struct error *error)
{
    int r = response->fd = source_connect(source, error);

    if (r >= 0)
        r = http_exchange(request, response, error);
    if (r == -ECONNRESET) { /* how a private daemon ended tells more */
        int stopped = source_stop(source, error);

        return stopped < 0 ? stopped : r;
    }
    return r;
}

void source_report(const struct source *source, const struct response *response)
{
    if (source->socket_path)
        log_info("source: the daemon at %s", source->socket_path);
    else if (source->store &&
             (response->notes.count == 0 || !strstr(response->notes.items[0], source->store)))
        log_info("source: the store %s", source->store);
    print_notes(response);
}

int source_get_json(struct source *source, const struct request *request, bool report, json_t **ret,
                    struct error *error)
{
    CLEANUP(response_free) struct response response = RESPONSE_EMPTY;
    CLEANUP(buffer_free) struct buffer body = {0};
    json_error_t problem;
    int r = source_request(source, request, &response, error);

    if (r >= 0)
        r = response_read_all(&response, &body, error);
    if (r < 0)
        return r;
    *ret = json_loads(buffer_text(&body), 0, &problem);
    if (!*ret)
        return error_set(error, -EBADMSG, "the daemon's reply is not JSON: %s", problem.text);
    if (report)
        source_report(source, &response);
    return 0;
}
