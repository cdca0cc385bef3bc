/* perfconvctl ui: listens on loopback until it is interrupted. */
#include <event2/thread.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "client/request_options.h"
#include "client/ui_relay.h"
#include "protocol/protocol.h"

static const struct option_spec options[] = {
    {"port", "N", .help = "listen on this port of 127.0.0.1 (default: any free one)"},
    {"source-dir", "DIR", .help = "let the page show source files under this folder; repeatable",
     .repeats = true},
    {0},
};

struct server {
    struct ui_relay relay;
    struct event_base *base;
    struct event *stops[2];
};

static void server_close(struct server *server)
{
    ui_relay_stop(&server->relay);
    code_folders_free(&server->relay.folders);
    for (size_t i = 0; i < ARRAY_SIZE(server->stops) && server->stops[i]; i++)
        event_free(server->stops[i]);
    if (server->base)
        event_base_free(server->base);
}

static void on_stop(evutil_socket_t number, short what, void *base)
{
    (void)number, (void)what;
    event_base_loopbreak(base);
}

/* Returns the descriptor. A port of 0 becomes the one that the kernel chose. */
static int listen_on_loopback(uint64_t *port, struct error *error)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)*port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || evutil_make_listen_socket_reuseable(fd) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) < 0)
        return error_set(error, -EIO, "cannot listen on 127.0.0.1:%ju: %s; give another --port, or none",
                         (uintmax_t)*port, strerror(errno));
    *port = ntohs(address.sin_port);
    return take_fd(&fd);
}

static int server_open(struct server *server, uint64_t *port, struct error *error)
{
    uint8_t secret[UI_TOKEN_LENGTH / 2];

    evthread_use_pthreads();
    server->base = event_base_new();
    if (!server->base || getrandom(secret, sizeof(secret), 0) != sizeof(secret))
        return error_set(error, -EIO, "cannot set up the server: %s", strerror(errno));
    format_hex(server->relay.token, secret, sizeof(secret));
    for (size_t i = 0; i < ARRAY_SIZE(server->stops); i++) {
        server->stops[i] = evsignal_new(server->base, i == 0 ? SIGINT : SIGTERM, on_stop, server->base);
        evsignal_add(server->stops[i], NULL);
    }

    int listener = listen_on_loopback(port, error);
    return listener < 0 ? listener : ui_relay_start(&server->relay, server->base, listener, error);
}

/* So that a daemon that cannot be reached is reported here, and not first in the browser. An exported store
 * is a selection already, so the page begins with all of it. */
static int check_source(struct source *source, param_list *selection, struct error *error)
{
    json_auto_t *status = NULL;
    int r = source_get_json(source, &(struct request){.path = "/v1/status"}, true, &status, error);

    if (json_is_true(json_object_get(json_object_get(status, "store"), "exported")) &&
        !params_get(selection, "since") && !params_get(selection, "run"))
        params_set(selection, "all", "true");
    return r;
}

/* The token is in the fragment, which a browser never sends anywhere. No browser is started, as its command
 * line would show the token to every user. */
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
    CLEANUP(server_close) struct server server = {.relay = {.source = &source, .folders.confined = true}};
    uint64_t port = 0;
    int r = params_unsigned(&arguments->options, "port", 0, UINT16_MAX, &port, error);

    if (r >= 0)
        r = code_folders_parse(&arguments->options, &server.relay.folders, error);
    if (r >= 0)
        r = request_add_options(&selection, arguments, error);
    if (r >= 0)
        r = source_open(&source, arguments, error);
    if (r >= 0)
        r = check_source(&source, &selection.params, error);
    if (r >= 0)
        r = server_open(&server, &port, error);
    if (r < 0)
        return r;
    print_address(&server, port, &selection.params);
    event_base_dispatch(server.base);
    return 0;
}

const struct command command_ui = {
    .name = "ui",
    .synopsis = "[--port N] [--source-dir DIR]... [SELECTION]",
    .summary = "Explore a timeline and flame graphs in a browser",
    .details =
        "It prints an address with a secret token, and serves until it is interrupted. Whoever has that\n"
        "address sees all that you can. SELECTION is only what the page shows first.\n",
    .options = options,
    .takes_selection = true,
    .run = run,
};
