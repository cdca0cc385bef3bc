/* perfconvctl ui: listens on loopback until it is interrupted, and gives each connection a thread. */
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "client/ui_relay.h"
#include "protocol/protocol.h"

#define MOST_CONNECTIONS 256

static const struct option_spec options[] = {
    {"port", "N", .help = "listen on this port of 127.0.0.1 (default: any free one)"},
    {0},
};

struct server {
    struct ui_relay relay;
    int listener;
    int ended; /* an eventfd that counts the threads that have finished */
    uint64_t connections;
};

struct connection {
    const struct server *server;
    int fd;
};

static void server_close(struct server *server)
{
    closep(&server->relay.stop);
    closep(&server->listener);
    closep(&server->ended);
}

static void *serve_connection(void *context)
{
    struct connection connection = *(struct connection *)context;

    free(context);
    ui_relay_serve(&connection.server->relay, connection.fd);
    close(connection.fd);
    eventfd_write(connection.server->ended, 1);
    return NULL;
}

static void accept_connection(struct server *server)
{
    AUTO_CLOSE int fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    pthread_t thread;

    if (fd < 0)
        return;
    struct connection *connection = xmemdup(&(struct connection){server, fd}, sizeof(*connection));
    if (pthread_create(&thread, NULL, serve_connection, connection) != 0) {
        free(connection);
        return;
    }
    pthread_detach(thread);
    take_fd(&fd);
    server->connections++;
}

static void wait_for_an_end(struct server *server)
{
    eventfd_t count;

    if (eventfd_read(server->ended, &count) == 0)
        server->connections -= count;
}

static void serve(struct server *server)
{
    for (bool stopping = false; !stopping;) {
        struct pollfd fds[] = {
            {.fd = server->relay.stop, .events = POLLIN},
            {.fd = server->ended, .events = POLLIN},
            {.fd = server->connections < MOST_CONNECTIONS ? server->listener : -1, .events = POLLIN},
        };

        (void)poll(fds, ARRAY_SIZE(fds), -1);
        stopping = fds[0].revents;
        if (fds[1].revents)
            wait_for_an_end(server);
        if (fds[2].revents)
            accept_connection(server);
    }
    while (server->connections > 0)
        wait_for_an_end(server);
}

/* Nothing reads relay.stop, so a signal stays pending there for every thread to see. */
static int server_open(struct server *server, uint64_t *port, struct error *error)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)*port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    uint8_t secret[UI_TOKEN_LENGTH / 2];
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    if (getrandom(secret, sizeof(secret), 0) != sizeof(secret) ||
        (server->relay.stop = signalfd(-1, &signals, SFD_CLOEXEC)) < 0 ||
        (server->ended = eventfd(0, EFD_CLOEXEC)) < 0 ||
        (server->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) < 0)
        return error_set(error, -EIO, "cannot set up the server: %s", strerror(errno));
    format_hex(server->relay.token, secret, sizeof(secret));

    setsockopt(server->listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(server->listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(server->listener, SOMAXCONN) < 0 ||
        getsockname(server->listener, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) < 0)
        return error_set(error, -EIO, "cannot listen on 127.0.0.1:%ju: %s; give another --port, or none",
                         (uintmax_t)*port, strerror(errno));
    *port = ntohs(address.sin_port);
    return 0;
}

/* So that a daemon that cannot be reached is reported here, and not first in the browser. */
static int check_source(struct source *source, struct error *error)
{
    json_auto_t *status = NULL;

    return source_get_json(source, &(struct request){.path = "/v1/status"}, true, &status, error);
}

/* A browser never sends the fragment anywhere. None is started, as its command line would show the token to
 * every user. */
static void print_address(const struct server *server, uint64_t port, const param_list *selection)
{
    CLEANUP(buffer_free) struct buffer query = {0};

    query_string_format(&query, selection);
    log_info("open this address in a browser; Ctrl-C stops the server");
    printf("http://127.0.0.1:%ju/%s%s#token=%s\n", (uintmax_t)port, query.size > 0 ? "?" : "",
           buffer_text(&query), server->relay.token);
    fflush(stdout);
}

static int run(const struct arguments *arguments, struct error *error)
{
    CLEANUP(source_close) struct source source = SOURCE_EMPTY;
    CLEANUP(request_free) struct request selection = {0};
    CLEANUP(server_close)
    struct server server = {.relay = {.source = &source, .stop = -1}, .listener = -1, .ended = -1};
    uint64_t port = 0;
    int r = params_unsigned(&arguments->options, "port", 0, UINT16_MAX, &port, error);

    if (r >= 0)
        r = request_add_options(&selection, arguments, error);
    if (r >= 0)
        r = source_open(&source, arguments, error);
    if (r >= 0)
        r = check_source(&source, error);
    if (r >= 0)
        r = server_open(&server, &port, error);
    if (r < 0)
        return r;
    print_address(&server, port, &selection.params);
    serve(&server);
    return 0;
}

const struct command command_ui = {
    .name = "ui",
    .synopsis = "[--port N] [SELECTION]",
    .summary = "Explore a timeline and flame graphs in a browser",
    .details =
        "It prints an address with a secret token, and serves until it is interrupted. Whoever has that\n"
        "address sees all that you can. SELECTION is only what the page shows first.\n",
    .options = options,
    .takes_selection = true,
    .run = run,
};
